#include "runtime/settings/read.h"

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/message.h"

#include <stdlib.h>
#include <string.h>

#define SHOWN_BYTES 200

enum settings_verdict settings_parse(const struct settings_entry *entry, const char *text, void *field)
{
    char *clean = entry->flags & SETTINGS_VERBATIM ? base_copy_string(text) : settings_scan_trim(text);
    if (!*clean && !(entry->flags & SETTINGS_VERBATIM)) {
        free(clean);
        return SETTINGS_EMPTY;
    }
    const char *at = clean;
    void *value = base_alloc(1, entry->type->size);
    bool understood = entry->type->parse(entry, &at, value) && settings_scan_end(&at);
    if (understood && field)
        memcpy(field, value, entry->type->size);
    else if (entry->type->release)
        entry->type->release(value);
    free(value);
    free(clean);
    return understood ? SETTINGS_TAKEN : SETTINGS_REFUSED;
}

const struct settings_entry *settings_find(const char *name)
{
    for (const struct settings_entry *entry = settings_table; entry->name; entry++)
        if (strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

void settings_warn_entry(const struct settings_entry *entry, const char *name, const char *text)
{
    /* Escapes keep the message on one line, and show what an editor or a paste has slipped in. */
    char shown[SHOWN_BYTES + sizeof "\\xff"];
    size_t length = 0;
    for (; *text && length < SHOWN_BYTES; text++) {
        unsigned char byte = *text;
        length += snprintf(shown + length, sizeof shown - length, byte < ' ' || byte > '~' ? "\\x%02x" : "%c",
                           byte);
    }
    base_warn("ignoring %s='%s%s': expected %s (default: %s)", name, shown, *text ? "..." : "", entry->forms,
              entry->initial ? entry->initial : entry->otherwise);
}

static bool take(struct settings_reading *reading, const struct settings_entry *entry, const char *name,
                 const char *text, bool replaces)
{
    bool *given = &reading->given[entry->offset];
    void *field = *given && !replaces ? NULL : (char *)&reading->values + entry->offset;
    enum settings_verdict verdict = text ? settings_parse(entry, text, field) : SETTINGS_EMPTY;
    bool quiet = reading->given[offsetof(struct settings, warnings)] && !reading->values.warnings;
    if (verdict == SETTINGS_REFUSED && !quiet)
        settings_warn_entry(entry, name, text);
    *given |= verdict == SETTINGS_TAKEN;
    return verdict == SETTINGS_TAKEN;
}

static bool read_variable(struct settings_reading *reading, const struct settings_entry *entry,
                          const char *name)
{
    return take(reading, entry, name, entry->flags & SETTINGS_TRUSTED ? secure_getenv(name) : getenv(name),
                false);
}

static void read_entry(struct settings_reading *reading, const struct settings_entry *entry)
{
    if (read_variable(reading, entry, entry->name) || !(entry->flags & SETTINGS_PER_DEVICE) ||
        reading->values.like_libomp)
        return;
    char name[64];
    (void)snprintf(name, sizeof name, "%s_ALL", entry->name);
    (void)read_variable(reading, entry, name);
}

static bool is_openmps(const struct settings_entry *entry)
{
    return strncmp(entry->name, "OMP_", 4) == 0 || strncmp(entry->name, "GOMP_", 5) == 0 ||
           strncmp(entry->name, "KMP_", 4) == 0;
}

static void take_default(struct settings_reading *reading, const struct settings_entry *entry)
{
    const char *initial =
        reading->values.like_libomp && entry->libomp_initial ? entry->libomp_initial : entry->initial;
    if (!reading->given[entry->offset] && initial)
        (void)settings_parse(entry, initial, (char *)&reading->values + entry->offset);
}

void settings_read_own(struct settings_reading *reading)
{
    *reading = (struct settings_reading){.values = {
                                             .thread_limit = SETTINGS_NO_THREAD_LIMIT,
                                             .spin_count = SETTINGS_SPIN_DEFAULT,
                                             .fault_period_us = -1,
                                         }};
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        if (is_openmps(entry))
            continue;
        read_entry(reading, entry);
        take_default(reading, entry);
    }
}

void settings_read_openmp(struct settings_reading *reading, struct settings_linked linked)
{
    reading->values.like_libomp = linked.libomp_first;
    /* This one decides whether the others get warnings. */
    const struct settings_entry *warnings = settings_find("KMP_WARNINGS");
    if (linked.libomp_first)
        read_entry(reading, warnings);
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        if (!is_openmps(entry))
            continue;
        if (entry != warnings && (settings_applies(entry, &reading->values) ||
                                  (linked.libomp && (entry->flags & SETTINGS_ANY_LIBOMP))))
            read_entry(reading, entry);
        take_default(reading, entry);
    }
}

void settings_assign(struct settings_reading *reading, const char *assignments)
{
    char *copy = base_copy_string(assignments);
    for (char *rest = copy; rest;) {
        char *text = strsep(&rest, "|");
        const struct settings_entry *entry = settings_find(strsep(&text, "="));
        if (entry && is_openmps(entry))
            (void)take(reading, entry, entry->name, text, true);
    }
    free(copy);
}
