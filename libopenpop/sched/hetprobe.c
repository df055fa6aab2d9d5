#include "sched/hetprobe.h"

#include <math.h>

#include "base/compiler.h"
#include "sched/chunks.h"
#include "sched/weighted.h"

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

void sched_sample_add(struct sched_sample *sum, const struct sched_sample *sample)
{
    sum->iterations += sample->iterations;
    sum->busy_ns += sample->busy_ns;
    sum->faults += sample->faults;
    sum->fault_ns += sample->fault_ns;
    sum->instructions += sample->instructions;
    sum->misses += sample->misses;
    sum->setup_ns += sample->setup_ns;
}

struct sched_sample sched_sample_total(const struct sched_machine *machine,
                                       const struct sched_sample *samples)
{
    struct sched_sample total = {0};
    for (unsigned d = 0; d < machine->domain_count; d++)
        sched_sample_add(&total, &samples[d]);
    return total;
}

uint64_t sched_sample_work_ns(const struct sched_sample *sample)
{
    return sample->busy_ns > sample->fault_ns ? sample->busy_ns - sample->fault_ns : 1;
}

unsigned sched_home_node(const struct sched_machine *machine)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads > 0)
            return machine->domains[d].node;
    return 0;
}

bool sched_spans_nodes(const struct sched_machine *machine)
{
    unsigned home = sched_home_node(machine);
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads > 0 && machine->domains[d].node != home)
            return true;
    return false;
}

uint64_t sched_overhead_ns(const struct sched_machine *machine)
{
    return LOCAL_OVERHEAD_NS + (sched_spans_nodes(machine) ? OVERHEAD_FETCHES * machine->fault_cost_ns : 0);
}

uint64_t sched_probe_size(uint64_t count, unsigned threads, double share)
{
    uint64_t most = count / threads;
    if (most < 2)
        return 0;
    double size = (double)count * share / threads + 0.5;
    return size >= (double)most ? most : BASE_MAX((uint64_t)size, 1);
}

uint64_t sched_pool_grain(uint64_t count, unsigned threads, double iteration_ns, uint64_t overhead_ns)
{
    /* The iterations that were timed may have been the cheap ones. */
    uint64_t most = count / threads / LEAST_GRAINS;
    double grain = (double)overhead_ns / iteration_ns;
    return BASE_MAX(grain < (double)most ? (uint64_t)grain : most, 1);
}

double sched_fault_period_ns(const struct sched_sample *sample)
{
    return sample->faults ? (double)sched_sample_work_ns(sample) / (double)sample->faults : INFINITY;
}

double sched_break_even_ns(const struct sched_machine *machine, const struct sched_sample *sample)
{
    if (machine->break_even_ns)
        return (double)machine->break_even_ns;
    uint64_t wait_ns = sample->faults ? sample->fault_ns / sample->faults : 0;
    uint64_t least_ns = machine->swept_break_even_ns ? machine->swept_break_even_ns
                                                     : BREAK_EVEN_FETCHES * machine->fault_cost_ns;
    return (double)BASE_MAX(least_ns, BREAK_EVEN_WAITS * wait_ns);
}

enum sched_criterion sched_node_criterion(const struct sched_machine *machine,
                                          const struct sched_sample *total)
{
    if (total->instructions == 0)
        return SCHED_BY_SPEED;
    double misses = 1000 * (double)total->misses / (double)total->instructions;
    return misses > machine->miss_threshold ? SCHED_BY_CACHE : SCHED_BY_THROUGHPUT;
}

static double node_merit(const struct sched_machine *machine, const double *speeds, unsigned node,
                         bool by_cache)
{
    double throughput = 0;
    double cache_kib = 0;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        const struct sched_domain *domain = &machine->domains[d];
        if (domain->node != node || domain->threads == 0)
            continue;
        throughput += domain->threads * speeds[d];
        cache_kib = BASE_MAX(cache_kib, domain->cache_kib);
    }
    return by_cache ? cache_kib : throughput;
}

bool sched_caches_differ(const struct sched_machine *machine)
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

unsigned sched_best_node(const struct sched_machine *machine, const double *speeds,
                         enum sched_criterion criterion)
{
    bool by_cache = criterion == SCHED_BY_CACHE && sched_caches_differ(machine);
    unsigned best = sched_home_node(machine);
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

static bool takes_part(const struct sched_domain *domain, int node)
{
    return domain->threads > 0 && (node == SCHED_ALL_NODES || domain->node == (unsigned)node);
}

void sched_weigh(const struct sched_machine *machine, const double *speeds, int node, uint32_t *weights)
{
    double fastest = 0;
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (takes_part(&machine->domains[d], node))
            fastest = BASE_MAX(fastest, speeds[d]);
    for (unsigned d = 0; d < machine->domain_count; d++) {
        weights[d] = 0;
        if (takes_part(&machine->domains[d], node))
            weights[d] = (uint32_t)BASE_MAX(speeds[d] / fastest * SCHED_FULL_WEIGHT + 0.5, 1);
    }
}

struct sched_share sched_share_of(const struct sched_machine *machine, const uint32_t *weights,
                                  unsigned domain, unsigned rank)
{
    struct sched_share share = {.weight = weights[domain]};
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

struct sched_range sched_share_part(const struct sched_share *share, struct sched_range whole)
{
    if (share->weight == 0)
        return (struct sched_range){whole.begin, whole.begin};
    if (share->total != (uint64_t)share->takers * SCHED_FULL_WEIGHT)
        return sched_weighted_part(whole, share->before, share->weight, share->total);
    struct sched_range block = sched_static_block(sched_range_size(whole), share->takers, share->rank);
    return (struct sched_range){whole.begin + block.begin, whole.begin + block.end};
}
