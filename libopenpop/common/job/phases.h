/* A team's starts, barriers and joins, as one thread of each of its nodes makes them. The nodes form a tree,
 * with the origin at its root. These calls send the tree's posts (job/messages.h), and let the pages of the
 * region's variables and of its reductions travel in the same messages. */
#ifndef OPENPOP_JOB_PHASES_H
#define OPENPOP_JOB_PHASES_H

#include "common/job/messages.h"

/* Where a post goes. */
struct job_target {
    void *to;
    _Atomic uint32_t *event;
};

/* What a node's threads run between a start or a barrier and the next barrier or the join. */
struct job_phase {
    uint64_t key;          /* the place in the program; 0 if the tree is about to change */
    const void *variables; /* at the start of a region: its data, or NULL */
    unsigned threads;      /* on this node */
    unsigned child_count;
    struct job_target children[JOB_FAN_OUT];
};

struct job_phases {
    /* Posts the same bytes to each child. Only the origin's key and variables count. */
    void (*begin)(const struct job_phase *phase, const void *from, size_t size);
    /* All threads of this node have arrived. `had_tasks`: they may have had to help with tasks. */
    void (*arrive)(bool had_tasks);
    /* So have those of the children. Posts `word` to the parent, except on the origin. */
    void (*end)(struct job_target parent, uint64_t word, bool ends_region);
    /* A hint, from any thread of the team: it is about to take this lock, which may guard a reduction. */
    void (*lock)(const void *word);
};

#endif
