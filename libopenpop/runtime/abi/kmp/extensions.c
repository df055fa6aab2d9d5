/* The routines that only clang's omp.h declares. masks.c has those for affinity masks. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/base/message.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/heap/heap.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"
#include "runtime/team/stack.h"

#define NO_TOOL (-2)

/* Hints on how to wait, which a program can read back. Negative until it sets them. */
static _Atomic int blocktime_ms = -1;
static _Atomic int library = -1;

KMP_ENTRY(size_t, kmp_get_stacksize_s, void)
{
    settings_complete();
    return team_stack_size(true);
}

KMP_ENTRY(int, kmp_get_stacksize, void)
{
    size_t size = kmp_get_stacksize_s();
    return (int)BASE_MIN(size, INT_MAX);
}

KMP_ENTRY(void, kmp_set_stacksize_s, size_t size)
{
    team_stack_set_size(size);
}

KMP_ENTRY(void, kmp_set_stacksize, int size)
{
    team_stack_set_size((size_t)BASE_MAX(size, 0));
}

KMP_ENTRY(int, kmp_get_blocktime, void)
{
    int chosen = blocktime_ms;
    return chosen < 0 ? settings_complete()->blocktime_ms : chosen;
}

KMP_ENTRY(void, kmp_set_blocktime, int milliseconds)
{
    blocktime_ms = BASE_MAX(milliseconds, 0);
}

KMP_ENTRY(int, kmp_get_library, void)
{
    int chosen = library;
    return chosen < 0 ? (int)settings_complete()->library : chosen;
}

KMP_ENTRY(void, kmp_set_library, int mode)
{
    if (mode < SETTINGS_SERIAL || mode > SETTINGS_THROUGHPUT) {
        base_warn("ignoring kmp_set_library(%d): expected 1 (serial), 2 (turnaround) or 3 (throughput)",
                  mode);
        return;
    }
    bool was_serial = atomic_exchange(&library, mode) == SETTINGS_SERIAL;
    if (mode == SETTINGS_SERIAL || was_serial)
        team_icvs(team_self())->nthreads = mode == SETTINGS_SERIAL ? 1 : settings_initial_icvs().nthreads;
}

KMP_ENTRY(void, kmp_set_library_serial, void)
{
    kmp_set_library(SETTINGS_SERIAL);
}

KMP_ENTRY(void, kmp_set_library_turnaround, void)
{
    kmp_set_library(SETTINGS_TURNAROUND);
}

KMP_ENTRY(void, kmp_set_library_throughput, void)
{
    kmp_set_library(SETTINGS_THROUGHPUT);
}

KMP_ENTRY(void, kmp_set_warnings_on, void)
{
    settings_override("KMP_WARNINGS=true");
}

KMP_ENTRY(void, kmp_set_warnings_off, void)
{
    settings_override("KMP_WARNINGS=false");
}

#define FOLLOW(field) icvs->field = after.field == before.field ? icvs->field : after.field

KMP_ENTRY(void, kmp_set_defaults, const char *assignments)
{
    if (!assignments)
        return;
    if (!team_current) {
        settings_override(assignments);
        return;
    }
    struct settings_icvs before = settings_initial_icvs();
    settings_override(assignments);
    struct settings_icvs after = settings_initial_icvs();
    struct settings_icvs *icvs = team_icvs(team_current);
    FOLLOW(nthreads);
    FOLLOW(thread_limit);
    FOLLOW(max_active_levels);
    FOLLOW(dynamic);
    FOLLOW(default_device);
    FOLLOW(default_allocator);
    if (memcmp(&after.schedule, &before.schedule, sizeof after.schedule) != 0)
        icvs->schedule = after.schedule;
}

/* This has no effect, because threads may already be any number of nowait loops apart. */
KMP_ENTRY(void, kmp_set_disp_num_buffers, int count KMP_UNUSED)
{
}

int32_t __kmpc_cancellationpoint(KMP_CALLER, int32_t construct);

KMP_ENTRY(int, kmp_get_cancellation_status, int construct)
{
    return __kmpc_cancellationpoint(NULL, KMP_THREAD_NUMBER, construct);
}

KMP_ENTRY(int, omp_control_tool, int command KMP_UNUSED, int modifier KMP_UNUSED, void *argument KMP_UNUSED)
{
    return NO_TOOL;
}

KMP_ENTRY(void *, kmp_malloc, size_t size)
{
    return heap_alloc(size);
}

KMP_ENTRY(void *, kmp_aligned_malloc, size_t size, size_t alignment)
{
    if (__builtin_popcountll(alignment) == 1)
        return heap_alloc_aligned(alignment, size);
    errno = EINVAL;
    return NULL;
}

KMP_ENTRY(void *, kmp_calloc, size_t count, size_t size)
{
    size_t total;
    return heap_alloc_zeroed(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

KMP_ENTRY(void *, kmp_realloc, void *block, size_t size)
{
    if (size > 0)
        return heap_realloc(block, size);
    heap_free(block);
    return NULL;
}

KMP_ENTRY(void, kmp_free, void *block)
{
    heap_free(block);
}
