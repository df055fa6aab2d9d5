#include "runtime/policy/placement.h"

#include "common/base/compiler.h"

#define MS 1e6

/* The limit of the debt: a fixed time, the round trips in which threads find their stacks and variables, and
 * a share of the run so far. With much data it goes by the pages instead. */
#define DEBT_NS (50 * MS)
#define DEBT_FETCHES 80
#define DEBT_SHARE 0.01
#define DEBT_PER_PAGE_NS 2500
/* A break-even that the user has given overrules measurements, so it needs less evidence. */
#define GIVEN_DEBT_NS (15 * MS)
/* A good phase of the program carries this much of its gain into a bad one, and a share of the rest. */
#define CREDIT_NS (200 * MS)
#define CREDIT_SHARE 0.05
/* If the nodes reached this share of a single node's speed, half of them are tried next. */
#define NEAR_MISS 0.7
/* Once other regions have run for this many times the cost of a try, the program has changed phase. */
#define CHANGE_PATIENCE 2
/* A retry waits twice as long after each further failure. */
#define MOST_DOUBLINGS 5U

static double debt_limit(const struct policy_placement *placement, const struct policy_job *job)
{
    double fixed_ns = job->prices.is_given ? GIVEN_DEBT_NS : DEBT_NS + DEBT_FETCHES * job->prices.fetch_ns;
    return BASE_MAX(fixed_ns + DEBT_SHARE * job->elapsed_ns, DEBT_PER_PAGE_NS * placement->new_pages);
}

/* What the try may still lose. */
static double balance(const struct policy_placement *placement, const struct policy_job *job)
{
    double best_ns = placement->best_gain_ns;
    double credit_ns = BASE_MIN(best_ns, CREDIT_NS + CREDIT_SHARE * best_ns);
    return debt_limit(placement, job) + credit_ns - (best_ns - placement->gain_ns);
}

bool policy_placement_try(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                          const struct policy_estimate *window, struct policy_region *region)
{
    placement->new_pages += window->new_pages;
    placement->settling_ns += window->settling_ns;
    placement->gain_ns += window->gain_ns;
    if (placement->gain_ns >= placement->best_gain_ns) {
        placement->best_gain_ns = placement->gain_ns;
        placement->losing_ns = 0;
        return false;
    }
    placement->slump += placement->losing_ns == 0;
    placement->losing_ns += wall_ns - window->settling_ns;
    /* Other nodes read the record, so it is written only where the loss is. */
    if (region && window->gain_ns < 0 && region->slump != placement->slump)
        region->slump = placement->slump;
    return balance(placement, job) < 0;
}

bool policy_placement_missed_narrowly(const struct policy_placement *placement)
{
    return placement->best_gain_ns - placement->gain_ns < (1 - NEAR_MISS) * placement->losing_ns;
}

double policy_placement_moving_ns(const struct policy_placement *placement)
{
    return BASE_MAX(placement->settling_ns, DEBT_PER_PAGE_NS * placement->new_pages);
}

void policy_placement_retreat(struct policy_placement *placement, const struct policy_job *job)
{
    bool has_paid = placement->gain_ns > placement->settling_ns;
    *placement = (struct policy_placement){.slump = placement->slump,
                                           .cost_ns = debt_limit(placement, job) + placement->settling_ns,
                                           .failures = has_paid ? 1 : placement->failures + 1};
}

bool policy_placement_wait(struct policy_placement *placement, double wall_ns,
                           const struct policy_estimate *window, const struct policy_region *region)
{
    placement->waited_ns += wall_ns;
    placement->fetching_ns += window->fetching_ns;
    if (region && placement->failures > 0)
        placement->changed_ns = region->slump == placement->slump ? 0 : placement->changed_ns + wall_ns;
    unsigned doublings = BASE_MIN(placement->failures ? placement->failures - 1 : 0, MOST_DOUBLINGS);
    double unit_ns = (placement->cost_ns + placement->fetching_ns) * (1U << doublings);
    return placement->waited_ns > POLICY_RETRY_PATIENCE * unit_ns ||
           placement->changed_ns > CHANGE_PATIENCE * unit_ns;
}

void policy_placement_retry(struct policy_placement *placement)
{
    *placement = (struct policy_placement){.slump = placement->slump, .failures = placement->failures};
}
