/* What one member of a team keeps for HetProbe: its place in the current loop, and its leases. For its own
 * thread alone.
 *
 * A lease lets the member repeat a plan without asking anyone. That is right only because every member holds
 * the same leases at the same loop, so all that adds, uses or drops one must follow from what all members see
 * alike.
 */
#ifndef OPENPOP_WORK_HETPROBE_MEMBER_H
#define OPENPOP_WORK_HETPROBE_MEMBER_H

#include "sched/chunks.h"
#include "work/hetprobe_execution.h"

/* How the members that have any weight divide a range. */
enum work_division {
    WORK_BY_WEIGHT,
    WORK_IN_TURNS,        /* of `chunk` iterations */
    WORK_EQUAL_CHUNKS,    /* of `chunk`, to whoever is free */
    WORK_SHRINKING_CHUNKS /* down to `chunk`, to whoever is free */
};

struct work_plan {
    struct sched_share share;
    enum work_division division;
    uint64_t chunk;
    bool has_tail;
};

struct work_lease {
    void (*function)(void *); /* NULL if unused */
    unsigned variant;
    unsigned left; /* executions */
    struct work_plan plan;
};

enum work_stage {
    WORK_PROBE,
    WORK_REPORT,
    WORK_EARLY,
    WORK_PART,
    WORK_TURNS,
    WORK_POOL,
    WORK_END,
};

struct work_member {
    enum work_stage stage;
    const void *key;
    struct work_plan plan;
    struct sched_range range;         /* that the plan divides */
    uint64_t round;                   /* of turns */
    struct sched_guided_cursor guide; /* of a pool across nodes */
    uint64_t iterations;              /* handed out so far */

    struct work_execution *execution; /* NULL if this one is not measured */
    struct sched_sample start;        /* the clock and the fault counters, as the thread began */
    bool counting;                    /* hardware events, during its probe */

    const struct team_layout *layout; /* that the leases are for */
    unsigned capacity;                /* a power of two */
    unsigned used;
    struct work_lease leases[];
};

/* The lease for the loop that the member begins, with `left` 0 if it has none. Afterwards self->loop.hetprobe
 * is the member's state. */
struct work_lease *work_member_lease(struct team_thread *self);

#endif
