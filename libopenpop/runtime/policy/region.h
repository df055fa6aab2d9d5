/* The process's one table of what is known about the program's regions. The key of a parallel region is its
 * outlined function, and that of a worksharing loop is its call site. Any thread; no function takes a lock.
 *
 * Records are never freed. Every node may read them, so their members must seldom change. */
#ifndef OPENPOP_POLICY_REGION_H
#define OPENPOP_POLICY_REGION_H

#include <stdatomic.h>
#include <stdbool.h>

struct policy_region {
    struct policy_region *next; /* in its bucket */
    const void *address;
    bool has_run;                               /* under dyn-var; see policy_team_fit */
    _Atomic unsigned scope;                     /* its placement scope; see policy/scopes.h */
    _Atomic(struct policy_history *) histories; /* of a HetProbe loop; see policy/history.h */
    _Atomic(void *) stats;                      /* belongs to the statistics */
};

/* Makes the record on first use. */
struct policy_region *policy_region_of(const void *address);

/* Walks the table in no particular order, starting from NULL. Returns NULL at the end. */
struct policy_region *policy_region_next(const struct policy_region *previous);

#endif
