#include "runtime/team/trial.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "runtime/team/balance.h"
#include "runtime/team/dynamic.h"
#include "runtime/team/nudge.h"
#include "runtime/team/remember.h"
#include "runtime/team/signal.h"

static struct policy_trial trial;
static uint64_t met_ns;
static bool is_cut;     /* the running region has fewer threads than another way may want */
static bool is_waiting; /* so the way that is due begins with the next region */

static _Atomic enum policy_way way_in_force;
static _Atomic bool given_up;

static struct sync_lock outcome_lock;
static struct policy_trial outcome;

bool team_trial_applies(const struct team *team)
{
    return !job_current && team_balance_applies(team) &&
           team_balance_known()->team.size > team_balance_known()->cpu_count && gettid() == getpid();
}

enum policy_way team_trial_way(void)
{
    return atomic_load_explicit(&way_in_force, memory_order_relaxed);
}

unsigned team_trial_fit(unsigned size)
{
    enum policy_way way = team_trial_way();
    return way == POLICY_WAY_BY_SPEED ? size : BASE_MIN(size, team_balance_cpus_used(way));
}

bool team_trial_begin_region(struct team *team)
{
    is_cut = team_dynamic_has_cut();
    is_waiting = false;
    met_ns = base_clock_ns();
    return team->size > 1 && team->way != team_trial_way();
}

void team_trial_meet(struct team_thread *self, const void *site)
{
    if (is_waiting || atomic_load_explicit(&given_up, memory_order_relaxed))
        return;
    uint64_t now = base_clock_ns();
    unsigned trials = trial.trials;
    if (policy_trial_meet(
            &trial, (struct policy_meeting){site, now - BASE_MIN(met_ns, now), team_nudge_take_spins()})) {
        atomic_store_explicit(&way_in_force, trial.way, memory_order_relaxed);
        is_waiting = is_cut;
        self->flags |= is_cut ? 0 : TEAM_RESEAT;
    }
    met_ns = now;
    if (trial.trials != trials) {
        sync_lock_acquire(&outcome_lock);
        outcome = trial;
        sync_lock_release(&outcome_lock);
        if (policy_trial_regrets_sharing(&trial) && !team_icvs(self)->dynamic)
            team_remember_note_unshared();
    }
}

void team_trial_give_up(void)
{
    atomic_store_explicit(&given_up, true, memory_order_relaxed);
}

struct policy_trial team_trial_outcome(void)
{
    sync_lock_acquire(&outcome_lock);
    struct policy_trial copy = outcome;
    sync_lock_release(&outcome_lock);
    return copy;
}
