#include "runtime/policy/hetprobe.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"

/* A thread's fair share of a loop holds at least so many grains. */
#define LEAST_GRAINS 16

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
    return (uint64_t)policy_cost_of_probe(&machine->prices, policy_spans_nodes(machine));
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
    uint64_t wait_ns = sample->faults ? sample->fault_ns / sample->faults : 0;
    return policy_cost_of_faults(&machine->prices, 1, (double)wait_ns);
}

enum policy_criterion policy_node_criterion(const struct policy_machine *machine,
                                            const struct policy_sample *total)
{
    if (total->instructions == 0)
        return POLICY_BY_SPEED;
    double misses = policy_miss_rate(total->misses, total->instructions);
    return misses > machine->miss_threshold ? POLICY_BY_CACHE : POLICY_BY_THROUGHPUT;
}

/* The team's nodes as the cost model sees them, with a CPU for each thread. It is too large for a thread's
 * stack; release it with free(). */
static struct policy_job *describe_job(const struct policy_machine *machine, const double *speeds)
{
    struct policy_job *job = base_alloc(1, sizeof *job);
    job->prices = machine->prices;
    job->home = policy_home_node(machine);
    for (unsigned d = 0; d < machine->domain_count; d++) {
        const struct policy_domain *domain = &machine->domains[d];
        policy_node_add(&job->nodes[domain->node],
                        (struct policy_node){domain->threads, domain->cache_kib, speeds ? speeds[d] : 1});
        job->team_size += domain->threads;
        job->node_count = domain->node + 1;
    }
    return job;
}

bool policy_caches_differ(const struct policy_machine *machine)
{
    struct policy_job *job = describe_job(machine, NULL);
    bool differ = policy_cost_caches_differ(job);
    free(job);
    return differ;
}

unsigned policy_best_node(const struct policy_machine *machine, const double *speeds,
                          enum policy_criterion criterion)
{
    struct policy_job *job = describe_job(machine, speeds);
    job->misses_often = criterion == POLICY_BY_CACHE;
    struct job_nodes best = policy_cost_best_nodes(job, 1);
    free(job);
    return job_nodes_first(&best);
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
