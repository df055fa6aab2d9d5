/* Reads the environment through the table of settings. It keeps no state; any thread. */
#ifndef OPENPOP_SETTINGS_READ_H
#define OPENPOP_SETTINGS_READ_H

#include "runtime/settings/loaded.h"
#include "runtime/settings/table.h"

enum settings_verdict {
    SETTINGS_EMPTY,
    SETTINGS_TAKEN,
    SETTINGS_REFUSED,
};

/* NULL for an unknown name. */
const struct settings_entry *settings_find(const char *name);

/* Warns that `text` is not a value for the entry. `name` is the variable as it was spelled. */
void settings_warn_entry(const struct settings_entry *entry, const char *name, const char *text);

/* Sets `field`, or only judges the text if that is NULL. Empty and refused text change nothing. */
enum settings_verdict settings_parse(const struct settings_entry *entry, const char *text, void *field);

/* The variables as they were read, before they affect one another. */
struct settings_reading {
    struct settings values;
    bool given[sizeof(struct settings)]; /* at the offset of each field that a variable set */
};

/* These read the environment as it is now. The first starts a reading, and the second adds to it. */
void settings_read_own(struct settings_reading *reading);
void settings_read_openmp(struct settings_reading *reading, struct settings_linked linked);
/* See settings_override. */
void settings_assign(struct settings_reading *reading, const char *assignments);
/* The result shares its texts and lists with the reading. */
struct settings settings_settle(const struct settings_reading *reading);

#endif
