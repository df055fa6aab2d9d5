/* Reads the environment through the table, and settles how the variables affect one another. */
#include "base/alloc.h"
#include "base/compiler.h"
#include "base/message.h"
#include "settings/table.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_BYTES 200
#define INVALID_DEVICE (-4)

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

static const struct settings_entry *find_entry(const char *name)
{
    for (const struct settings_entry *entry = settings_table; entry->name; entry++)
        if (strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

bool settings_accepts(const char *name, const char *text)
{
    const struct settings_entry *entry = find_entry(name);
    return entry && settings_parse(entry, text, NULL) != SETTINGS_REFUSED;
}

const char *settings_accepted_forms(const char *name)
{
    const struct settings_entry *entry = find_entry(name);
    return entry ? entry->forms : NULL;
}

static void warn_refused(const struct settings_entry *entry, const char *name, const char *text)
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

void settings_warn_refused(const char *name, const char *text)
{
    const struct settings_entry *entry = find_entry(name);
    if (entry)
        warn_refused(entry, name, text);
}

static bool read_variable(const struct settings_entry *entry, const char *name, void *field)
{
    const char *text = entry->flags & SETTINGS_TRUSTED ? secure_getenv(name) : getenv(name);
    enum settings_verdict verdict = text ? settings_parse(entry, text, field) : SETTINGS_EMPTY;
    if (verdict == SETTINGS_REFUSED)
        warn_refused(entry, name, text);
    return verdict == SETTINGS_TAKEN;
}

static bool read_entry(const struct settings_entry *entry, void *field)
{
    if (read_variable(entry, entry->name, field))
        return true;
    if (!(entry->flags & SETTINGS_PER_DEVICE))
        return false;
    char name[64];
    (void)snprintf(name, sizeof name, "%s_ALL", entry->name);
    return read_variable(entry, name, field);
}

/* `given` has a flag at the offset of each field that the environment set. */
#define GIVEN(field) given[offsetof(struct settings, field)]

static void settle_nesting(struct settings *settings, const bool *given)
{
    if (!GIVEN(nested))
        settings->nested = settings->num_threads.count > 1 || settings->proc_bind.count > 1;
    if (!GIVEN(max_active_levels))
        settings->max_active_levels = settings->nested ? SETTINGS_MAX_ACTIVE_LEVELS : 1;
    settings->nested = settings->max_active_levels > 1;
}

static void settle_binding(struct settings *settings, const bool *given)
{
    settings->bind_given = GIVEN(proc_bind);
    if (settings->bind_given && settings->proc_bind.values[0] == SETTINGS_BIND_FALSE) {
        free(settings->places.list.sets);
        settings->places = (struct settings_division){.unit = SETTINGS_UNIT_UNSET};
        return;
    }
    if (!GIVEN(places))
        settings->places = settings->cpu_affinity;
    bool has_places = settings->places.unit != SETTINGS_UNIT_UNSET;
    if (settings->bind_given && !has_places)
        settings->places.unit = SETTINGS_UNIT_THREADS;
    if (!settings->bind_given && has_places)
        settings->proc_bind = (struct settings_levels){1, {SETTINGS_BIND_TRUE}};
}

void settings_read(struct settings *settings)
{
    *settings = (struct settings){
        .thread_limit = SETTINGS_NO_THREAD_LIMIT,
        .spin_count = SETTINGS_SPIN_DEFAULT,
        .fault_period_us = -1,
    };
    bool given[sizeof *settings] = {false};
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        void *field = (char *)settings + entry->offset;
        given[entry->offset] |= read_entry(entry, given[entry->offset] ? NULL : field);
        if (!given[entry->offset] && entry->initial)
            (void)settings_parse(entry, entry->initial, field);
    }
    settle_nesting(settings, given);
    settle_binding(settings, given);
    if (!GIVEN(default_device) && settings->target_offload == SETTINGS_OFFLOAD_MANDATORY)
        settings->default_device = INVALID_DEVICE;
}

static struct settings process_settings;
static atomic_bool ready;

static void read_once(void)
{
    int saved = errno;
    settings_read(&process_settings);
    errno = saved;
    atomic_store_explicit(&ready, true, memory_order_release);
}

const struct settings *settings_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* Acquires the release in read_once. */
    if (BASE_UNLIKELY(!atomic_load_explicit(&ready, memory_order_acquire)))
        pthread_once(&once, read_once);
    return &process_settings;
}
