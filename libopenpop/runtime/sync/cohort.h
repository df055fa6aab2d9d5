/* A domain's queue in front of a lock. The holder hands the lock to a waiter of its own cohort, so the lock
 * and the data under it stay in one cache; after SYNC_COHORT_PASSES it must let others in. Threads may also
 * take the lock directly. Any thread. */
#ifndef OPENPOP_SYNC_COHORT_H
#define OPENPOP_SYNC_COHORT_H

#include "runtime/sync/lock.h"

#define SYNC_COHORT_PASSES 64

/* Starts zeroed, and serves one lock. */
struct sync_cohort {
    struct sync_lock gate;
    _Atomic uint32_t waiting; /* at the gate */
    uint32_t passes;          /* under the gate; not 0 while the cohort keeps the lock */
};

void sync_cohort_acquire(struct sync_cohort *cohort, struct sync_lock *lock);
void sync_cohort_release(struct sync_cohort *cohort, struct sync_lock *lock);

#endif
