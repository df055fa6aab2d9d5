#include "runtime/topo/assign.h"

#include "common/base/compiler.h"
#include "common/base/message.h"

/* How many places after its parent's a thread sits when they fill the partition in turn. Each place gets an
 * equal run of threads, and those left over go round once more. */
static unsigned steps_from_parent(unsigned places, unsigned team_size, unsigned thread)
{
    unsigned run = team_size / places;
    return thread < run * places ? thread / run : thread - run * places;
}

/* Cuts the partition into one part for each thread, the larger parts first. Thread 0 has its parent's. */
static struct topo_position spread_seat(struct topo_position parent, unsigned team_size, unsigned thread)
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
        return spread_seat(parent, team_size, thread);
    unsigned offset = parent.place - parent.partition_first + steps_from_parent(places, team_size, thread);
    unsigned place = parent.partition_first + offset % places;
    if (policy == SETTINGS_BIND_SPREAD)
        return (struct topo_position){place, place, 1};
    return (struct topo_position){place, parent.partition_first, places};
}

/* Hands out a run of thread numbers to one group of CPUs after another. */
struct dealer {
    uint64_t threads;
    uint64_t cpus;
    unsigned groups_left;
    bool one_each;
    uint64_t cpus_passed;
    unsigned first; /* of the run that was dealt last */
    unsigned end;
};

static struct dealer start_dealing(unsigned threads, unsigned cpus, unsigned groups)
{
    return (struct dealer){
        .threads = threads, .cpus = cpus, .groups_left = groups, .one_each = threads >= groups};
}

static void deal(struct dealer *dealer, unsigned cpus)
{
    BASE_ASSERT(dealer->cpus > 0);
    dealer->cpus_passed += cpus;
    dealer->groups_left--;
    dealer->first = dealer->end;
    uint64_t end = (dealer->threads * dealer->cpus_passed + dealer->cpus - 1) / dealer->cpus;
    if (dealer->one_each) {
        end = BASE_MAX(end, dealer->first + 1);
        end = BASE_MIN(end, dealer->threads - dealer->groups_left);
    }
    dealer->end = end;
}

/* Consecutive domains, and their CPUs. */
struct stretch {
    unsigned first;
    unsigned count;
    unsigned cpus;
};

static struct stretch node_around(const struct topo_domains *domains, unsigned domain)
{
    unsigned node = domains->items[domain].node;
    struct stretch stretch = {.first = domain};
    while (stretch.first > 0 && domains->items[stretch.first - 1].node == node)
        stretch.first--;
    for (unsigned i = stretch.first; i < domains->count && domains->items[i].node == node; i++) {
        stretch.count++;
        stretch.cpus += domains->items[i].cpu_count;
    }
    return stretch;
}

static unsigned domain_in_node(const struct topo_domains *domains, unsigned home, unsigned threads,
                               unsigned thread)
{
    if (threads <= domains->items[home].cpu_count)
        return home;
    struct stretch node = node_around(domains, home);
    BASE_ASSERT(node.count > 0);
    struct dealer dealer = start_dealing(threads, node.cpus, node.count);
    for (unsigned domain = home;; domain = node.first + (domain - node.first + 1) % node.count) {
        deal(&dealer, domains->items[domain].cpu_count);
        if (thread < dealer.end)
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
    struct dealer dealer = start_dealing(team_size, cpus, domains->node_count);
    for (;;) {
        BASE_ASSERT(home < domains->count);
        struct stretch node = node_around(domains, home);
        deal(&dealer, node.cpus);
        if (thread < dealer.end)
            return domain_in_node(domains, home, dealer.end - dealer.first, thread - dealer.first);
        home = (node.first + node.count) % domains->count;
    }
}
