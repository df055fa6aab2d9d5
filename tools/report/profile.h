/* All that the report knows of a run, from two passes over its trace. Its size does not grow with the
 * trace's. A process reads one profile, and keeps it to its end. */
#ifndef OPENPOP_TOOLS_REPORT_PROFILE_H
#define OPENPOP_TOOLS_REPORT_PROFILE_H

#include "tools/report/conflicts.h"
#include "tools/report/regions.h"
#include "tools/trace/reader.h"

#define PROFILE_INTERVALS 120
#define PROFILE_HOT_PAGES 512

struct profile {
    const struct trace_start *start;
    uint64_t ns;
    bool complete;
    struct trace_dropped dropped;
    unsigned domain_cpus[TRACE_MAX_DOMAINS];

    struct tally tally;
    struct tally nodes[TRACE_MAX_NODES];
    double serial_fault_ns;
    uint64_t interval_ns;
    uint64_t history[TRACE_MAX_NODES][PROFILE_INTERVALS]; /* faults */

    struct regions regions;
    struct place **places;
    size_t place_count;
    struct object **objects;
    size_t object_count;
    struct hot_page **pages;
    size_t page_count;
    struct conflict *conflicts;
    size_t conflict_count;
};

/* Shows progress if standard error is a terminal. False if the reader fails. */
bool report_profile_read(struct profile *profile, struct trace_reader *reader);

/* The run's length times the size of its largest team: the whole to which shares of time refer. */
double report_profile_thread_ns(const struct profile *profile);

static inline bool report_profile_is_job(const struct profile *profile)
{
    return profile->start->node_count > 1;
}

#endif
