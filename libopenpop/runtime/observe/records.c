#include "runtime/observe/records.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/base/module.h"
#include "runtime/heap/apart.h"
#include "runtime/policy/region.h"
#include "runtime/team/layout.h"

static _Atomic uint64_t most_threads[JOB_MAX_NODES];

/* Returns the link to the record of `address`, or else the empty link at the end of the list. */
static _Atomic(void *) *seek(_Atomic(void *) *link, const void *address)
{
    for (struct observe_code *code; (code = atomic_load(link)) && code->address != address;)
        link = &code->next;
    return link;
}

/* Not from malloc: a leak checker in the program would not see our heap point to it. */
static char *keep(const char *text)
{
    return text ? memcpy(heap_alloc_apart(strlen(text) + 1), text, strlen(text)) : NULL;
}

static void *find_or_add(_Atomic(void *) *list, const void *address, struct observe_code *(*make)(void))
{
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    struct observe_code *code = atomic_load(seek(list, address));
    /* Another thread may just have filled the empty link with another record. */
    if (code && code->address == address)
        return code;

    /* This takes a lock of the loader's, so it comes before ours. */
    struct dl_phdr_info module = {0};
    char *path = base_module_at(address, &module) ? base_module_path(&module) : NULL;

    pthread_mutex_lock(&adding);
    _Atomic(void *) *link = seek(list, address);
    code = atomic_load(link);
    if (!code) {
        code = make();
        code->address = address;
        code->module = keep(path);
        code->offset = (uintptr_t)address - module.dlpi_addr;
        atomic_store(link, code);
    }
    pthread_mutex_unlock(&adding);
    free(path);
    return code;
}

static void raise_to(_Atomic uint64_t *most, uint64_t value)
{
    uint64_t seen = atomic_load(most);
    while (seen < value && !atomic_compare_exchange_weak(most, &seen, value))
        continue;
}

static struct observe_code *make_region(void)
{
    struct observe_region *region = heap_alloc_apart(sizeof *region);
    region->calls = heap_alloc_apart(sizeof *region->calls);
    atomic_init(&region->calls->first_ns, base_clock_ns());
    return &region->code;
}

static struct observe_region *region_of(const void *function)
{
    return find_or_add(&policy_region_of(function)->stats, function, make_region);
}

static void note_node(struct observe_calls *calls, unsigned node, unsigned threads)
{
    raise_to(&most_threads[node], threads);
    job_atomic_nodes_add(&calls->nodes, node);
}

struct observe_region *observe_note_team(const struct team_thread *primary, const void *function)
{
    struct observe_region *region = region_of(function);
    struct observe_calls *calls = region->calls;
    const struct team *team = primary->team;
    const struct team_layout *layout = team->layout;
    raise_to(&calls->team_size, team->size);
    if (layout && team->spans)
        atomic_store(&calls->spans, true);
    if (!layout)
        note_node(calls, job_current ? job_current->migration.node() : 0, 1);
    for (unsigned site = 0; layout && site < layout->site_count; site++)
        note_node(calls, layout->sites[site].node, layout->sites[site].size);
    return region;
}

uint64_t observe_node_threads(unsigned node)
{
    return atomic_load(&most_threads[node]);
}

static int by_first_call(const void *left, const void *right)
{
    uint64_t a = atomic_load(&(*(struct observe_region *const *)left)->calls->first_ns);
    uint64_t b = atomic_load(&(*(struct observe_region *const *)right)->calls->first_ns);
    return (a > b) - (a < b);
}

struct observe_region **observe_regions(size_t *count)
{
    struct observe_region **all = NULL;
    *count = 0;
    for (struct policy_region *region = NULL; (region = policy_region_next(region));) {
        if (!atomic_load(&region->stats))
            continue;
        all = base_resize(all, *count + 1, sizeof *all);
        all[(*count)++] = atomic_load(&region->stats);
    }
    if (all)
        qsort(all, *count, sizeof *all, by_first_call);
    return all;
}

static struct observe_code *make_loop(void)
{
    unsigned nodes = observe_node_count();
    struct observe_loop *loop = heap_alloc_apart(sizeof *loop + nodes * sizeof *loop->work);
    loop->verdict = heap_alloc_apart(sizeof *loop->verdict);
    pthread_mutex_init(&loop->verdict->lock, NULL);
    for (unsigned node = 0; node < nodes; node++)
        loop->work[node] = heap_alloc_apart(sizeof *loop->work[node]);
    return &loop->code;
}

struct observe_loop *observe_loop_of(const void *function, const void *site)
{
    return find_or_add(&region_of(function)->loops, site, make_loop);
}

static void copy_speeds(struct observe_verdict *verdict, const struct policy_machine *machine,
                        const double *speeds)
{
    if (verdict->domain_count != machine->domain_count) {
        verdict->domain_count = machine->domain_count;
        heap_free(verdict->speeds);
        verdict->speeds = heap_alloc_apart(machine->domain_count * sizeof *verdict->speeds);
    }
    double fastest = 0;
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads > 0)
            fastest = BASE_MAX(fastest, speeds[d]);
    for (unsigned d = 0; d < machine->domain_count; d++)
        verdict->speeds[d] = machine->domains[d].threads > 0 ? speeds[d] / fastest : 0;
}

void observe_note_decision(struct observe_loop *loop, const union events_detail *detail)
{
    const struct policy_machine *machine = detail->decision.machine;
    const struct policy_cache *cache = detail->decision.cache;
    struct observe_verdict *verdict = loop->verdict;
    pthread_mutex_lock(&verdict->lock);
    verdict->known = true;
    verdict->given_speeds = machine->speeds != NULL;
    verdict->spans_nodes = policy_spans_nodes(machine);
    verdict->spread = machine->spread;
    verdict->cache = *cache;
    copy_speeds(verdict, machine, cache->speeds);
    pthread_mutex_unlock(&verdict->lock);
}
