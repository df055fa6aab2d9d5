/* How a team divides the chunks of one execution of a HetProbe loop. Any member can work out any other's
 * part, and so act for one that is late. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_HETPROBE_PLAN_H
#define OPENPOP_LOOP_HETPROBE_PLAN_H

#include "runtime/loop/hetprobe_execution.h"

/* How the members that have any weight divide a range. */
enum loop_division {
    LOOP_BY_WEIGHT,
    LOOP_IN_TURNS,         /* of `batch` chunks */
    LOOP_EQUAL_BATCHES,    /* of `batch`, to whoever is free */
    LOOP_SHRINKING_BATCHES /* down to `batch`, to whoever is free */
};

struct loop_plan {
    const struct policy_machine *machine; /* NULL for equal parts */
    const uint32_t *weights;
    struct policy_share share; /* the caller's own */
    enum loop_division division;
    uint64_t batch;
    bool has_tail;
    unsigned last_member; /* whose part comes last */
};

/* Sets the plan by the execution's decision, and copies its weights to `weights`. */
void loop_plan_follow(struct loop_plan *plan, uint32_t *weights, const struct team_thread *self,
                      const struct loop_execution *execution, uint64_t chunks);
void loop_plan_equal_parts(struct loop_plan *plan, const struct team_thread *self, uint64_t chunks);

struct policy_share loop_plan_share(const struct loop_plan *plan, const struct team_thread *self,
                                    unsigned member);

static inline bool loop_plan_is_pooled(const struct loop_plan *plan)
{
    return plan->division == LOOP_EQUAL_BATCHES || plan->division == LOOP_SHRINKING_BATCHES;
}

/* Equal weights give the static schedule's blocks, so that data stays where static loops left it. */
struct loop_range loop_plan_part(const struct policy_share *share, struct loop_range whole);

/* Piece number `index` of what the plan sets aside of `whole` for a share; false if there is none. */
bool loop_plan_piece(const struct loop_plan *plan, const struct policy_share *share, struct loop_range whole,
                     uint64_t index, struct loop_range *piece);

#endif
