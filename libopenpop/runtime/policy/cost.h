/* The cost model. It prices what crosses the network, says whether several nodes beat one, and chooses the
 * nodes to keep if they do not. The governor's windows, HetProbe's probes and remote task stealing all take
 * their verdicts from here. Pure; any thread. */
#ifndef OPENPOP_POLICY_COST_H
#define OPENPOP_POLICY_COST_H

#include "common/job/job.h"

struct policy_prices {
    double fetch_ns;      /* of one page, with both nodes idle; 0 on one machine */
    double break_even_ns; /* the fault period at which nodes begin to gain, or 0 if none is known */
    bool is_given;        /* that is OPENPOP_FAULT_PERIOD, which overrules measurements; else a calibration */
};

struct policy_node {
    unsigned cpus;      /* that the team may use; 0 leaves the node out */
    unsigned cache_kib; /* for each CPU; 0 if unknown */
    double speed;       /* of one CPU. For policy_cost_estimate, the fastest has 1. */
};

/* A team and the nodes that it may use. */
struct policy_job {
    struct policy_prices prices;
    unsigned team_size;
    unsigned home;     /* the node that runs the serial code */
    bool misses_often; /* by the hardware counters; a single node is then chosen for its cache */
    double elapsed_ns; /* how long the program has run */
    unsigned node_count;
    struct policy_node nodes[JOB_MAX_NODES];
};

/* Adds the CPUs of a domain to their node. */
void policy_node_add(struct policy_node *node, struct policy_node domain);
struct job_nodes policy_job_nodes(const struct policy_job *job);
/* Of all nodes if `nodes` is NULL. */
unsigned policy_job_cpus(const struct policy_job *job, const struct job_nodes *nodes);

/* Prices. */

/* The computing time that repays so many faults, for which threads waited `waited_ns` in all. The price of
 * one fault is the break-even fault period. */
double policy_cost_of_faults(const struct policy_prices *prices, double faults, double waited_ns);
/* Of spreading the team from its home over all nodes, and of bringing it back. */
double policy_cost_of_spreading(const struct policy_job *job);
/* Roughly what it costs a team to measure one execution of a loop. */
double policy_cost_of_probe(const struct policy_prices *prices, bool spans_nodes);

/* Verdicts. */

/* Whether `work_ns` of computing is too little for these faults, so that one node would be faster. */
bool policy_cost_thrashes(const struct policy_prices *prices, double work_ns, double faults,
                          double waited_ns);

struct policy_estimate {
    double alone_ns; /* what the best single node would have taken */
    double work_ns;  /* in the program's own code, on the fastest CPU */
    double faults, new_pages;
    double settling_ns; /* the loss that the first transfer of those pages explains */
    double gain_ns;     /* without that loss: over the best node, or if on one node, over the origin */
    double fetching_ns; /* the loss to pages in transit */
};

/* Judges a window of `wall_ns` in which the team used `nodes`. `activity` has an entry for every node. */
struct policy_estimate policy_cost_estimate(const struct policy_job *job, const struct job_nodes *nodes,
                                            double wall_ns, const struct job_activity *activity);

/* The choice of nodes. */

/* Cache misses for each thousand instructions, the unit of OPENPOP_MISS_THRESHOLD. */
static inline double policy_miss_rate(uint64_t misses, uint64_t instructions)
{
    return 1000 * (double)misses / (double)instructions;
}

/* Caches matter only if all are known and they differ. */
bool policy_cost_caches_differ(const struct policy_job *job);
/* The best `count` nodes for a team that cannot use them all. */
struct job_nodes policy_cost_best_nodes(const struct policy_job *job, unsigned count);

#endif
