#include "sched/advice.h"

#include "base/compiler.h"

/* Time gained counts this much more than time spent. */
#define GAIN_WEIGHT 10
/* A smaller gain may be noise, and is not worth a team that is too large for the other regions' nodes. */
#define LEAST_GAIN_NS 100e6

static double gain(const struct sched_stint *stint)
{
    return BASE_MAX(stint->alone_ns - stint->wall_ns, 0);
}

static double weight(const struct sched_stint *stint)
{
    return stint->wall_ns + GAIN_WEIGHT * gain(stint);
}

/* The sums of the stints on the nodes that weigh most: of `*region`, or with NULL of the whole run. */
static struct sched_stint best_nodes(const struct sched_decision *decisions, unsigned count,
                                     const void *const *region)
{
    struct sched_stint best = {0};
    for (unsigned candidate = 0; candidate < count; candidate++) {
        struct sched_stint sum = {.nodes = decisions[candidate].stint.nodes};
        for (const struct sched_decision *each = decisions; each < decisions + count; each++) {
            if (each->stint.nodes == sum.nodes && (!region || each->region == *region)) {
                sum.wall_ns += each->stint.wall_ns;
                sum.alone_ns += each->stint.alone_ns;
            }
        }
        if (weight(&sum) > weight(&best))
            best = sum;
    }
    return best;
}

static bool is_worth_an_exception(const struct sched_stint *own, uint64_t usual_nodes)
{
    bool is_wider = __builtin_popcountll(own->nodes) > __builtin_popcountll(usual_nodes);
    return own->nodes && own->nodes != usual_nodes && (!is_wider || gain(own) >= LEAST_GAIN_NS);
}

static bool has_advice(const struct sched_advice *advice, unsigned count, const void *region)
{
    for (unsigned i = 0; i < count; i++)
        if (advice[i].region == region)
            return true;
    return false;
}

static struct sched_advice advice_from(const void *region, const struct sched_stint *stint)
{
    return (struct sched_advice){region, stint->nodes, stint->alone_ns / stint->wall_ns};
}

unsigned sched_advise(const struct sched_decision *decisions, unsigned count,
                      struct sched_advice advice[SCHED_SCOPES])
{
    struct sched_stint usual = best_nodes(decisions, count, NULL);
    if (!usual.nodes)
        return 0;
    struct sched_stint short_regions = best_nodes(decisions, count, &(const void *){NULL});
    if (is_worth_an_exception(&short_regions, usual.nodes))
        usual = short_regions;
    advice[0] = advice_from(NULL, &usual);
    unsigned advised = 1;
    for (unsigned i = 0; i < count && advised < SCHED_SCOPES; i++) {
        if (has_advice(advice, advised, decisions[i].region))
            continue;
        struct sched_stint own = best_nodes(decisions, count, &decisions[i].region);
        if (is_worth_an_exception(&own, usual.nodes))
            advice[advised++] = advice_from(decisions[i].region, &own);
    }
    return advised;
}
