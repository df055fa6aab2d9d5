/* What a thread's plan holds, and what the thread has seen of the current phase. For plan.c and learn.c. */
#ifndef OPENPOP_COHERENCE_PHASE_H
#define OPENPOP_COHERENCE_PHASE_H

#include "node/coherence/group.h"

/* Starts zeroed, but for `table`, `self` and `groups.grow`. */
struct coherence_plan {
    const struct coherence_table *table;
    unsigned self; /* the node */
    struct coherence_groups groups;
    uint64_t phases;  /* how many have begun */
    uint32_t serials; /* how many groups were made */
    /* The group that best tells where the program is, and the phase in which it was last used. */
    uint32_t landmark;
    uint64_t landmark_phase;

    struct coherence_phase {
        uint64_t key;
        uint16_t number;        /* the same on all nodes */
        uint32_t first_context; /* at its beginning */
        uint32_t context;       /* of the last fetch, or 0 if the thread has computed since */
        uint64_t resumed;       /* when the thread last went back to the program */
        struct coherence_group_set *set;
        /* These have a bit for each way of the set. */
        uint64_t candidates; /* the groups with this key */
        uint64_t expected;   /* they followed one of this phase's contexts the last time */
        uint64_t triggered;  /* by a fault */
        uint64_t fetched;    /* for any reason */
        uint64_t refetched;  /* because another node took pages of it */
        uint64_t due;        /* to be requested now */
        uint64_t hit[2];     /* once, and twice, by a fault on a page of theirs */
        bool logs, late;     /* how to log the last fault's read-ahead */
    } phase;
    struct coherence_ranges log; /* this phase's faults and their read-ahead */
};

static inline uint32_t coherence_phase_hash(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ b * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    return (uint32_t)((mixed ^ mixed >> 29) * UINT64_C(0x94d049bb133111eb) >> 32);
}

/* Whether the page is left out of this phase's fetch of its group, to see if it still faults. */
static inline bool coherence_phase_samples(const struct coherence_plan *plan,
                                           const struct coherence_group *group, uint64_t page)
{
    return !(coherence_phase_hash(page, plan->phases) & (group->sampling - 1U));
}

/* Puts a context first in the group's list. */
static inline void coherence_phase_add_context(struct coherence_group *group, uint32_t context)
{
    for (unsigned i = 0; i < COHERENCE_GROUP_CONTEXTS && context; i++) {
        uint32_t next = group->contexts[i];
        group->contexts[i] = context;
        context = next;
    }
}

#endif
