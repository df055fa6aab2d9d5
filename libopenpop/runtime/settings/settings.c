/* The process's settings. Each change publishes a new copy, and none is freed, so readers take no lock. */
#include "runtime/settings/settings.h"

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/file.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/settings/read.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#pragma weak settings_on_completion

/* Recursive, because settings_on_completion may ask for the settings. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct settings_reading own;
static struct settings_reading all;
static struct settings first_copy;
static _Atomic(const struct settings *) current;
static atomic_bool begun;
static atomic_bool complete;

/* What settings_override got before completion, oldest first. */
static char **early_overrides;
static unsigned early_override_count;

static void publish(const struct settings *settings)
{
    struct settings *copy = base_alloc(1, sizeof *copy);
    *copy = *settings;
    atomic_store_explicit(&current, copy, memory_order_release);
}

static void read_own(void)
{
    int saved = errno;
    settings_read_own(&own);
    first_copy = settings_settle(&own);
    atomic_store_explicit(&current, &first_copy, memory_order_release);
    errno = saved;
}

static void ensure_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
}

__attribute__((noinline, cold)) static const struct settings *get_first(void)
{
    if (!settings_on_completion)
        return settings_complete();
    ensure_own();
    return atomic_load_explicit(&current, memory_order_acquire);
}

const struct settings *settings_get(void)
{
    const struct settings *settings = atomic_load_explicit(&current, memory_order_acquire); /* publish */
    return BASE_LIKELY(settings) ? settings : get_first();
}

static void read_all(void)
{
    all = own;
    settings_read_openmp(&all, settings_linked());
    for (unsigned i = 0; i < early_override_count; i++)
        settings_assign(&all, early_overrides[i]);
    struct settings settings = settings_settle(&all);
    publish(&settings);
}

__attribute__((noinline, cold)) static void complete_once(void)
{
    int saved = errno;
    ensure_own();
    pthread_mutex_lock(&lock);
    if (!atomic_exchange(&begun, true)) {
        read_all();
        if (settings_on_completion)
            settings_on_completion();
        atomic_store_explicit(&complete, true, memory_order_release);
    }
    pthread_mutex_unlock(&lock);
    errno = saved;
}

const struct settings *settings_complete(void)
{
    if (BASE_UNLIKELY(!atomic_load_explicit(&complete, memory_order_acquire))) /* complete_once */
        complete_once();
    return atomic_load_explicit(&current, memory_order_acquire); /* publish */
}

bool settings_completion_has_begun(void)
{
    return atomic_load(&begun);
}

/* Threads may already be bound to the places, so the binding cannot change. */
static void keep_binding(struct settings *fresh, const struct settings *old, const char *assignments)
{
    if (!old->quiet && (strstr(assignments, "AFFINITY=") || strstr(assignments, "KMP_HW_SUBSET") ||
                        strstr(assignments, "OMP_PLACES") || strstr(assignments, "OMP_PROC_BIND")))
        base_warn("ignoring the binding in '%.200s': it must be set before the first use of OpenMP",
                  assignments);
    fresh->proc_bind = old->proc_bind;
    fresh->bind_given = old->bind_given;
    fresh->places = old->places;
    fresh->cpu_affinity = old->cpu_affinity;
    fresh->affinity = old->affinity;
    fresh->subset = old->subset;
}

void settings_override(const char *assignments)
{
    pthread_mutex_lock(&lock);
    if (atomic_load(&begun)) {
        settings_assign(&all, assignments);
        struct settings settings = settings_settle(&all);
        keep_binding(&settings, settings_get(), assignments);
        publish(&settings);
    } else {
        early_overrides = base_resize(early_overrides, early_override_count + 1, sizeof(char *));
        early_overrides[early_override_count++] = base_copy_string(assignments);
    }
    pthread_mutex_unlock(&lock);
}

void settings_after_fork(bool read_again)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    /* If another thread was completing the settings, it does not exist in the child. */
    if (read_again || !atomic_load(&complete)) {
        atomic_store(&begun, false);
        atomic_store(&complete, false);
    }
}

bool settings_accepts(const char *name, const char *text)
{
    const struct settings_entry *entry = settings_find(name);
    return entry && settings_parse(entry, text, NULL) != SETTINGS_REFUSED;
}

const char *settings_accepted_forms(const char *name)
{
    const struct settings_entry *entry = settings_find(name);
    return entry ? entry->forms : NULL;
}

void settings_warn_refused(const char *name, const char *text)
{
    const struct settings_entry *entry = settings_find(name);
    if (entry)
        settings_warn_entry(entry, name, text);
}

char *settings_claim_path(const char *variable, const char *name)
{
    if (!name)
        return NULL;
    int saved = errno;
    char *path = base_file_absolute(name);
    if (!path)
        base_warn("%s: cannot tell where '%s' is: %s", variable, name, strerror(errno));
    /* A wrapper script must pass the variable on to the program that it starts. */
    if (job_current && !settings_get()->supervisor)
        unsetenv(variable);
    errno = saved;
    return path;
}
