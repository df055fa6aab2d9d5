/* What a team shares during one measured execution of a HetProbe loop. It lies in the loop's slot. Any
 * member.
 *
 * A probing execution has three stretches, in rising order:
 *
 *     | one probe a thread | batches for early finishers | the split | a tail of batches |
 *
 * The early batches come from a cursor. The last thread to report its probe marks the cursor as decided,
 * which claims all that is left and publishes the split in one step. So no thread waits for another's
 * iterations: if the cursor reaches the end first, the split is empty. */
#ifndef OPENPOP_WORK_HETPROBE_EXECUTION_H
#define OPENPOP_WORK_HETPROBE_EXECUTION_H

#include "work/hetprobe_history.h"

/* The cursor's mark. Loops this long, which would take centuries, run in order. */
#define WORK_DECIDED (UINT64_C(1) << 63)

struct work_report {
    struct sched_sample probe;
    struct sched_sample whole;
};

struct work_execution {
    /* Set by the first thread to come. */
    struct work_history *history;
    const void *key;
    uint64_t tickets;
    enum sched_mode mode;
    unsigned lease;
    bool has_tail;
    uint64_t probe_size;
    uint32_t *weights; /* one a domain */

    /* With `weights`, the decision. In a probing execution, read it only after seeing the cursor's mark. */
    int node;
    double iteration_ns; /* sets the least batch of a pool, on which all must agree */
    struct sched_range split;

    _Atomic uint64_t cursor;
    _Atomic unsigned probed;
    _Atomic unsigned finished;
    struct work_report reports[]; /* one a thread */
};

/* The computing time of one ticket. A sample counts tickets as its iterations. */
static inline double work_sample_ticket_ns(const struct sched_sample *sample)
{
    return (double)sched_sample_work_ns(sample) / (double)BASE_MAX(sample->iterations, 1);
}

/* Every member calls this once. The loop has at least two tickets for each. */
struct work_execution *work_execution_join(struct team_thread *self, uint64_t tickets);

/* The last member to call decides. */
void work_execution_probed(struct work_execution *execution, const struct team_thread *self,
                           const struct sched_sample *probe);

/* The last member to call updates the probe cache. */
void work_execution_finished(struct work_execution *execution, const struct team_thread *self,
                             const struct sched_sample *whole);

#endif
