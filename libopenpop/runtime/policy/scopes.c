#include "runtime/policy/scopes.h"

#include "common/base/compiler.h"

#define MS 1e6

/* Moving the team takes a millisecond or two. A region gets a scope if it computes this long in one call, and
 * loses it with this little. */
#define LONG_NS (40 * MS)
#define SHORT_NS (10 * MS)
/* Several windows fall within one call of a long region. They are shorter just after a change. */
#define LONGEST_WINDOW_NS (20 * MS)
#define SHORTEST_WINDOW_NS (5 * MS)
#define WINDOW_FETCHES 20
/* Pages that still move after so many visits will move at every one. */
#define SETTLING_VISITS 2
#define REMEMBERED_COST_NS (250 * MS)
/* After this much time in faults, all pages are fetched back in bulk. That is only a hint, so it is repeated
 * whenever the time has grown by a factor. */
#define MOST_FETCHING_NS (3 * MS)
#define FETCHING_GROWTH 3
/* A thread is migrated by force only after it has computed for a while, which takes long if it thrashes.
 * Until it has left the origin, its faults say little about the new node, and count for this much. */
#define IN_TRANSIT 0.1
/* A team counts as large if it has this many threads more than twice the CPUs. */
#define FEW_THREADS 16

static bool is_used(const struct policy_scopes *scopes, unsigned scope)
{
    return scope == 0 || scopes->items[scope].region;
}

static bool is_spread(const struct policy_scope *scope)
{
    return job_nodes_count(&scope->epoch.nodes) > 1;
}

static bool is_home(const struct policy_scope *scope)
{
    return job_nodes_is_only(&scope->epoch.nodes, 0);
}

static bool all_are_home(const struct policy_scopes *scopes)
{
    for (unsigned scope = 0; scope < scopes->count; scope++)
        if (is_used(scopes, scope) && !is_home(&scopes->items[scope]))
            return false;
    return true;
}

static void add_scope(struct policy_scopes *scopes, const struct policy_job *job, struct job_nodes remembered)
{
    struct policy_epoch epoch = {.cause = POLICY_REMEMBERED};
    for (unsigned node = 0; node < job->node_count; node++)
        if (job_nodes_has(&remembered, node))
            job_nodes_add(&epoch.nodes, node);
    if (job_nodes_is_empty(&epoch.nodes))
        epoch = (struct policy_epoch){.nodes = policy_job_nodes(job), .cause = POLICY_START};
    scopes->items[scopes->count++].epoch = epoch;
    scopes->placement.cost_ns = REMEMBERED_COST_NS;
}

void policy_scopes_start(struct policy_scopes *scopes, const struct policy_job *job,
                         struct job_nodes remembered)
{
    add_scope(scopes, job, remembered);
}

void policy_scopes_resume(struct policy_scopes *scopes, const struct policy_job *job,
                          struct policy_region *region, struct job_nodes remembered)
{
    if (scopes->count == POLICY_SCOPES || region->scope != 0)
        return;
    scopes->items[scopes->count].region = region;
    region->scope = scopes->count;
    add_scope(scopes, job, remembered);
}

struct policy_decision policy_scopes_decision(const struct policy_scopes *scopes, unsigned scope)
{
    const struct policy_scope *item = &scopes->items[scope];
    return (struct policy_decision){item->region ? item->region->address : NULL, item->epoch, item->before};
}

bool policy_scopes_want_pages_home(struct policy_scopes *scopes)
{
    double fetching_ns = scopes->placement.fetching_ns;
    if (fetching_ns <= MOST_FETCHING_NS + FETCHING_GROWTH * scopes->fetched_ns || !all_are_home(scopes))
        return false;
    scopes->fetched_ns = fetching_ns;
    return true;
}

static void note_end(struct policy_scopes *scopes, unsigned scope)
{
    scopes->ended_count = BASE_MIN(scopes->ended_count + 1, POLICY_HISTORY);
    scopes->ended[scopes->ended_count - 1] = policy_scopes_decision(scopes, scope);
}

/* Gives `nodes` to every scope for which `stays` is not set. */
static void move(struct policy_scopes *scopes, struct job_nodes nodes, enum policy_cause cause,
                 const bool stays[POLICY_SCOPES])
{
    for (unsigned index = 0; index < scopes->count; index++) {
        struct policy_scope *scope = &scopes->items[index];
        if (!is_used(scopes, index) || (stays && stays[index]) ||
            job_nodes_equal(&scope->epoch.nodes, &nodes))
            continue;
        note_end(scopes, index);
        scope->before = scopes->whole;
        scope->before.nodes = scope->epoch.nodes;
        scope->epoch = (struct policy_epoch){.nodes = nodes, .cause = cause};
        scope->visits = index == scopes->current;
    }
    scopes->whole = (struct policy_epoch){0};
    scopes->fetched_ns = 0;
}

void policy_scopes_enter(struct policy_scopes *scopes, unsigned scope)
{
    struct policy_scope *left = &scopes->items[scopes->current];
    /* A region that gains from nodes of its own is short only thanks to them. */
    bool is_apart = is_spread(left) && !is_spread(&scopes->items[0]);
    if (scopes->current != 0 && scopes->visit_ns < SHORT_NS && !is_apart) {
        note_end(scopes, scopes->current);
        left->region->scope = 0;
        left->region = NULL;
    }
    scopes->current = scope;
    scopes->items[scope].visits++;
    scopes->visit_ns = scopes->running_ns = 0;
}

void policy_scopes_resize(struct policy_scopes *scopes, const struct policy_job *job, unsigned size_before)
{
    struct policy_placement *placement = &scopes->placement;
    if (job->team_size <= 2 * policy_job_cpus(job, NULL) + FEW_THREADS) {
        if (scopes->items[0].epoch.cause == POLICY_LARGE_TEAM)
            placement->cost_ns = BASE_MIN(placement->cost_ns, SHORT_NS);
    } else if (job->team_size > size_before + FEW_THREADS) {
        double cost_ns = all_are_home(scopes) ? placement->cost_ns : 0;
        *placement = (struct policy_placement){.slump = placement->slump,
                                               .cost_ns = BASE_MAX(cost_ns, policy_cost_of_spreading(job))};
        move(scopes, job_nodes_only(0), POLICY_LARGE_TEAM, NULL);
    }
}

void policy_scopes_rechoose(struct policy_scopes *scopes, const struct policy_job *job)
{
    struct job_nodes before = policy_scopes_epoch(scopes)->nodes;
    struct job_nodes nodes = policy_cost_best_nodes(job, job_nodes_count(&before));
    for (struct policy_scope *scope = scopes->items; scope < scopes->items + scopes->count; scope++)
        if (job_nodes_equal(&scope->epoch.nodes, &before))
            scope->epoch.nodes = nodes;
}

/* Gives the running region a scope of its own, if one is free. */
static void promote(struct policy_scopes *scopes, struct policy_region *region)
{
    unsigned index = 1;
    while (index < scopes->count && is_used(scopes, index))
        index++;
    if (index == POLICY_SCOPES)
        return;
    const struct policy_epoch *rest = &scopes->items[0].epoch;
    scopes->items[index] = (struct policy_scope){.region = region,
                                                 .epoch = {.nodes = rest->nodes, .cause = POLICY_LONG_REGION},
                                                 .before = *rest,
                                                 .visits = 1};
    region->scope = index;
    scopes->count = BASE_MAX(scopes->count, index + 1);
    scopes->current = index;
    scopes->visit_ns = scopes->running_ns;
}

static bool gains_by_itself(const struct policy_scope *scope, double moving_ns)
{
    double gain_ns = scope->epoch.alone_ns - scope->epoch.wall_ns + scope->epoch.settling_ns;
    return is_spread(scope) && gain_ns > BASE_MAX(scope->visits, 1) * (2 * moving_ns + SHORT_NS);
}

static void retreat(struct policy_scopes *scopes, const struct policy_job *job)
{
    const struct policy_scope *current = &scopes->items[scopes->current];
    bool stays[POLICY_SCOPES] = {0};
    /* If the loss comes on one node, it is the price of the other scopes' nodes. */
    for (unsigned scope = 0; is_spread(current) && scope < scopes->count; scope++)
        stays[scope] = scope != scopes->current &&
                       gains_by_itself(&scopes->items[scope], policy_placement_moving_ns(&scopes->placement));
    unsigned count = job_nodes_count(&current->epoch.nodes);
    unsigned kept = count > 1 && policy_placement_missed_narrowly(&scopes->placement) ? count / 2 : 1;
    if (count > 1)
        move(scopes, policy_cost_best_nodes(job, kept), POLICY_THRASHING, stays);
    else
        move(scopes, job_nodes_only(0), is_home(current) ? POLICY_THRASHING : POLICY_NEEDS_ORIGIN, NULL);
    policy_placement_retreat(&scopes->placement, job);
}

static void add_window(struct policy_epoch *epoch, double wall_ns, const struct policy_estimate *estimate)
{
    epoch->wall_ns += wall_ns;
    epoch->alone_ns += estimate->alone_ns;
    epoch->work_ns += estimate->work_ns;
    epoch->settling_ns += estimate->settling_ns;
    epoch->faults += estimate->faults;
}

void policy_scopes_step(struct policy_scopes *scopes, const struct policy_job *job,
                        const struct policy_window *window)
{
    struct policy_scope *scope = &scopes->items[scopes->current];
    double wall_ns = window->wall_ns;
    struct policy_estimate estimate =
        policy_cost_estimate(job, &scope->epoch.nodes, wall_ns, window->activity);
    bool is_apart = false;
    for (unsigned other = 0; other < scopes->count; other++)
        is_apart |= is_used(scopes, other) &&
                    !job_nodes_equal(&scopes->items[other].epoch.nodes, &scope->epoch.nodes);
    if (is_apart && scope->visits > SETTLING_VISITS) {
        estimate.gain_ns -= estimate.settling_ns;
        estimate.settling_ns = estimate.new_pages = 0;
    }
    if (!is_spread(scope) && !is_home(scope) && window->is_forced && window->activity[0].fault_ns > 0)
        estimate.gain_ns *= IN_TRANSIT;
    add_window(&scope->epoch, wall_ns, &estimate);
    add_window(&scopes->whole, wall_ns, &estimate);

    bool are_home = all_are_home(scopes);
    if (!are_home && policy_placement_try(&scopes->placement, job, wall_ns, &estimate, window->region)) {
        retreat(scopes, job);
    } else if (!is_spread(scope) && policy_placement_wait(&scopes->placement, wall_ns, &estimate,
                                                          are_home ? window->region : NULL)) {
        move(scopes, policy_job_nodes(job), POLICY_RETRY, NULL);
        policy_placement_retry(&scopes->placement);
    }

    double computing_ns = BASE_MIN(estimate.alone_ns, wall_ns);
    scopes->visit_ns += computing_ns;
    scopes->running_ns = window->is_one_call ? scopes->running_ns + computing_ns : 0;
    if (scopes->current == 0 && scopes->running_ns >= LONG_NS)
        promote(scopes, window->region);
}

double policy_scopes_window_ns(const struct policy_scopes *scopes, const struct policy_job *job)
{
    double least_ns = BASE_MAX(SHORTEST_WINDOW_NS, WINDOW_FETCHES * job->prices.fetch_ns);
    return BASE_MAX(least_ns, BASE_MIN(scopes->whole.wall_ns / 8, LONGEST_WINDOW_NS));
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
