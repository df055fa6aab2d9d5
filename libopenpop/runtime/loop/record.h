/* What one member of a team remembers about the program's loops. For its own thread alone.
 *
 * A record lets the member choose how to run a loop without asking the others. That is correct only
 * because every member holds the same records at the same loop. So a record may be added, changed or
 * dropped only for reasons that all members see alike. */
#ifndef OPENPOP_LOOP_RECORD_H
#define OPENPOP_LOOP_RECORD_H

#include "runtime/loop/hetprobe_plan.h"

struct loop_record {
    void (*function)(void *); /* NULL if unused */
    unsigned variant;

    /* See loop/trial.h. */
    bool has_passed;
    unsigned failures;
    unsigned backoff; /* executions before the next trial */

    /* See loop/dispenser.c. Members may differ in this. */
    uint64_t first_batch_size;

    /* HetProbe repeats `plan` for `lease` more executions. */
    unsigned lease;
    struct loop_plan plan;
    uint32_t weights[]; /* the plan's, one a domain */
};

/* The record of the loop that the member begins in a team of several; zeroed if it is new. It stays valid
 * until the next call. */
struct loop_record *loop_record_find(struct team_thread *self);

#endif
