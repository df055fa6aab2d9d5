/* What a thread's plan holds, and what the thread has seen of the current phase. For plan.c and learn.c. */
#ifndef OPENPOP_COHERENCE_PHASE_H
#define OPENPOP_COHERENCE_PHASE_H

#include "node/coherence/group.h"

#define COHERENCE_FORECASTS 4096

/* A phase's context is told in two ways: by the keys of the phases before it, and by the last group that the
 * thread has used. Only the second tells apart arrays that swap their roles. */
enum coherence_context {
    COHERENCE_BY_KEYS,
    COHERENCE_BY_GROUP,
    COHERENCE_CONTEXTS
};

/* The groups that were needed from the start of a phase, in one context. It has a bit for each way. */
struct coherence_forecast {
    uint64_t context;
    uint64_t phase;       /* when it was made */
    uint64_t once, twice; /* the last time, and the time before too */
};

/* Starts zeroed, but for `table`, `self` and `groups.grow`. */
struct coherence_plan {
    const struct coherence_table *table;
    unsigned self; /* the node */
    struct coherence_groups groups;
    struct coherence_forecast *forecasts; /* a direct-mapped cache, made with the first group */
    uint64_t phases;                      /* how many have begun */
    uint32_t serials;                     /* how many groups were made */
    uint64_t keys[2];                     /* a rolling hash of the last 128 */
    uint32_t last_group;
    uint64_t last_group_phase;

    struct coherence_phase {
        uint64_t key;
        uint16_t number; /* the same on all nodes */
        uint64_t contexts[COHERENCE_CONTEXTS];
        uint64_t resumed; /* when the thread last went back to the program */
        uint64_t ran_ns;  /* how long it has computed, without the short steps from fault to fault */
        bool logs, late;  /* how to log the last fault's read-ahead */
        struct coherence_group_set *set;
        /* These have a bit for each way of the set. */
        uint64_t candidates; /* the groups with this key */
        uint64_t triggered;  /* by a fault */
        uint64_t fetched;    /* for any reason */
        uint64_t early;      /* and they could have come as the phase began */
        uint64_t disturbed;  /* a page of theirs faulted because another node had taken it */
        uint64_t refetched;  /* because another node took pages of theirs */
        uint64_t due;        /* to be requested now */
        uint64_t hit[3];     /* by each of the last faults, the latest first */
    } phase;
    struct coherence_ranges log; /* this phase's faults and their read-ahead */
};

static inline uint64_t coherence_phase_hash(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ b * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 29) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 32;
}

/* How far the thread has come in the phase, on a logarithmic scale. */
static inline uint8_t coherence_phase_moment(const struct coherence_phase *phase)
{
    return phase->ran_ns ? (uint8_t)(64 - __builtin_clzll(phase->ran_ns)) : 0;
}

/* Whether the page is left out of this phase's fetch of its group, to see if it still faults. */
static inline bool coherence_phase_samples(const struct coherence_plan *plan,
                                           const struct coherence_group *group, uint64_t page)
{
    return !(coherence_phase_hash(page, plan->phases) & (group->sampling - 1U));
}

/* What is known of a context, among the groups that have lasted since. */
static inline struct coherence_forecast coherence_phase_forecast(const struct coherence_plan *plan,
                                                                 uint64_t context)
{
    struct coherence_forecast forecast = plan->forecasts[context % COHERENCE_FORECASTS];
    forecast.once &= forecast.context == context ? plan->phase.candidates : 0;
    COHERENCE_FOR_EACH_WAY (way, forecast.once)
        forecast.once &= ~((uint64_t)(plan->phase.set->ways[way].born > forecast.phase) << way);
    forecast.twice &= forecast.once;
    return forecast;
}

#endif
