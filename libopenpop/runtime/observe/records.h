/* What the statistics and the trace keep about regions and their loops. Any thread. Each record hangs
 * from the region's own in policy/region.h. Records are only ever added, so readers need no lock to walk
 * them. */
#ifndef OPENPOP_OBSERVE_RECORDS_H
#define OPENPOP_OBSERVE_RECORDS_H

#include <pthread.h>

#include "common/job/job.h"
#include "runtime/events/events.h"
#include "runtime/policy/cache.h"
#include "runtime/team/team.h"

/* The first member of each record. */
struct observe_code {
    _Atomic(void *) next; /* of a loop: the one that its region met next */
    const void *address;
    /* Found when the record is made, as the module may be gone by the exit. */
    char *module; /* NULL if the address is in none */
    uintptr_t offset;
};

struct observe_region {
    struct observe_code code;
    _Atomic(void *) loops; /* the first struct observe_loop */
    /* These are written at every call, so they have a page of their own: other nodes read the members above.
     */
    struct observe_calls {
        _Atomic uint64_t count;
        _Atomic uint64_t ns;
        _Atomic uint64_t first_ns; /* when the first call began */
        _Atomic uint64_t team_size;
        struct job_atomic_nodes nodes; /* that have had threads */
        _Atomic bool spans;            /* it has had a team of several threads that may use any node */
    } * calls;
};

struct observe_work {
    _Atomic uint64_t iterations;
    _Atomic uint64_t executions;
};

/* HetProbe's latest decision about a loop. */
struct observe_verdict {
    pthread_mutex_t lock; /* of the members that are not atomic */
    bool known;
    bool given_speeds;
    bool spans_nodes;
    bool spread;
    _Atomic uint64_t probes;
    struct policy_cache cache; /* a copy, whose pointers are not to be followed */
    unsigned domain_count;
    double *speeds; /* the fastest has 1; 0 for a domain without threads */
};

struct observe_loop {
    struct observe_code code;
    struct observe_verdict *verdict;
    struct observe_work *work[]; /* for each node, on a page of its own */
};

static inline unsigned observe_node_count(void)
{
    return job_current ? job_current->node_count : 1;
}

/* Every region so far, in the order of their first calls. Release the array with free(). */
struct observe_region **observe_regions(size_t *count);

/* The most threads that one team has had on `node`. */
uint64_t observe_node_threads(unsigned node);

/* Adds the nodes and size of the primary thread's team to the record of the region at `function`, and returns
 * it. */
struct observe_region *observe_note_team(const struct team_thread *primary, const void *function);

/* The record of the HetProbe loop at `site`, within the region at `function`. */
struct observe_loop *observe_loop_of(const void *function, const void *site);

/* Stores the decision that an EVENTS_LOOP_DECIDED brings. */
void observe_note_decision(struct observe_loop *loop, const union events_detail *detail);

#endif
