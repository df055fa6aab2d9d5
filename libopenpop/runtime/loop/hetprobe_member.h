/* For the member's own thread. */
#ifndef OPENPOP_LOOP_HETPROBE_MEMBER_H
#define OPENPOP_LOOP_HETPROBE_MEMBER_H

#include "runtime/loop/chunks.h"
#include "runtime/policy/hetprobe.h"

/* A member's place in a HetProbe loop: see loop/hetprobe.h. Ranges are of tickets. */
struct loop_hetprobe {
    unsigned stage;
    unsigned last_member;
    uint64_t tickets;
    uint64_t taken;                  /* from its own pool */
    const struct loop_plan *plan;    /* NULL before a probe's decision */
    struct loop_range split;         /* that the plan divides */
    struct loop_range rest;          /* for whoever is free; empty once it has run out */
    struct loop_guided_cursor guide; /* in that, across nodes */

    /* While members are absent: the pool with the lowest tickets, and where those of another begin. */
    struct loop_pool *lowest;
    uint64_t bound;

    struct loop_execution *execution; /* NULL if this one is not measured */
    uint64_t probe_size;              /* 0 if it has no probe */
    uint64_t early_batch;
    struct policy_sample start; /* the clock and the fault counters, as the thread began */
    bool counting;              /* hardware events, during its probe */
};

#endif
