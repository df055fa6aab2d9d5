#include "runtime/policy/advice.h"

#include "common/base/compiler.h"

/* Time gained counts this much more than time spent. */
#define GAIN_WEIGHT 10
/* A region gets more nodes than the others only for this gain. Less may be noise, and would not repay a team
 * that is too large for the other regions' nodes. */
#define LEAST_GAIN_NS 100e6

static double gain(const struct policy_epoch *epoch)
{
    return BASE_MAX(epoch->alone_ns - epoch->wall_ns, 0);
}

static double weight(const struct policy_epoch *epoch)
{
    return epoch->wall_ns + GAIN_WEIGHT * gain(epoch);
}

/* Sums the epochs of each set of nodes, and returns the sum with the most weight. Considers only those of
 * `*region`, or all if `region` is NULL. */
static struct policy_epoch best_nodes(const struct policy_decision *decisions, unsigned count,
                                      const void *const *region)
{
    struct policy_epoch best = {0};
    for (unsigned candidate = 0; candidate < count; candidate++) {
        struct policy_epoch sum = {.nodes = decisions[candidate].epoch.nodes};
        for (const struct policy_decision *each = decisions; each < decisions + count; each++) {
            if (job_nodes_equal(&each->epoch.nodes, &sum.nodes) && (!region || each->region == *region)) {
                sum.wall_ns += each->epoch.wall_ns;
                sum.alone_ns += each->epoch.alone_ns;
            }
        }
        if (weight(&sum) > weight(&best))
            best = sum;
    }
    return best;
}

static bool is_worth_an_exception(const struct policy_epoch *own, const struct job_nodes *usual_nodes)
{
    bool is_wider = job_nodes_count(&own->nodes) > job_nodes_count(usual_nodes);
    return !job_nodes_is_empty(&own->nodes) && !job_nodes_equal(&own->nodes, usual_nodes) &&
           (!is_wider || gain(own) >= LEAST_GAIN_NS);
}

static bool has_advice(const struct policy_advice *advice, unsigned count, const void *region)
{
    for (unsigned i = 0; i < count; i++)
        if (advice[i].region == region)
            return true;
    return false;
}

static struct policy_advice advice_from(const void *region, const struct policy_epoch *epoch)
{
    return (struct policy_advice){region, epoch->nodes, epoch->alone_ns / epoch->wall_ns};
}

unsigned policy_advise(const struct policy_decision *decisions, unsigned count,
                       struct policy_advice advice[POLICY_SCOPES])
{
    struct policy_epoch usual = best_nodes(decisions, count, NULL);
    if (job_nodes_is_empty(&usual.nodes))
        return 0;
    struct policy_epoch short_regions = best_nodes(decisions, count, &(const void *){NULL});
    if (is_worth_an_exception(&short_regions, &usual.nodes))
        usual = short_regions;
    advice[0] = advice_from(NULL, &usual);
    unsigned advised = 1;
    for (unsigned i = 0; i < count && advised < POLICY_SCOPES; i++) {
        if (has_advice(advice, advised, decisions[i].region))
            continue;
        struct policy_epoch own = best_nodes(decisions, count, &decisions[i].region);
        if (is_worth_an_exception(&own, &usual.nodes))
            advice[advised++] = advice_from(decisions[i].region, &own);
    }
    return advised;
}
