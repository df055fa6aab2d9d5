#include "runtime/policy/scopes.h"

#include "common/base/compiler.h"

/* Moving the team takes a millisecond or two. A region gets a scope with this much work in one call, and
 * loses it with this little. */
#define LONG_NS 30e6
#define SHORT_NS 5e6
/* The assumed cost of a new scope's first try. */
#define FIRST_TRY_COST_NS 5e6
/* Pages that still move after so many visits will move at every one. */
#define SETTLING_VISITS 2

static bool is_spread(const struct policy_scope *scope)
{
    return job_nodes_count(&scope->placement.epoch.nodes) > 1;
}

static bool is_used(const struct policy_scopes *scopes, unsigned scope)
{
    return scope == 0 || scopes->items[scope].region;
}

void policy_scopes_start(struct policy_scopes *scopes, const struct policy_job *job,
                         struct job_nodes remembered)
{
    scopes->items[0].placement = policy_placement_start(job, remembered);
    scopes->count = 1;
}

void policy_scopes_resume(struct policy_scopes *scopes, const struct policy_job *job,
                          struct policy_region *region, struct job_nodes remembered)
{
    if (scopes->count == POLICY_SCOPES || region->scope != 0)
        return;
    scopes->items[scopes->count].placement = policy_placement_start(job, remembered);
    scopes->items[scopes->count].region = region;
    region->scope = scopes->count++;
}

struct policy_decision policy_scopes_decision(const struct policy_scopes *scopes, unsigned scope)
{
    const struct policy_scope *item = &scopes->items[scope];
    return (struct policy_decision){item->region ? item->region->address : NULL, item->placement.epoch,
                                    item->before};
}

bool policy_scopes_have_come_home(const struct policy_scopes *scopes)
{
    for (unsigned scope = 1; scope < scopes->count; scope++)
        if (is_used(scopes, scope) && !job_nodes_is_only(&scopes->items[scope].placement.epoch.nodes, 0))
            return false;
    const struct policy_placement *placement = &scopes->items[scopes->current].placement;
    return job_nodes_is_only(&placement->epoch.nodes, 0) && placement->failures > 0;
}

static void note_end(struct policy_scopes *scopes, struct policy_scope *scope, struct policy_epoch ended)
{
    scopes->ended_count = BASE_MIN(scopes->ended_count + 1, POLICY_HISTORY);
    struct policy_decision *decision = &scopes->ended[scopes->ended_count - 1];
    *decision = policy_scopes_decision(scopes, (unsigned)(scope - scopes->items));
    decision->epoch = ended;
    scope->before = ended;
    scope->untried = false;
    scope->visits = 0;
}

void policy_scopes_enter(struct policy_scopes *scopes, unsigned scope)
{
    struct policy_scope *left = &scopes->items[scopes->current];
    if (scopes->current != 0 && scopes->visit_ns < SHORT_NS) {
        note_end(scopes, left, left->placement.epoch);
        left->region->scope = 0;
        left->region = NULL;
    }
    if (is_spread(left))
        scopes->last_spread = scopes->current;
    scopes->current = scope;
    scopes->items[scope].visits++;
    scopes->visit_ns = scopes->running_ns = 0;
}

void policy_scopes_resize(struct policy_scopes *scopes, const struct policy_job *job, unsigned size_before)
{
    for (unsigned index = 0; index < scopes->count; index++) {
        struct policy_epoch ended;
        if (is_used(scopes, index) &&
            policy_placement_resize(&scopes->items[index].placement, job, size_before, &ended))
            note_end(scopes, &scopes->items[index], ended);
    }
}

/* Gives the running region a scope of its own, if one is free. */
static void promote(struct policy_scopes *scopes, const struct policy_job *job, struct policy_region *region)
{
    unsigned index = 1;
    while (index < scopes->count && is_used(scopes, index))
        index++;
    if (index == POLICY_SCOPES)
        return;
    struct policy_scope *scope = &scopes->items[index];
    scope->placement = scopes->items[0].placement;
    scope->before = scope->placement.epoch;
    scope->placement.epoch = (struct policy_epoch){.nodes = scope->before.nodes, .cause = POLICY_LONG_REGION};
    /* This region most likely caused any loss so far, so the new scope takes it over. */
    struct policy_placement *rest = &scopes->items[0].placement;
    if (is_spread(scope) && rest->epoch.wall_ns > rest->epoch.alone_ns) {
        scope->placement.epoch = rest->epoch;
        scope->placement.epoch.cause = POLICY_LONG_REGION;
        rest->epoch = (struct policy_epoch){.nodes = rest->epoch.nodes, .cause = rest->epoch.cause};
        rest->credit_ns = 0;
    }
    scope->visits = 0;
    scope->untried = !is_spread(scope) && region != scopes->blamed &&
                     scope->before.cause != POLICY_REMEMBERED && !policy_placement_is_large(job);
    if (scope->untried) {
        scope->placement.retry_cost_ns = FIRST_TRY_COST_NS;
        scope->placement.failures = 0;
    }
    scope->region = region;
    region->scope = index;
    scopes->count = BASE_MAX(scopes->count, index + 1);
    scopes->current = scopes->last_spread = index;
    scopes->visit_ns = scopes->running_ns;
}

static void retry_all(struct policy_scopes *scopes, const struct policy_job *job)
{
    scopes->since_retry_ns = scopes->lost_ns = 0;
    for (unsigned index = 0; index < scopes->count; index++) {
        struct policy_scope *scope = &scopes->items[index];
        struct policy_epoch ended;
        if (is_used(scopes, index) && !is_spread(scope)) {
            policy_placement_retry(&scope->placement, job, &ended);
            note_end(scopes, scope, ended);
        }
    }
}

/* The part of a window's loss that the last try caused. On a single node other than the origin, that is only
 * the time of faults; system calls lose the rest. */
static double lost_to_try(const struct job_nodes *nodes, double lost_ns, const struct job_activity *activity)
{
    unsigned node = job_nodes_first(nodes);
    return job_nodes_count(nodes) > 1 || node == 0 ? lost_ns
                                                   : BASE_MIN(lost_ns, (double)activity[node].fault_ns);
}

void policy_scopes_step(struct policy_scopes *scopes, const struct policy_job *job, double wall_ns,
                        struct job_activity *activity, struct policy_region *region)
{
    struct policy_scope *scope = &scopes->items[scopes->current],
                        *payer = &scopes->items[scopes->last_spread];
    bool fetches_back = !is_spread(scope) && is_spread(payer);
    for (unsigned node = 0; node < job->node_count && scope->visits > SETTLING_VISITS; node++)
        activity[node].settling_ns = 0;

    scope->placement.may_not_retry =
        !scope->untried && scopes->since_retry_ns < POLICY_RETRY_PATIENCE * scopes->lost_ns;
    struct policy_epoch ended;
    double before_ns = scope->placement.epoch.alone_ns;
    bool changed = policy_placement_step(&scope->placement, job, wall_ns, activity, &ended);
    const struct policy_epoch *epoch = changed ? &ended : &scope->placement.epoch;
    double work_ns = epoch->alone_ns - before_ns,
           lost_ns = lost_to_try(&epoch->nodes, wall_ns - work_ns, activity);
    scopes->since_retry_ns += wall_ns;
    scopes->lost_ns = BASE_MAX(scopes->lost_ns + lost_ns, 0);
    if (fetches_back)
        policy_placement_charge(&payer->placement, BASE_MAX(lost_ns, 0));
    bool alone = scope->untried;
    if (changed) {
        note_end(scopes, scope, ended);
        /* The next faults fetch this scope's own pages, so no other is charged for them. */
        scopes->last_spread = scopes->current;
    }
    if (changed && scope->placement.epoch.cause == POLICY_RETRY && !alone)
        retry_all(scopes, job);
    if (changed && scopes->current == 0)
        scopes->blamed = region;

    scopes->visit_ns += work_ns;
    scopes->running_ns = region ? scopes->running_ns + work_ns : 0;
    if (region && scopes->current == 0 && scopes->running_ns >= LONG_NS)
        promote(scopes, job, region);
}

unsigned policy_scopes_list(const struct policy_scopes *scopes,
                            struct policy_decision decisions[POLICY_DECISIONS])
{
    unsigned count = 0;
    for (; count < scopes->ended_count; count++)
        decisions[count] = scopes->ended[count];
    for (unsigned scope = 0; scope < scopes->count; scope++)
        if (is_used(scopes, scope))
            decisions[count++] = policy_scopes_decision(scopes, scope);
    return count;
}
