/* The kmp_* routines on affinity masks. A mask is a pointer that we set. Those that return int give -1 for a
 * failure. */
#include <sched.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "common/base/alloc.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

/* The most that Linux can be built for. */
#define MAX_CPUS 8192
#define MASK_SIZE CPU_ALLOC_SIZE(MAX_CPUS)

KMP_ENTRY(int, kmp_get_affinity_max_proc, void)
{
    return get_nprocs_conf();
}

KMP_ENTRY(void, kmp_create_affinity_mask, cpu_set_t **mask)
{
    *mask = base_alloc(1, MASK_SIZE);
}

KMP_ENTRY(void, kmp_destroy_affinity_mask, cpu_set_t **mask)
{
    free(*mask);
    *mask = NULL;
}

static bool can_bind(const cpu_set_t *mask)
{
    return settings_complete()->affinity.type != SETTINGS_AFFINITY_DISABLED && mask;
}

KMP_ENTRY(int, kmp_get_affinity, cpu_set_t **mask)
{
    return can_bind(*mask) ? sched_getaffinity(0, MASK_SIZE, *mask) : -1;
}

KMP_ENTRY(int, kmp_set_affinity, cpu_set_t **mask)
{
    return can_bind(*mask) ? sched_setaffinity(0, MASK_SIZE, *mask) : -1;
}

KMP_ENTRY(int, kmp_set_thread_affinity_mask_initial, void)
{
    if (settings_complete()->affinity.type == SETTINGS_AFFINITY_DISABLED)
        return -1;
    topo_unbind();
    return 0;
}

static int can_hold(const cpu_set_t *mask, int cpu)
{
    return mask && cpu >= 0 && cpu < MAX_CPUS;
}

KMP_ENTRY(int, kmp_get_affinity_mask_proc, int cpu, cpu_set_t **mask)
{
    return can_hold(*mask, cpu) ? CPU_ISSET_S(cpu, MASK_SIZE, *mask) : -1;
}

KMP_ENTRY(int, kmp_set_affinity_mask_proc, int cpu, cpu_set_t **mask)
{
    if (!can_hold(*mask, cpu))
        return -1;
    CPU_SET_S(cpu, MASK_SIZE, *mask);
    return 0;
}

KMP_ENTRY(int, kmp_unset_affinity_mask_proc, int cpu, cpu_set_t **mask)
{
    if (!can_hold(*mask, cpu))
        return -1;
    CPU_CLR_S(cpu, MASK_SIZE, *mask);
    return 0;
}
