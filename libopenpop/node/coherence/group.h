/* Prefetch groups: sets of pages that a thread has needed together, in one phase. This is their storage, a
 * set-associative cache in which a phase's key chooses the set. A group may have any size. Pure; one thread
 * at a time. */
#ifndef OPENPOP_COHERENCE_GROUP_H
#define OPENPOP_COHERENCE_GROUP_H

#include "node/coherence/table.h"

#define COHERENCE_GROUP_SETS 64
#define COHERENCE_GROUP_WAYS 64
/* The stage of pages that are left to fault, because other nodes take them again and again in the phase. */
#define COHERENCE_CONTESTED 3

/* A group of up to so many pages costs little more than one fault, so it always travels whole. */
#define COHERENCE_FEW_PAGES 16

/* Steps through the bits of a set of ways. */
#define COHERENCE_FOR_EACH_WAY(way, ways)                                                                    \
    for (uint64_t rest_ = (ways), way; rest_ && (way = (uint64_t)__builtin_ctzll(rest_), true);              \
         rest_ &= rest_ - 1)

struct coherence_range {
    uint64_t first;
    uint32_t count;
    uint8_t right;
    uint8_t idle;     /* in a group: for how many of its fetches in a row the pages were here already */
    uint8_t moment;   /* in a log: see coherence_phase_moment */
    bool guessed : 1; /* read ahead, and not faulted on */
    bool late : 1;    /* in a log: the fault was on a page that another node took in this phase */
    bool fetch : 1;   /* in a log: a fault, and not just a write to a copy that came in this phase */
};

/* Moves a block, which may be NULL, into a larger one whose new part is zero. Never fails. */
typedef void *coherence_grow(void *block, size_t size, size_t new_size);

struct coherence_ranges {
    struct coherence_range *items;
    size_t count, capacity;
};

struct coherence_group {
    uint64_t key;
    uint64_t born, used; /* counted in the thread's phases */
    uint64_t pages;
    size_t first, count; /* of its ranges, which are sorted and disjoint */
    uint32_t serial;
    uint16_t sampling; /* one page in so many is left to fault; a power of two */
    uint8_t stage;     /* 0 if it can be fetched as the phase begins; later if other nodes use it first */
    uint8_t uses;      /* saturates */
    uint8_t moment;    /* of the last fault that had it fetched */
    bool disturbed;    /* other nodes took pages of it that were still needed, the last time */
    bool proven;       /* it has repeated, so one fault is enough to trigger it */
};

struct coherence_group_set {
    uint64_t live; /* a bit for each way */
    struct coherence_group ways[COHERENCE_GROUP_WAYS];
};

/* Starts zeroed, but for `grow`. */
struct coherence_groups {
    coherence_grow *grow;
    struct coherence_group_set *sets[COHERENCE_GROUP_SETS];
    struct coherence_group_set *all_sets; /* one block, made at the first need */
    struct coherence_ranges ranges;
    size_t compacted; /* how many of those were left by the last compaction */
};

void coherence_ranges_add(struct coherence_ranges *ranges, struct coherence_range range,
                          coherence_grow *grow);
void coherence_ranges_sort(struct coherence_ranges *ranges);

/* The set for `key`. If it has never had a group, NULL unless `create`. */
struct coherence_group_set *coherence_group_set(struct coherence_groups *groups, uint64_t key, bool create);
/* The range of the group that holds the page, or NULL. Valid until a page is added to any group. */
const struct coherence_range *coherence_group_find(const struct coherence_groups *groups,
                                                   const struct coherence_group *group, uint64_t page);
/* A free way, or else the least recently used one outside `kept`, whose group is removed. -1 if all are kept.
 */
int coherence_group_claim(struct coherence_group_set *set, uint64_t kept);

/* To write a group's pages, begin, and then add them in rising order. Its former ranges stay where they are
 * until the next compaction. */
void coherence_group_begin(struct coherence_groups *groups, struct coherence_group *group);
/* `page` is a range of one page. */
void coherence_group_add(struct coherence_groups *groups, struct coherence_group *group,
                         struct coherence_range page);
/* Reclaims unused ranges, if there are many. */
void coherence_group_compact(struct coherence_groups *groups);

#endif
