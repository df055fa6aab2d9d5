/* All that team/ asks of the policy: how many threads a team has and where they run. The answers come from
 * the governor (which nodes) and the balancer (which CPUs). Each function says which thread may call it. */
#ifndef OPENPOP_POLICY_TEAM_H
#define OPENPOP_POLICY_TEAM_H

#include "common/base/compiler.h"
#include "runtime/policy/balancer.h"
#include "runtime/policy/governor.h"

/* The policy's part of a team. */
struct policy_team {
    bool is_outermost;
    bool spans;       /* it may use other nodes than its primary thread's */
    bool is_governed; /* the governor chooses among those */
    bool on_trial;    /* the balancer compares strategies on it */
    enum policy_strategy strategy;
    uint32_t changes_seen; /* the value of policy_governor_changes when it was last bound */

    /* A team nested in one that spans follows this member of that team from node to node. Otherwise NULL. */
    const struct policy_team *ancestor;
    unsigned ancestor_number;
};

/* For member `number` of `parent`, which creates the team. */
void policy_team_init(struct policy_team *team, const struct policy_team *parent, unsigned number,
                      unsigned level, bool spans);

/* Sizes. Any thread. */

/* The default size without balancing. As under libgomp, a CPU quota does not lower it. */
unsigned policy_team_plain_size(void);
/* The size of a team for which the program chose none. The first call may measure the CPUs. */
unsigned policy_team_default_size(void);
/* The most threads that a team has under dyn-var: the default size, within the CPU quota. */
unsigned policy_team_dynamic_limit(void);

struct policy_fork {
    const void *thread; /* identifies the encountering thread */
    const void *region;
    bool is_outermost; /* and in a job, its team may span nodes */
    bool dynamic;      /* dyn-var */
};

/* Under dyn-var, a region gets fewer than `size` threads if more would only share CPUs, because the governor
 * has given up nodes or balancing has lost a trial. Call this under dyn-var and while policy_team_is_cut. */
unsigned policy_team_fit(struct policy_fork fork, unsigned size);

/* The size of the latest outermost region if policy_team_fit lowered it; otherwise 0. */
extern _Atomic unsigned policy_team_cut_size __attribute__((visibility("hidden")));

static inline bool policy_team_is_cut(void)
{
    return BASE_UNLIKELY(atomic_load_explicit(&policy_team_cut_size, memory_order_relaxed) != 0);
}

/* For the statistics: whether the settings let a team be cut, and the smallest size that one got, or 0. */
bool policy_team_may_be_cut(void);
unsigned policy_team_smallest_cut(void);

/* Bindings. For one thread, while the other members are stopped. */

/* `bindings` holds the domains that OpenMP's affinity rules give, and receives the policy's choice. */
void policy_team_bind(struct policy_team *team, unsigned size, struct policy_binding *bindings);

/* Whether the nodes have changed since the team was bound. Any member may ask. */
static inline bool policy_team_must_move(const struct policy_team *team)
{
    return BASE_UNLIKELY(team->spans || team->ancestor) &&
           team->changes_seen != atomic_load_explicit(&policy_governor_changes, memory_order_relaxed);
}

/* For a team that is being laid out again: whether to call policy_team_bind, or to keep the bindings. */
bool policy_team_check_bindings(struct policy_team *team);

/* A member's share of a static loop, in any unit. It is 0 for all members if the CPUs count as equal. */
uint64_t policy_team_weight(struct policy_binding binding);

/* Stops moving threads, because the program moves them itself. Any member. */
void policy_team_give_up(const struct policy_team *team);

/* Progress. For the primary thread. */

/* Before each region of a team on trial. True if the team must be bound again. */
bool policy_team_begin_trial(const struct policy_team *team, unsigned size);

/* A team that was cut to one thread may grow again, so its regions count too. */
static inline bool policy_team_is_timed(const struct policy_team *team, unsigned size)
{
    return BASE_UNLIKELY(team->is_governed) && (size > 1 || (team->is_outermost && policy_team_is_cut()));
}

static inline void policy_team_begin_region(const struct policy_team *team, unsigned size, const void *region)
{
    if (policy_team_is_timed(team, size))
        policy_governor_begin_region(region);
}

static inline void policy_team_end_region(const struct policy_team *team, unsigned size)
{
    if (policy_team_is_timed(team, size))
        policy_governor_end_region();
}

/* Before the primary thread takes up a new binding. */
static inline void policy_team_before_move(const struct policy_team *team)
{
    if (team->is_governed)
        policy_governor_stop_counting();
}

#endif
