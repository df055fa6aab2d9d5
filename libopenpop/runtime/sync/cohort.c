#include "runtime/sync/cohort.h"

void sync_cohort_acquire(struct sync_cohort *cohort, struct sync_lock *lock)
{
    if (!sync_lock_try(&cohort->local)) {
        atomic_fetch_add_explicit(&cohort->waiting, 1, memory_order_relaxed);
        sync_lock_acquire_slowly(&cohort->local);
        atomic_fetch_sub_explicit(&cohort->waiting, 1, memory_order_relaxed);
    }
    if (cohort->passes == 0)
        sync_lock_acquire(lock);
}

void sync_cohort_release(struct sync_cohort *cohort, struct sync_lock *lock)
{
    /* A waiter leaves the count only once it has the local lock, so one that is counted here will take over.
     */
    if (cohort->passes < SYNC_COHORT_PASSES &&
        atomic_load_explicit(&cohort->waiting, memory_order_relaxed) > 0) {
        cohort->passes++;
    } else {
        cohort->passes = 0;
        sync_lock_release(lock);
    }
    sync_lock_release(&cohort->local);
}
