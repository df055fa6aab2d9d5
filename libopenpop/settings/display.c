#include "settings/display.h"

#include "settings/table.h"

static const char *scope(const struct settings_entry *entry)
{
    return entry->flags & SETTINGS_SAME_FOR_ALL ? "all" : "host";
}

void settings_display(FILE *out, const struct settings *shown, bool verbose)
{
    unsigned left_out = verbose ? SETTINGS_HIDDEN : SETTINGS_HIDDEN | SETTINGS_VERBOSE;
    flockfile(out);
    (void)fputs("\nOPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP = '202111'\n", out);
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        if (entry->flags & left_out)
            continue;
        (void)fprintf(out, "  [%s] %s = '", scope(entry), entry->name);
        entry->type->print(entry, out, (const char *)shown + entry->offset);
        (void)fputs("'\n", out);
    }
    (void)fputs("OPENMP DISPLAY ENVIRONMENT END\n", out);
    funlockfile(out);
}
