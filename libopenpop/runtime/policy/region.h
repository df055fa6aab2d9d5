/* The process's one table of what is known about the program's regions. The key of a parallel region is its
 * outlined function, and that of a worksharing loop is its call site. Any thread; no function takes a lock.
 *
 * Records are never freed. Every node may read them, so their members must seldom change. */
#ifndef OPENPOP_POLICY_REGION_H
#define OPENPOP_POLICY_REGION_H

#include <stdatomic.h>

#include "runtime/policy/cache.h"
#include "runtime/sync/lock.h"

/* The part of a history that changes. `lock` guards it, and is never held across the program's code. */
struct policy_history_state {
    struct sync_lock lock;
    struct policy_sample *samples; /* room for one a domain */
    struct policy_cache cache;     /* last, because its arrays follow it */
};

/* What HetProbe knows of a loop on one team. It is never written again, so every node keeps a copy. */
struct policy_history {
    struct policy_history *next; /* of the same loop */
    struct policy_machine machine;
    struct policy_history_state *state;
    struct policy_remembered_loop *remembered; /* its entry for the file of OPENPOP_REMEMBER, or NULL */
    bool counts_events;                        /* its probes use the hardware counters */
};

struct policy_region {
    struct policy_region *next; /* in its bucket */
    const void *address;
    bool has_run;                               /* under dyn-var; see policy_team_fit */
    _Atomic unsigned scope;                     /* its placement scope; see policy/scopes.h */
    uint64_t slump;                             /* the latest in which it lost time; see policy/placement.h */
    _Atomic(struct policy_history *) histories; /* of a HetProbe loop; see policy/history.h */
    _Atomic(void *) stats;                      /* belongs to the statistics */
};

/* Makes the record on first use. */
struct policy_region *policy_region_of(const void *address);

/* Walks the table in no particular order, starting from NULL. Returns NULL at the end. */
struct policy_region *policy_region_next(const struct policy_region *previous);

#endif
