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
#ifndef OPENPOP_LOOP_HETPROBE_EXECUTION_H
#define OPENPOP_LOOP_HETPROBE_EXECUTION_H

#include "runtime/loop/range.h"
#include "runtime/policy/history.h"
#include "runtime/team/team.h"

/* The cursor's mark. Loops this long, which would take centuries, run in order. */
#define LOOP_DECIDED (UINT64_C(1) << 63)

struct loop_report {
    struct policy_sample probe;
    struct policy_sample whole;
};

struct loop_execution {
    /* Set by the first thread to come. */
    struct policy_history *history;
    const void *key;
    uint64_t chunks;
    enum policy_mode mode;
    unsigned lease;
    bool has_tail;
    uint64_t probe_size;
    uint32_t *weights; /* one a domain */

    /* With `weights`, the decision. In a probing execution, read it only after seeing the cursor's mark. */
    int node;
    double iteration_ns; /* sets the least batch of a pool, on which all must agree */
    struct loop_range split;

    _Atomic uint64_t cursor;
    _Atomic unsigned probed;
    _Atomic unsigned finished;
    struct loop_report reports[]; /* one a thread */
};

/* The computing time of one chunk. A sample counts chunks as its iterations. */
static inline double loop_sample_chunk_ns(const struct policy_sample *sample)
{
    return (double)policy_sample_work_ns(sample) / (double)BASE_MAX(sample->iterations, 1);
}

/* Every member calls this once. The loop has at least two chunks for each. */
struct loop_execution *loop_execution_join(struct team_thread *self, uint64_t chunks);

/* The last member to call decides. */
void loop_execution_probed(struct loop_execution *execution, const struct team_thread *self,
                           const struct policy_sample *probe);

/* The last member to call updates the probe cache. */
void loop_execution_finished(struct loop_execution *execution, const struct team_thread *self,
                             const struct policy_sample *whole);

#endif
