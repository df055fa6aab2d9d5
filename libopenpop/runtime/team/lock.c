#include "runtime/team/lock.h"

#include "runtime/team/layout.h"

/* A group's cohorts serve the first locks that it takes, permanently. In a team on several nodes the first
 * group's serve the whole site, because waiting for the lock itself costs messages. A team whose nodes have
 * changed uses none until its next barrier, because touching a cohort would undo a forced migration. */
static struct sync_cohort *cohort_for(const struct team_thread *self, struct sync_lock *lock)
{
    if (!self || self->size == 1 || self->layout->group_count == 1)
        return NULL;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    bool by_site = self->layout->site_count > 1;
    if ((by_site ? site->size : self->group_size) == 1)
        return NULL;
    struct team_group *group = by_site ? self->layout->groups[site->first_group].shared : self->group;
    if (self->held_count == TEAM_COHORTS_HELD || policy_team_must_move(&self->team->policy))
        return NULL;
    for (unsigned i = 0; i < TEAM_COHORTS; i++) {
        struct team_cohort *cohort = &group->cohorts[i];
        struct sync_lock *served = atomic_load_explicit(&cohort->lock, memory_order_relaxed);
        if ((!served && atomic_compare_exchange_strong(&cohort->lock, &served, lock)) || served == lock)
            return &cohort->queue;
    }
    return NULL;
}

void team_lock_acquire(struct team_thread *self, struct sync_lock *lock)
{
    if (BASE_UNLIKELY(job_current) && self && self->size > 1 && self->layout->site_count > 1)
        job_current->phases.lock(lock);
    struct sync_cohort *cohort = cohort_for(self, lock);
    if (!cohort) {
        sync_lock_acquire(lock);
        return;
    }
    sync_cohort_acquire(cohort, lock);
    self->held[self->held_count].lock = lock;
    self->held[self->held_count++].cohort = cohort;
}

/* Critical sections end in the reverse order of their beginning. */
void team_lock_release(struct team_thread *self, struct sync_lock *lock)
{
    if (self && self->held_count > 0 && self->held[self->held_count - 1].lock == lock)
        sync_cohort_release(self->held[--self->held_count].cohort, lock);
    else
        sync_lock_release(lock);
}
