/* The origin's supervisor makes a job look like one process to its caller. Signals go to the origin, the job
 * ends when the origin does, a failure has one message, and no node outlives the job. For the main thread. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_SUPERVISOR_H
#define OPENPOP_LAUNCH_SUPERVISOR_SUPERVISOR_H

#include "common/job/job.h"
#include "tools/launch/supervisor/exit.h"

/* How to reach the other nodes of a job that spans machines. */
struct supervisor_remote {
    /* By node, readable once it has ended. The first is readable once the launcher has, or is -1. */
    const int *links;
    struct supervisor_exit (*receive_exit)(unsigned node);
    /* Sends what a handover needs for these nodes. */
    void (*hand_over)(int link, bool is_for_child);
    void (*dismiss)(void);
    bool signal_becomes_status; /* ssh cannot pass on death by a signal */
};

/* Whether this is the second job, of a wrapper's child (handover.h). */
extern bool supervisor_is_for_child;

/* Call this once the children are forked (children.h). It waits for the job, and ends as the origin did.
 * `remote_nodes` is NULL if all the nodes are children. */
_Noreturn void supervisor_run(unsigned nodes, const struct supervisor_remote *remote_nodes);

#endif
