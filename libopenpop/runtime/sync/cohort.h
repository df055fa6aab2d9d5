/* Lock cohorting: a domain's queue in front of a lock. The holder hands the lock to a waiter of its own
 * cohort, so the lock and the data under it stay in one cache. After SYNC_COHORT_PASSES hand-offs it must let
 * others in. Threads may also take the lock directly. Any thread. */
#ifndef OPENPOP_SYNC_COHORT_H
#define OPENPOP_SYNC_COHORT_H

#include "runtime/sync/lock.h"

#define SYNC_COHORT_PASSES 64

/* Starts zeroed, and serves one lock. */
struct sync_cohort {
    struct sync_lock local;
    _Atomic uint32_t waiting; /* for the local lock */
    uint32_t passes;          /* under the local lock; not 0 while the cohort keeps the global lock */
};

void sync_cohort_acquire(struct sync_cohort *cohort, struct sync_lock *lock);
void sync_cohort_release(struct sync_cohort *cohort, struct sync_lock *lock);

#endif
