/* The routines of openpop.h. Its Fortran module binds to these same symbols. */
#include "common/job/job.h"
#include "runtime/heap/heap.h"
#include "runtime/team/binding.h"
#include "runtime/team/initial.h"

#include <errno.h>
#include <openpop.h>

_Static_assert(JOB_MAX_DOMAINS <= HEAP_MAX_DOMAINS, "each domain has an arena");

static const struct topo_domain *find_domain(int domain)
{
    const struct topo_domains *domains = topo_domains();
    return domain >= 0 && (unsigned)domain < domains->count ? &domains->items[domain] : NULL;
}

BASE_EXPORT int openpop_get_num_domains(void)
{
    return (int)topo_domains()->count;
}

BASE_EXPORT int openpop_get_domain_num(void)
{
    return (int)team_domain(team_self());
}

BASE_EXPORT int openpop_get_num_nodes(void)
{
    return job_current ? (int)job_current->node_count : 1;
}

BASE_EXPORT int openpop_get_node_num(void)
{
    return job_current ? (int)job_current->migration.node() : 0;
}

BASE_EXPORT int openpop_get_domain_node(int domain)
{
    const struct topo_domain *found = find_domain(domain);
    return found ? (int)found->node : -1;
}

BASE_EXPORT int openpop_get_domain_num_procs(int domain)
{
    const struct topo_domain *found = find_domain(domain);
    return found ? (int)found->cpu_count : 0;
}

BASE_EXPORT double openpop_get_domain_speed(int domain)
{
    const struct topo_domain *found = find_domain(domain);
    return found ? found->speed : 0;
}

BASE_EXPORT int openpop_move_to_domain(int domain)
{
    return find_domain(domain) && team_request_domain(team_self(), domain) ? 0 : -1;
}

BASE_EXPORT void *openpop_alloc(size_t size, int domain)
{
    return openpop_realloc(NULL, size, domain);
}

BASE_EXPORT void *openpop_realloc(void *block, size_t size, int domain)
{
    const struct topo_domain *found = find_domain(domain);
    if (!found) {
        errno = EINVAL;
        return NULL;
    }
    /* Another machine's NUMA numbers mean nothing to the origin, which maps all memory. */
    return heap_realloc_to(domain, found->node == 0 ? found->numa_node : -1, block, size);
}

BASE_EXPORT void openpop_free(void *block)
{
    heap_free(block);
}

static uintptr_t last_byte(const void *address, size_t size)
{
    return (uintptr_t)address + BASE_MIN(size - 1, UINTPTR_MAX - (uintptr_t)address);
}

BASE_EXPORT void openpop_prefetch(const void *address, size_t size)
{
    if (job_current && size)
        job_current->memory.prefetch((uintptr_t)address, last_byte(address, size), false);
}

BASE_EXPORT void openpop_prefetch_write(const void *address, size_t size)
{
    if (job_current && size)
        job_current->memory.prefetch((uintptr_t)address, last_byte(address, size), true);
}

BASE_EXPORT void openpop_release(const void *address, size_t size)
{
    if (job_current && size)
        job_current->memory.release((uintptr_t)address, last_byte(address, size));
}
