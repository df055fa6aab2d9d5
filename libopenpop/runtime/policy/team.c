#include "runtime/policy/team.h"

#include <unistd.h>

#include "common/base/caller.h"
#include "runtime/policy/region.h"
#include "runtime/policy/remember.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

/* In a job every node reads these, so each is written only when it changes. */
_Atomic unsigned policy_team_cut_size;
static _Atomic unsigned smallest_cut;
/* The first thread to fork an outermost team under dyn-var. Only its teams are cut. */
static _Atomic(const void *) owner;

static unsigned node_of(unsigned domain)
{
    return topo_domains()->items[domain].node;
}

static bool placement_is_automatic(void)
{
    return settings_get()->placement == SETTINGS_PLACEMENT_AUTO && settings_get()->migration;
}

static bool is_balanced(const struct policy_team *team)
{
    const struct policy_balancer *balancer = team->is_outermost ? policy_balancer_get() : NULL;
    return balancer && balancer->finding == POLICY_CPUS_UNEQUAL;
}

void policy_team_init(struct policy_team *team, const struct policy_team *parent, unsigned number,
                      unsigned level, bool spans)
{
    *team = (struct policy_team){
        .is_outermost = level == 1, .spans = spans, .is_governed = spans && placement_is_automatic()};
    if (job_current && !spans) {
        team->ancestor = parent->spans ? parent : parent->ancestor;
        team->ancestor_number = parent->spans ? number : parent->ancestor_number;
    }
    team->on_trial = !job_current && is_balanced(team) && gettid() == getpid() &&
                     policy_balancer_get()->team.size > policy_balancer_get()->cpu_count;
}

unsigned policy_team_plain_size(void)
{
    return policy_remember_team_size();
}

unsigned policy_team_default_size(void)
{
    const struct policy_balancer *balancer = policy_balancer_get();
    return balancer ? balancer->team.size : policy_team_plain_size();
}

unsigned policy_team_dynamic_limit(void)
{
    unsigned size = policy_team_default_size(), quota = topo_default_team_size();
    return quota < topo_cpu_count() ? quota : size;
}

bool policy_team_may_be_cut(void)
{
    return job_current ? placement_is_automatic() : settings_get()->balance;
}

unsigned policy_team_smallest_cut(void)
{
    return atomic_load(&smallest_cut);
}

static bool is_owner(const struct policy_fork *fork)
{
    const void *found = atomic_load_explicit(&owner, memory_order_relaxed);
    if (!found && fork->is_outermost && atomic_compare_exchange_strong(&owner, &found, fork->thread))
        return true;
    return found == fork->thread;
}

/* A region's first call gets the whole team, since a small one could not show what more CPUs would gain. */
static bool has_run_before(const void *address)
{
    struct policy_region *region = policy_region_of(address);
    if (region->has_run)
        return true;
    region->has_run = true;
    return false;
}

unsigned policy_team_fit(struct policy_fork fork, unsigned size)
{
    if (!policy_team_may_be_cut() || !is_owner(&fork))
        return size;
    bool may_cut = fork.dynamic && has_run_before(fork.region);
    unsigned before = atomic_load_explicit(&policy_team_cut_size, memory_order_relaxed);
    if (!may_cut && before == 0)
        return size;

    BASE_CALLER_KEEP_FP;
    unsigned fitted = size;
    if (job_current)
        fitted = policy_governor_fit(fork.region, size, may_cut);
    else if (may_cut)
        fitted = policy_balancer_fit(size);
    unsigned cut = fitted < size ? fitted : 0;
    if (cut != before)
        atomic_store(&policy_team_cut_size, cut);
    if (cut && (cut < smallest_cut || smallest_cut == 0))
        atomic_store(&smallest_cut, cut);
    return fitted;
}

/* The ancestor moves at its next barrier, which comes after this team's region. So this team goes first. */
static void follow_ancestor(const struct policy_team *team, unsigned size, struct policy_binding *bindings)
{
    unsigned home;
    if (!policy_team_must_move(team->ancestor) || !policy_governor_domain_of(team->ancestor_number, &home))
        return;
    for (unsigned number = 0; number < size; number++)
        if (node_of(bindings[number].domain) != node_of(home))
            bindings[number].domain = home;
}

void policy_team_bind(struct policy_team *team, unsigned size, struct policy_binding *bindings)
{
    BASE_CALLER_KEEP_FP;
    team->changes_seen = atomic_load_explicit(&policy_governor_changes, memory_order_relaxed);
    team->strategy = team->on_trial ? policy_balancer_strategy() : POLICY_BY_CPU_SPEED;
    bool balanced = is_balanced(team) && node_of(bindings[0].domain) == 0;
    if (team->is_governed && policy_governor_bind(size, bindings, balanced, &team->changes_seen))
        return;
    if (balanced) {
        struct job_nodes nodes = job_nodes_all(team->spans ? JOB_MAX_NODES : 1);
        policy_balancer_bind(size, bindings, &nodes, team->strategy);
    }
    if (team->ancestor)
        follow_ancestor(team, size, bindings);
}

static bool strategy_has_changed(const struct policy_team *team)
{
    return team->on_trial && team->strategy != policy_balancer_strategy();
}

bool policy_team_check_bindings(struct policy_team *team)
{
    if (!policy_team_must_move(team))
        return strategy_has_changed(team);
    team->changes_seen = atomic_load_explicit(&policy_governor_changes, memory_order_relaxed);
    return policy_governor_is_active();
}

uint64_t policy_team_weight(struct policy_binding binding)
{
    double speed = policy_balancer_speed_of(binding);
    return speed > 0 ? (uint64_t)BASE_MAX(speed * POLICY_FULL_WEIGHT + 0.5, 1) : 0;
}

void policy_team_give_up(const struct policy_team *team)
{
    if (team->spans || team->ancestor)
        policy_governor_give_up();
    if (team->on_trial)
        policy_balancer_give_up();
}

bool policy_team_begin_trial(const struct policy_team *team, unsigned size)
{
    policy_balancer_begin_region(policy_team_is_cut());
    return size > 1 && strategy_has_changed(team);
}
