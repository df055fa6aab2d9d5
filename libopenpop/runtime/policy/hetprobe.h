/* HetProbe's arithmetic for one set of measurements: how much to probe, what the samples tell the cost model,
 * and each thread's share of the loop. policy/cache.h combines these over time. Pure; any thread. */
#ifndef OPENPOP_POLICY_HETPROBE_H
#define OPENPOP_POLICY_HETPROBE_H

#include "runtime/policy/cost.h"

#define POLICY_ALL_NODES (-1)

/* The weight of a thread in the fastest domain. */
#define POLICY_FULL_WEIGHT 65536

struct policy_domain {
    unsigned node;
    unsigned threads;   /* of the team; may be 0 */
    uint32_t cache_kib; /* for each CPU; 0 if unknown */
};

/* Where a team runs, and the user's settings. */
struct policy_machine {
    unsigned domain_count;
    const struct policy_domain *domains; /* node by node; the first with threads is the team's home */
    const double *speeds;                /* one a domain, in place of measured ones; or NULL */
    double probe_share;                  /* of a loop, above 0 and at most 1 */
    unsigned probe_count;                /* the most probes before a plan; at least 1 */
    double miss_threshold;               /* cache misses for each thousand instructions */
    struct policy_prices prices;
    bool spread; /* never fall back to one node */
};

/* What some threads measured, summed. Functions take an array of them, one a domain. */
struct policy_sample {
    uint64_t iterations;
    uint64_t busy_ns; /* in the loop's body, faults included */
    uint64_t faults;
    uint64_t fault_ns;
    uint64_t instructions; /* 0 without hardware counters */
    uint64_t misses;
    uint64_t setup_ns; /* waiting for the pages of the measurement itself, before the loop */
};

enum policy_criterion {
    POLICY_BY_SPEED,      /* there are no counters, so the node with the most throughput */
    POLICY_BY_THROUGHPUT, /* the same node, because cache misses are rare */
    POLICY_BY_CACHE,      /* misses are frequent, so the node with the most cache for each CPU */
};

void policy_sample_add(struct policy_sample *sum, const struct policy_sample *sample);
struct policy_sample policy_sample_total(const struct policy_machine *machine,
                                         const struct policy_sample *samples);

/* The time spent computing: waiting for a page says nothing about a core. */
uint64_t policy_sample_work_ns(const struct policy_sample *sample);

unsigned policy_home_node(const struct policy_machine *machine);
bool policy_spans_nodes(const struct policy_machine *machine);

/* Roughly what it costs a team to measure one execution of a loop. */
uint64_t policy_overhead_ns(const struct policy_machine *machine);

/* The iterations of each thread's probe: thread t runs them from t * size. 0 if the loop is too small. */
uint64_t policy_probe_size(uint64_t count, unsigned threads, double share);

/* The least that a thread should take from a pool at a time, if one iteration takes it `iteration_ns`. */
uint64_t policy_pool_grain(uint64_t count, unsigned threads, double iteration_ns, uint64_t overhead_ns);

/* Chunks are so small that a core this many times slower than the others still ends with them. */
#define POLICY_POOL_FINENESS 4

/* What to take when `left` iterations are in the pool. */
static inline uint64_t policy_pool_chunk(uint64_t left, unsigned threads, uint64_t grain)
{
    uint64_t size = left / (POLICY_POOL_FINENESS * (uint64_t)threads);
    return size > grain ? size : grain;
}

/* The computing time between two faults; INFINITY without faults. */
double policy_fault_period_ns(const struct policy_sample *sample);

/* The fault period below which one node is faster than several. */
double policy_break_even_ns(const struct policy_machine *machine, const struct policy_sample *sample);

enum policy_criterion policy_node_criterion(const struct policy_machine *machine,
                                            const struct policy_sample *total);

/* As policy_cost_caches_differ, for the nodes that the team uses. */
bool policy_caches_differ(const struct policy_machine *machine);

/* The node for a loop that cannot use several. `speeds` has a core's speed in each domain, in any unit. */
unsigned policy_best_node(const struct policy_machine *machine, const double *speeds,
                          enum policy_criterion criterion);

/* Fills in the weight of a thread in each domain: its speed on `node` (or POLICY_ALL_NODES), 0 elsewhere. */
void policy_weigh(const struct policy_machine *machine, const double *speeds, int node, uint32_t *weights);

/* A thread's weight, the sums of the weights before it and of all, and its rank among the `takers`, the
 * threads that have any weight. */
struct policy_share {
    uint64_t before;
    uint64_t weight;
    uint64_t total;
    unsigned rank;
    unsigned takers;
};

/* Of the thread with number `rank` within `domain`. Parts run domain by domain. */
struct policy_share policy_share_of(const struct policy_machine *machine, const uint32_t *weights,
                                    unsigned domain, unsigned rank);

#endif
