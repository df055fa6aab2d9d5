#include "runtime/policy/counters.h"

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/policy/papi_trial.h"
#include "runtime/settings/settings.h"

#define VARIABLE "OPENPOP_EVENTS"

/* From PAPI's interface, so that the build needs no header. */
#define PAPI_OK 0
#define PAPI_NULL (-1)
#define PAPI_VERSION(major, minor) ((major) << 24 | (minor) << 16)
#define OLDEST_MAJOR 5
#define NEWEST_MAJOR 9
#define NEWEST_MINOR 7

struct events {
    const char *misses;
    const char *instructions;
};

static const struct events usual_events[] = {
    {"PAPI_L3_TCM", "PAPI_TOT_INS"},
    {"perf::CACHE-MISSES", "perf::INSTRUCTIONS"},
    {"PAPI_L2_TCM", "PAPI_TOT_INS"},
};

static atomic_flag taken = ATOMIC_FLAG_INIT;
static _Thread_local bool counting;

/* All of these belong to the thread that has set `taken`. If PAPI is of no use, that flag stays set. */
static struct {
    int (*library_init)(int version);
    int (*create_eventset)(int *set);
    int (*add_named_event)(int set, const char *name);
    int (*start)(int set);
    int (*stop)(int set, long long *values);
    int (*cleanup_eventset)(int set);
    int (*destroy_eventset)(int *set);
    char *(*strerror)(int error);
    locale_t (*uselocale)(locale_t locale);
} papi;
static struct events chosen;
static int event_set;

#define FIND(library, prefix, name)                                                                          \
    ((papi.name = (__typeof__(papi.name))dlsym(library, prefix #name)) != NULL)

static bool find_functions(void *library)
{
    return FIND(library, "PAPI_", library_init) && FIND(library, "PAPI_", create_eventset) &&
           FIND(library, "PAPI_", add_named_event) && FIND(library, "PAPI_", start) &&
           FIND(library, "PAPI_", stop) && FIND(library, "PAPI_", cleanup_eventset) &&
           FIND(library, "PAPI_", destroy_eventset) && FIND(library, "PAPI_", strerror) &&
           FIND(library, "", uselocale);
}

/* PAPI lets a thread run one set of events, and anyone may shut it down. In a namespace of its own, our copy
 * and the program's cannot meet. */
static void *open_library(void)
{
    static const char *const names[] = {"libpapi.so",     "libpapi.so.7.2", "libpapi.so.7.1",
                                        "libpapi.so.7.0", "libpapi.so.6.0", "libpapi.so.5.7"};
    void *library = NULL;
    for (size_t i = 0; !library && i < BASE_COUNT(names); i++)
        library = dlmopen(LM_ID_NEWLM, names[i], RTLD_NOW | RTLD_LOCAL);
    /* The program must not find our error. */
    (void)dlerror();
    return library;
}

/* It accepts only its own version, and has no call that tells which that is. */
static bool initialise(void)
{
    for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--)
        for (int minor = 0; minor <= NEWEST_MINOR; minor++)
            if (papi.library_init(PAPI_VERSION(major, minor)) == PAPI_VERSION(major, minor))
                return true;
    return false;
}

static bool load(void)
{
    void *library = OPENPOP_PAPI && policy_papi_trial_passes() ? open_library() : NULL;
    return library && find_functions(library) && initialise();
}

static void close_set(void)
{
    papi.cleanup_eventset(event_set);
    papi.destroy_eventset(&event_set);
}

/* PAPI lists events that it then refuses, so only adding them tells. Returns its error. */
static int open_set(struct events events, const char **refused)
{
    event_set = PAPI_NULL;
    int error = papi.create_eventset(&event_set);
    *refused = events.misses;
    if (error == PAPI_OK)
        error = papi.add_named_event(event_set, events.misses);
    if (error == PAPI_OK) {
        *refused = events.instructions;
        error = papi.add_named_event(event_set, events.instructions);
    }
    if (error != PAPI_OK)
        close_set();
    return error;
}

static bool open_usual_events(void)
{
    const char *refused;
    bool loaded = load();
    for (size_t i = 0; loaded && i < BASE_COUNT(usual_events); i++) {
        chosen = usual_events[i];
        if (open_set(chosen, &refused) == PAPI_OK)
            return true;
    }
    return false;
}

/* The settings have checked that `names` is a pair. */
static bool open_named_events(const char *names)
{
    if (!load()) {
        base_warn("ignoring " VARIABLE "='%s': %s", names,
                  OPENPOP_PAPI ? "PAPI (libpapi.so) is missing, crashes or hangs"
                               : "openpop was built without PAPI");
        return false;
    }
    char *second = base_copy_string(names);
    chosen.misses = strsep(&second, ",");
    chosen.instructions = second;
    const char *refused;
    int error = open_set(chosen, &refused);
    if (error != PAPI_OK)
        base_warn("ignoring " VARIABLE "='%s': PAPI cannot count '%s' (%s); papi_avail and "
                  "papi_native_avail list the events",
                  names, refused, papi.strerror(error));
    return error == PAPI_OK;
}

static bool open_events(void)
{
    if (!chosen.misses) {
        const char *names = settings_get()->events;
        return names ? open_named_events(names) : open_usual_events();
    }
    /* The namespace has its own libc, which has set up its character tables for one thread only. */
    papi.uselocale(LC_GLOBAL_LOCALE);
    const char *refused;
    return open_set(chosen, &refused) == PAPI_OK;
}

bool policy_counters_start(void)
{
    policy_counters_stop();
    /* Pairs with the release in policy_counters_stop. */
    if ((job_current && job_current->migration.node() != 0) ||
        atomic_flag_test_and_set_explicit(&taken, memory_order_acquire))
        return false;
    int saved = errno;
    if (open_events()) {
        counting = papi.start(event_set) == PAPI_OK;
        if (!counting)
            close_set();
    }
    errno = saved;
    return counting;
}

struct policy_counts policy_counters_stop(void)
{
    struct policy_counts counts = {0};
    if (!counting)
        return counts;
    int saved = errno;
    long long values[2];
    if (papi.stop(event_set, values) == PAPI_OK && values[0] >= 0 && values[1] >= 0)
        counts = (struct policy_counts){(uint64_t)values[0], (uint64_t)values[1]};
    close_set();
    counting = false;
    atomic_flag_clear_explicit(&taken, memory_order_release);
    errno = saved;
    return counts;
}

bool policy_counters_found_papi(void)
{
    return papi.uselocale != NULL;
}
