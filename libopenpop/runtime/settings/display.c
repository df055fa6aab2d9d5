#include "runtime/settings/display.h"

#include "runtime/settings/table.h"

#include <limits.h>

static void print_like_libgomp(FILE *out, const struct settings_entry *entry, const void *field)
{
    (void)fprintf(out, "  [%s] %s = '", entry->flags & SETTINGS_SAME_FOR_ALL ? "all" : "host", entry->name);
    if (entry->type == &settings_type_limit && *(const int *)field == INT_MAX)
        (void)fprintf(out, "%u", UINT_MAX);
    else
        entry->type->print(entry, out, field);
}

static void print_like_libomp(FILE *out, const struct settings_entry *entry, const void *field)
{
    (void)fprintf(out, "  [host] %s='", entry->name);
    if (entry->type == &settings_type_schedule) {
        /* libomp has no modifier for a static schedule. */
        struct settings_schedule schedule = *(const struct settings_schedule *)field;
        schedule.monotonic |= schedule.kind == SETTINGS_STATIC;
        entry->type->print(entry, out, &schedule);
    } else {
        entry->type->print(entry, out, field);
    }
}

void settings_display(FILE *out, const struct settings *shown, bool verbose)
{
    unsigned left_out = verbose ? SETTINGS_HIDDEN : SETTINGS_HIDDEN | SETTINGS_VERBOSE;
    flockfile(out);
    (void)fputs("\nOPENMP DISPLAY ENVIRONMENT BEGIN\n", out);
    (void)fputs(shown->like_libomp ? "   _OPENMP='202111'\n" : "  _OPENMP = '202111'\n", out);
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        if ((entry->flags & left_out) || !settings_applies(entry, shown))
            continue;
        (shown->like_libomp ? print_like_libomp : print_like_libgomp)(out, entry,
                                                                      (const char *)shown + entry->offset);
        (void)fputs("'\n", out);
    }
    (void)fputs("OPENMP DISPLAY ENVIRONMENT END\n", out);
    funlockfile(out);
}
