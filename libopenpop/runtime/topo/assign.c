#include "runtime/topo/assign.h"

#include "common/base/compiler.h"
#include "common/base/message.h"

/* The distance from the parent's place under the close policy. Each place gets an equal run of threads, and
 * the threads left over get one place each. */
static unsigned steps_from_parent(unsigned places, unsigned team_size, unsigned thread)
{
    unsigned run = team_size / places;
    return thread < run * places ? thread / run : thread - run * places;
}

/* Cuts the partition into one part for each thread, the larger parts first. Thread 0 has its parent's. */
static struct topo_position spread_position(struct topo_position parent, unsigned team_size, unsigned thread)
{
    unsigned size = parent.partition_count / team_size;
    unsigned larger = parent.partition_count % team_size;
    unsigned offset = parent.place - parent.partition_first;
    unsigned parent_part = offset < larger * (size + 1) ? offset / (size + 1) : (offset - larger) / size;
    unsigned part = (parent_part + thread) % team_size;
    unsigned first = parent.partition_first + part * size + BASE_MIN(part, larger);
    return (struct topo_position){thread == 0 ? parent.place : first, first, size + (part < larger)};
}

struct topo_position topo_assign_position(enum settings_bind policy, struct topo_position parent,
                                          unsigned team_size, unsigned thread)
{
    unsigned places = parent.partition_count;
    if (policy == SETTINGS_BIND_PRIMARY || places == 0)
        return parent;
    if (policy == SETTINGS_BIND_SPREAD && team_size <= places)
        return spread_position(parent, team_size, thread);
    unsigned offset = parent.place - parent.partition_first + steps_from_parent(places, team_size, thread);
    unsigned place = parent.partition_first + offset % places;
    if (policy == SETTINGS_BIND_SPREAD)
        return (struct topo_position){place, place, 1};
    return (struct topo_position){place, parent.partition_first, places};
}

/* Divides thread numbers among groups of CPUs, in proportion to their sizes. */
struct partition {
    uint64_t threads;
    uint64_t cpus;
    unsigned groups_left;
    bool one_each; /* there are enough threads for every group to get one */
    uint64_t cpus_passed;
    unsigned first, end; /* the thread numbers of the latest group */
};

static struct partition begin_partition(unsigned threads, unsigned cpus, unsigned groups)
{
    return (struct partition){
        .threads = threads, .cpus = cpus, .groups_left = groups, .one_each = threads >= groups};
}

static void next_group(struct partition *partition, unsigned cpus)
{
    BASE_ASSERT(partition->cpus > 0);
    partition->cpus_passed += cpus;
    partition->groups_left--;
    partition->first = partition->end;
    uint64_t end = (partition->threads * partition->cpus_passed + partition->cpus - 1) / partition->cpus;
    if (partition->one_each) {
        end = BASE_MAX(end, partition->first + 1);
        end = BASE_MIN(end, partition->threads - partition->groups_left);
    }
    partition->end = end;
}

/* Consecutive domains, and their CPUs. */
struct range {
    unsigned first;
    unsigned count;
    unsigned cpus;
};

static struct range domains_of_node(const struct topo_domains *domains, unsigned domain)
{
    unsigned node = domains->items[domain].node;
    struct range range = {.first = domain};
    while (range.first > 0 && domains->items[range.first - 1].node == node)
        range.first--;
    for (unsigned i = range.first; i < domains->count && domains->items[i].node == node; i++) {
        range.count++;
        range.cpus += domains->items[i].cpu_count;
    }
    return range;
}

static unsigned domain_in_node(const struct topo_domains *domains, unsigned home, unsigned threads,
                               unsigned thread)
{
    if (threads <= domains->items[home].cpu_count)
        return home;
    struct range node = domains_of_node(domains, home);
    BASE_ASSERT(node.count > 0);
    struct partition partition = begin_partition(threads, node.cpus, node.count);
    for (unsigned domain = home;; domain = node.first + (domain - node.first + 1) % node.count) {
        next_group(&partition, domains->items[domain].cpu_count);
        if (thread < partition.end)
            return domain;
    }
}

unsigned topo_assign_domain(const struct topo_domains *domains, unsigned home, unsigned team_size,
                            unsigned thread)
{
    if (domains->node_count == 1)
        return domain_in_node(domains, home, team_size, thread);
    unsigned cpus = 0;
    for (unsigned i = 0; i < domains->count; i++)
        cpus += domains->items[i].cpu_count;
    struct partition partition = begin_partition(team_size, cpus, domains->node_count);
    for (;;) {
        BASE_ASSERT(home < domains->count);
        struct range node = domains_of_node(domains, home);
        next_group(&partition, node.cpus);
        if (thread < partition.end)
            return domain_in_node(domains, home, partition.end - partition.first, thread - partition.first);
        home = (node.first + node.count) % domains->count;
    }
}
