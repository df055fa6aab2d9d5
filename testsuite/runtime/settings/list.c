/* Prints each setting's name and default, as the tables in docs/settings.md have them. */
#include "runtime/settings/table.h"

int main(void)
{
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        printf("| `%s`%s | ", entry->name, entry->flags & SETTINGS_PER_DEVICE ? "†" : "");
        printf(entry->initial ? "`%s` |\n" : "%s |\n", entry->initial ? entry->initial : entry->otherwise);
    }
    return 0;
}
