#include "runtime/team/layout.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "runtime/heap/apart.h"
#include "runtime/settings/settings.h"

/* The largest group that counts its arrivals on the line where it waits. */
#define SMALL_GROUP 4

_Static_assert(offsetof(struct team_group, start.function) == ARCH_CACHE_LINE &&
                   offsetof(struct team_group, event) < ARCH_CACHE_LINE + ARCH_CACHE_LINE / 2,
               "what a waiter reads lies on one line");

/* A thread, with the rank that sorts it into the tree. Thread 0's node and domain come first. */
struct entry {
    unsigned node;
    unsigned domain;
    unsigned thread;
    uint64_t rank;
};

static int by_rank(const void *left, const void *right)
{
    uint64_t a = ((const struct entry *)left)->rank;
    uint64_t b = ((const struct entry *)right)->rank;
    return (a > b) - (a < b);
}

static struct entry *sort_threads(const struct team_binding *bindings, unsigned size)
{
    const struct topo_domain *domains = topo_domains()->items;
    struct entry *entries = base_alloc(size, sizeof *entries);
    for (unsigned thread = 0; thread < size; thread++) {
        struct entry *entry = &entries[thread];
        entry->node = domains[bindings[thread].position.domain].node;
        entry->domain = settings_get()->hierarchy ? bindings[thread].position.domain : 0;
        entry->thread = thread;
        uint64_t node = entry->node == entries->node ? 0 : entry->node + 1;
        uint64_t domain = entry->domain == entries->domain ? 0 : entry->domain + 1;
        entry->rank = node << 48 | domain << 24 | thread;
    }
    qsort(entries, size, sizeof *entries, by_rank);
    return entries;
}

static bool begins_site(const struct entry *entries, unsigned i)
{
    return i == 0 || entries[i].node != entries[i - 1].node;
}

static bool begins_group(const struct entry *entries, unsigned i)
{
    return begins_site(entries, i) || entries[i].domain != entries[i - 1].domain;
}

/* Allocates the layout in one block, so that another node fetches it with one fault. */
static struct team_layout *allocate(const struct entry *entries, unsigned size)
{
    unsigned groups = 0;
    unsigned sites = 0;
    for (unsigned i = 0; i < size; i++) {
        groups += begins_group(entries, i);
        sites += begins_site(entries, i);
    }
    struct team_layout *layout =
        heap_alloc_apart(sizeof *layout + groups * sizeof *layout->groups +
                         sites * (sizeof *layout->sites + sizeof *layout->peers + sizeof *layout->blocks));
    layout->groups = (struct team_group_plan *)(layout + 1);
    layout->sites = (struct team_site_plan *)(layout->groups + groups);
    layout->peers = (struct task_peer *)(layout->sites + sites);
    layout->blocks = (void **)(layout->peers + sites);
    return layout;
}

static void add_thread(struct team *team, struct team_layout *layout, const struct entry *entries, unsigned i)
{
    const struct entry *entry = &entries[i];
    if (begins_site(entries, i))
        layout->sites[layout->site_count++] = (struct team_site_plan){
            .shared = team_node_local_site(team, entry->node),
            .node = entry->node,
            .first_group = layout->group_count,
        };
    struct team_site_plan *site = &layout->sites[layout->site_count - 1];
    layout->blocks[layout->site_count - 1] = site->shared;
    if (begins_group(entries, i)) {
        layout->groups[layout->group_count++] = (struct team_group_plan){
            .shared = team_node_local_group(team, entry->node, entry->domain),
            .site = layout->site_count - 1,
            .first_thread = entry->thread,
        };
        site->group_count++;
        site->join_count++;
    }
    layout->groups[layout->group_count - 1].size++;
    layout->bindings[entry->thread].group = layout->group_count - 1;
    layout->bindings[entry->thread].task_slot = site->size++;
}

static void make_task_pools(struct team_layout *layout, const struct entry *entries)
{
    for (unsigned i = 0; i < layout->site_count; i++) {
        struct team_site_plan *site = &layout->sites[i];
        site->tasks = task_pool_create(site->size);
        for (unsigned slot = 0; slot < site->size; slot++, entries++)
            task_pool_set_event(site->tasks, slot,
                                &layout->groups[layout->bindings[entries->thread].group].shared->event);
        layout->peers[i] = (struct task_peer){.pool = site->tasks,
                                              .inbox = &site->shared->inbox,
                                              .offers = team_node_local_offers(site->shared),
                                              .node = site->node};
    }
    if (layout->site_count > 1)
        task_pools_connect(layout->peers, layout->site_count);
}

struct team_layout *team_layout_create(struct team *team, struct team_binding *bindings)
{
    struct entry *entries = sort_threads(bindings, team->size);
    struct team_layout *layout = allocate(entries, team->size);
    layout->bindings = bindings;
    team->weights_are_stale = true;
    for (unsigned i = 0; i < team->size; i++)
        add_thread(team, layout, entries, i);
    if (layout->groups[0].size == 1)
        layout->sites[0].join_count--;
    make_task_pools(layout, entries);
    free(entries);
    return layout;
}

void team_layout_destroy(struct team_layout *layout)
{
    if (!layout)
        return;
    for (unsigned i = 0; i < layout->site_count; i++)
        task_pool_destroy(layout->sites[i].tasks);
    heap_free(layout->bindings);
    heap_free(layout);
}

struct team_counters *team_layout_counters(const struct team_layout *layout, unsigned group)
{
    const struct team_group_plan *plan = &layout->groups[group];
    return plan->size <= SMALL_GROUP && layout->group_count == 1 ? &plan->shared->near : &plan->shared->far;
}
