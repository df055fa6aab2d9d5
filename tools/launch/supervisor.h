/* Makes a job's processes look like one to the caller: signals go to the origin, the origin's end is the
 * job's end, a failure has one message, and no node outlives it. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_H
#define OPENPOP_LAUNCH_SUPERVISOR_H

#include <signal.h>

#include "common/job/job.h"
#include "tools/launch/ending.h"

/* For a job whose other nodes are not children. */
struct supervisor_links {
    unsigned node_count;
    int descriptors[JOB_MAX_NODES]; /* readable once that node has ended; the first, once the launcher has */
    struct ending (*hear)(unsigned node);
    bool (*lend)(int link);   /* to an origin that forms the job anew */
    void (*launch)(int link); /* a second job, for a wrapper's child */
    void (*dismiss)(void);
    bool signal_becomes_status;
};

struct supervisor {
    unsigned node_count;
    pid_t nodes[JOB_MAX_NODES]; /* 0 once reaped */
    const struct freestanding_words *words[JOB_MAX_NODES];
    sigset_t caller_mask;
    struct sigaction caller_child_action;
    struct supervisor_links links; /* may be set after supervisor_begin */
};

/* Whether the job is that of a wrapper's child (handover.h). */
extern bool supervisor_is_for_child;

/* From here on signals wait for supervisor_finish. */
void supervisor_begin(struct supervisor *supervisor);

/* Forks the next node, the origin first. Returns true in the child, which has the caller's signal mask and
 * dispositions, and dies with the supervisor. */
bool supervisor_fork(struct supervisor *supervisor);

/* The same in the origin's process, during a handover on `link`: the child is the supervisor's. */
bool supervisor_fork_sibling(int link, unsigned node);

/* Waits for the job, then ends as the origin did. */
_Noreturn void supervisor_finish(struct supervisor *supervisor);

#endif
