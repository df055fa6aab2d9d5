/* Where the time of each parallel region went, and why it ran where it did. Times of threads are sums. */
#ifndef OPENPOP_TOOLS_REPORT_REGIONS_H
#define OPENPOP_TOOLS_REPORT_REGIONS_H

#include "common/job/nodes.h"
#include "tools/report/places.h"

struct spending {
    double work_ns;
    double fault_ns;
    double barrier_ns; /* with the fork and the join */
};

/* One domain's part in a region. */
struct part {
    unsigned domain;
    unsigned node;
    unsigned threads;
    struct spending spent;
};

struct region {
    uint64_t function;
    const struct place *place;
    uint64_t calls;
    double ns;
    struct job_nodes nodes;
    unsigned team_size;
    unsigned level;
    uint64_t faults;
    uint64_t trips;  /* of threads to the origin and back */
    double trip_ns;  /* also counted as work */
    double shares;   /* calls, over all threads */
    double barriers; /* likewise */
    struct spending spent;
    double imbalance;     /* how much longer than the average the busiest thread was busy */
    const char *decision; /* NULL if the trace ended before it */
    const char *reason;
    struct part *parts;
    size_t part_count;
};

struct single {
    uint64_t code, function;
    uint64_t count;
    struct job_nodes nodes;
};

struct decision {
    uint64_t subject, function, code;
    uint64_t time;
    char *decision;
    char *reason;
};

struct regions {
    struct region whole;   /* all outermost regions together */
    struct region *ranked; /* the longest first */
    size_t count;
    struct single *singles;
    size_t single_count;
    struct decision *decisions; /* all but the regions' own, in order of time */
    size_t decision_count;
    bool fell_back; /* placement or HetProbe gave up nodes */
    bool overflowed;
};

/* Takes any record, and ignores those that say nothing of regions. */
void report_regions_add(const union trace_record *record, unsigned node_count);

/* Call it once, after the last record. */
void report_regions_finish(struct regions *regions);

static inline double report_regions_total(struct spending spent)
{
    return spent.work_ns + spent.fault_ns + spent.barrier_ns;
}

#endif
