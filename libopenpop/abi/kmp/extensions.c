/* The routines that only clang's omp.h declares, but for those on affinity masks. */
#include <errno.h>
#include <limits.h>

#include "abi/kmp/entry.h"
#include "base/message.h"
#include "heap/heap.h"
#include "settings/settings.h"
#include "team/host.h"

#define NO_TOOL (-2)

enum library {
    SERIAL = 1,
    TURNAROUND,
    THROUGHPUT,
};

/* Hints on how to wait, which a program can read back. Waiting adapts by itself, within OMP_WAIT_POLICY. */
static _Atomic int blocktime_ms;
static _Atomic int library = THROUGHPUT;

KMP_ENTRY(size_t, kmp_get_stacksize_s, void)
{
    return team_host_stack_size();
}

KMP_ENTRY(int, kmp_get_stacksize, void)
{
    size_t size = team_host_stack_size();
    return (int)BASE_MIN(size, INT_MAX);
}

KMP_ENTRY(void, kmp_set_stacksize_s, size_t size)
{
    team_host_set_stack_size(size);
}

KMP_ENTRY(void, kmp_set_stacksize, int size)
{
    team_host_set_stack_size((size_t)BASE_MAX(size, 0));
}

KMP_ENTRY(int, kmp_get_blocktime, void)
{
    return blocktime_ms;
}

KMP_ENTRY(void, kmp_set_blocktime, int milliseconds)
{
    blocktime_ms = BASE_MAX(milliseconds, 0);
}

KMP_ENTRY(int, kmp_get_library, void)
{
    return library;
}

KMP_ENTRY(void, kmp_set_library, int mode)
{
    if (mode < SERIAL || mode > THROUGHPUT) {
        base_warn("ignoring kmp_set_library(%d): expected 1 (serial), 2 (turnaround) or 3 (throughput)",
                  mode);
        return;
    }
    bool was_serial = atomic_exchange(&library, mode) == SERIAL;
    if (mode == SERIAL || was_serial)
        team_icvs(team_self())->nthreads = mode == SERIAL ? 1 : settings_initial_icvs().nthreads;
}

KMP_ENTRY(void, kmp_set_library_serial, void)
{
    kmp_set_library(SERIAL);
}

KMP_ENTRY(void, kmp_set_library_turnaround, void)
{
    kmp_set_library(TURNAROUND);
}

KMP_ENTRY(void, kmp_set_library_throughput, void)
{
    kmp_set_library(THROUGHPUT);
}

static _Atomic bool quiet;

KMP_ENTRY(void, kmp_set_warnings_on, void)
{
    quiet = false;
}

KMP_ENTRY(void, kmp_set_warnings_off, void)
{
    quiet = true;
}

KMP_ENTRY(void, kmp_set_defaults, const char *settings)
{
    if (!quiet)
        base_warn("ignoring kmp_set_defaults(\"%.200s\"): set OMP_* variables in the environment instead",
                  settings ? settings : "");
}

/* Members may be any number of loops apart already. */
KMP_ENTRY(void, kmp_set_disp_num_buffers, int count KMP_UNUSED)
{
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
