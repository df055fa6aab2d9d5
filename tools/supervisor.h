/* Makes a job's processes look like one to the caller: signals go to the origin, the origin's end is the
 * job's end, and no node outlives it. */
#ifndef OPENPOP_TOOLS_SUPERVISOR_H
#define OPENPOP_TOOLS_SUPERVISOR_H

#include <signal.h>

#include "base/span.h"

struct supervisor {
    unsigned node_count;
    pid_t nodes[SPAN_MAX_NODES]; /* 0 once reaped */
    sigset_t caller_mask;
    struct sigaction caller_child_action;
    void (*after_nodes)(int origin_status); /* may be set after supervisor_begin */
};

/* From here on signals wait for supervisor_finish. */
void supervisor_begin(struct supervisor *supervisor);

/* Forks the next node, the origin first. Returns true in the child, which has the caller's signal mask and
 * dispositions, and dies with the supervisor. */
bool supervisor_fork(struct supervisor *supervisor);

/* Waits for the job, then ends as the origin did. */
_Noreturn void supervisor_finish(struct supervisor *supervisor);

#endif
