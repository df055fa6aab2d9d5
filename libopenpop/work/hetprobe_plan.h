/* How a team divides the tickets of one execution of a HetProbe loop. Any member can work out any other's
 * part, and so act for one that is late. `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_HETPROBE_PLAN_H
#define OPENPOP_WORK_HETPROBE_PLAN_H

#include "work/hetprobe_execution.h"

/* How the members that have any weight divide a range. */
enum work_division {
    WORK_BY_WEIGHT,
    WORK_IN_TURNS,         /* of `batch` tickets */
    WORK_EQUAL_BATCHES,    /* of `batch`, to whoever is free */
    WORK_SHRINKING_BATCHES /* down to `batch`, to whoever is free */
};

struct work_plan {
    const struct sched_machine *machine; /* NULL for equal parts */
    const uint32_t *weights;
    struct sched_share share; /* the caller's own */
    enum work_division division;
    uint64_t batch;
    bool has_tail;
    unsigned last_member; /* whose part comes last */
};

/* Sets the plan by the execution's decision, and copies its weights to `weights`. */
void work_plan_follow(struct work_plan *plan, uint32_t *weights, const struct team_thread *self,
                      const struct work_execution *execution, uint64_t tickets);
void work_plan_equal_parts(struct work_plan *plan, const struct team_thread *self, uint64_t tickets);

struct sched_share work_plan_share(const struct work_plan *plan, const struct team_thread *self,
                                   unsigned member);

static inline bool work_plan_is_pooled(const struct work_plan *plan)
{
    return plan->division == WORK_EQUAL_BATCHES || plan->division == WORK_SHRINKING_BATCHES;
}

/* Piece number `index` of what the plan sets aside of `whole` for a share; false if there is none. */
bool work_plan_piece(const struct work_plan *plan, const struct sched_share *share, struct sched_range whole,
                     uint64_t index, struct sched_range *piece);

#endif
