#include "runtime/policy/hetprobe.h"

#include <math.h>

#include "common/base/compiler.h"
#include "runtime/loop/chunks.h"
#include "runtime/loop/weighted.h"

/* The break-even in bare page fetches. The research system had 100 us for a fetch of 30 us. */
#define BREAK_EVEN_FETCHES 3
/* The same in measured waits, which read-ahead and contention lengthen. At 2, one of two equal nodes that
 * takes all the faults needs as long for its half as the other would for the whole. */
#define BREAK_EVEN_WAITS 2

/* Serial code runs at home and takes the data back, so another node must be clearly better. */
#define HOME_ADVANTAGE 1.25

/* In a thread's fair share of a loop. */
#define LEAST_GRAINS 16

#define LOCAL_OVERHEAD_NS 2000
#define OVERHEAD_FETCHES 16

void policy_sample_add(struct policy_sample *sum, const struct policy_sample *sample)
{
    sum->iterations += sample->iterations;
    sum->busy_ns += sample->busy_ns;
    sum->faults += sample->faults;
    sum->fault_ns += sample->fault_ns;
    sum->instructions += sample->instructions;
    sum->misses += sample->misses;
    sum->setup_ns += sample->setup_ns;
}

struct policy_sample policy_sample_total(const struct policy_machine *machine,
                                         const struct policy_sample *samples)
{
    struct policy_sample total = {0};
    for (unsigned d = 0; d < machine->domain_count; d++)
        policy_sample_add(&total, &samples[d]);
    return total;
}

uint64_t policy_sample_work_ns(const struct policy_sample *sample)
{
    return sample->busy_ns > sample->fault_ns ? sample->busy_ns - sample->fault_ns : 1;
}

unsigned policy_home_node(const struct policy_machine *machine)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads > 0)
            return machine->domains[d].node;
    return 0;
}

bool policy_spans_nodes(const struct policy_machine *machine)
{
    unsigned home = policy_home_node(machine);
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads > 0 && machine->domains[d].node != home)
            return true;
    return false;
}

uint64_t policy_overhead_ns(const struct policy_machine *machine)
{
    return LOCAL_OVERHEAD_NS + (policy_spans_nodes(machine) ? OVERHEAD_FETCHES * machine->fault_cost_ns : 0);
}

uint64_t policy_probe_size(uint64_t count, unsigned threads, double share)
{
    uint64_t most = count / threads;
    if (most < 2)
        return 0;
    double size = (double)count * share / threads + 0.5;
    return size >= (double)most ? most : BASE_MAX((uint64_t)size, 1);
}

uint64_t policy_pool_grain(uint64_t count, unsigned threads, double iteration_ns, uint64_t overhead_ns)
{
    /* The iterations that were timed may have been the cheap ones. */
    uint64_t most = count / threads / LEAST_GRAINS;
    double grain = (double)overhead_ns / iteration_ns;
    return BASE_MAX(grain < (double)most ? (uint64_t)grain : most, 1);
}

double policy_fault_period_ns(const struct policy_sample *sample)
{
    return sample->faults ? (double)policy_sample_work_ns(sample) / (double)sample->faults : INFINITY;
}

double policy_break_even_ns(const struct policy_machine *machine, const struct policy_sample *sample)
{
    if (machine->break_even_ns)
        return (double)machine->break_even_ns;
    uint64_t wait_ns = sample->faults ? sample->fault_ns / sample->faults : 0;
    uint64_t least_ns = machine->swept_break_even_ns ? machine->swept_break_even_ns
                                                     : BREAK_EVEN_FETCHES * machine->fault_cost_ns;
    return (double)BASE_MAX(least_ns, BREAK_EVEN_WAITS * wait_ns);
}

enum policy_criterion policy_node_criterion(const struct policy_machine *machine,
                                            const struct policy_sample *total)
{
    if (total->instructions == 0)
        return POLICY_BY_SPEED;
    double misses = 1000 * (double)total->misses / (double)total->instructions;
    return misses > machine->miss_threshold ? POLICY_BY_CACHE : POLICY_BY_THROUGHPUT;
}

static double node_merit(const struct policy_machine *machine, const double *speeds, unsigned node,
                         bool by_cache)
{
    double throughput = 0;
    double cache_kib = 0;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        const struct policy_domain *domain = &machine->domains[d];
        if (domain->node != node || domain->threads == 0)
            continue;
        throughput += domain->threads * speeds[d];
        cache_kib = BASE_MAX(cache_kib, domain->cache_kib);
    }
    return by_cache ? cache_kib : throughput;
}

bool policy_caches_differ(const struct policy_machine *machine)
{
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        if (machine->domains[d].threads == 0)
            continue;
        least = BASE_MIN(least, machine->domains[d].cache_kib);
        most = BASE_MAX(most, machine->domains[d].cache_kib);
    }
    return least > 0 && least < most;
}

unsigned policy_best_node(const struct policy_machine *machine, const double *speeds,
                          enum policy_criterion criterion)
{
    bool by_cache = criterion == POLICY_BY_CACHE && policy_caches_differ(machine);
    unsigned best = policy_home_node(machine);
    double to_beat = HOME_ADVANTAGE * node_merit(machine, speeds, best, by_cache);
    unsigned last = machine->domains[machine->domain_count - 1].node;
    for (unsigned node = best + 1; node <= last; node++) {
        double merit = node_merit(machine, speeds, node, by_cache);
        if (merit > to_beat) {
            to_beat = merit;
            best = node;
        }
    }
    return best;
}

static bool takes_part(const struct policy_domain *domain, int node)
{
    return domain->threads > 0 && (node == POLICY_ALL_NODES || domain->node == (unsigned)node);
}

void policy_weigh(const struct policy_machine *machine, const double *speeds, int node, uint32_t *weights)
{
    double fastest = 0;
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (takes_part(&machine->domains[d], node))
            fastest = BASE_MAX(fastest, speeds[d]);
    for (unsigned d = 0; d < machine->domain_count; d++) {
        weights[d] = 0;
        if (takes_part(&machine->domains[d], node))
            weights[d] = (uint32_t)BASE_MAX(speeds[d] / fastest * POLICY_FULL_WEIGHT + 0.5, 1);
    }
}

struct policy_share policy_share_of(const struct policy_machine *machine, const uint32_t *weights,
                                    unsigned domain, unsigned rank)
{
    struct policy_share share = {.weight = weights[domain]};
    for (unsigned d = 0; d < machine->domain_count; d++) {
        if (d == domain) {
            share.before = share.total + rank * share.weight;
            share.rank = share.takers + rank;
        }
        share.total += (uint64_t)machine->domains[d].threads * weights[d];
        share.takers += weights[d] ? machine->domains[d].threads : 0;
    }
    return share;
}

struct loop_range policy_share_part(const struct policy_share *share, struct loop_range whole)
{
    if (share->weight == 0)
        return (struct loop_range){whole.begin, whole.begin};
    if (share->total != (uint64_t)share->takers * POLICY_FULL_WEIGHT)
        return loop_weighted_part(whole, share->before, share->weight, share->total);
    struct loop_range block = loop_static_block(loop_range_size(whole), share->takers, share->rank);
    return (struct loop_range){whole.begin + block.begin, whole.begin + block.end};
}
