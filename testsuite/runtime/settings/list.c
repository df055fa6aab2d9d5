/* Prints the rows of the table in docs/settings.md. */
#include "runtime/settings/table.h"

int main(void)
{
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        printf("| `%s`%s | %s | %s | ", entry->name, entry->flags & SETTINGS_PER_DEVICE ? " †" : "",
               entry->meaning, entry->forms);
        printf(entry->initial ? "`%s` |\n" : "%s |\n", entry->initial ? entry->initial : entry->otherwise);
    }
    return 0;
}
