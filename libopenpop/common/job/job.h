/* All that the runtime knows of a job that spans nodes. The node library implements it.
 * Threads start on node 0, the origin. Any thread may make any of these calls. */
#ifndef OPENPOP_JOB_JOB_H
#define OPENPOP_JOB_JOB_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/job/memory.h"
#include "common/job/messages.h"
#include "common/job/metrics.h"
#include "common/job/migration.h"
#include "common/job/nodes.h"
#include "common/job/phases.h"

#define JOB_MAX_DOMAINS 1024
#define JOB_MAX_CPUS 1024
/* Also, shards times nodes is JOB_MAX_NODES at most, so no job needs more connections than the largest. */
#define JOB_MAX_SHARDS 16

struct job_domain {
    uint32_t node;
    uint32_t cpu_count;
    int32_t numa_node;                /* on its own machine; -1 if unknown or several */
    uint32_t cache_kib;               /* last-level cache for each CPU; 0 if unknown */
    uint64_t cpus[JOB_MAX_CPUS / 64]; /* that machine's CPU numbers */
};

struct job {
    uint32_t node_count;
    uint32_t domain_count;
    const struct job_domain *domains; /* node by node, the origin's first */
    bool crowded;                     /* some nodes share a CPU, so spinning only delays them */
    bool rdma;                        /* messages travel over RDMA, and not TCP */
    size_t page_size;
    uint64_t fault_cost_ns; /* of fetching one page, measured as the job starts */

    struct job_memory memory;
    struct job_messages messages;
    struct job_phases phases;
    struct job_migration migration;
    struct job_metrics metrics;
    const struct trace_recorder *recorder; /* for trace/event.h */
    /* Only under `openpop predict`. See model_enter_region; the result is valid on the caller's node. */
    struct model_region *(*enter_region)(uint64_t code);
};

/* NULL on one machine. Set before any other thread runs. */
extern const struct job *job_current;

/* Sets job_current from the node library, if that is loaded. Call at start-up and in a fork's child. */
void job_find(void);

/* Puts a calibrated cost in place of the estimate. In a job, before any other thread runs. */
void job_set_fault_cost(uint64_t ns);

/* The node library's one export. NULL outside a job, as in the child of a fork. */
const struct job *openpop_cluster_job(void) __attribute__((visibility("default")));

#endif
