/* A job of several nodes inside one process. A thread's node is a number that it carries; a post is done by
 * its sender. It ends the process if a thread waits on, or wakes, memory that is local to another node. */
#ifndef OPENPOP_TESTSUITE_TEAM_FAKE_JOB_H
#define OPENPOP_TESTSUITE_TEAM_FAKE_JOB_H

#include "common/job/job.h"

/* Node 0 has domains 0 and 1, node 1 has 2 to 4, and node 2 has 5. */
#define FAKE_NODES 3
#define FAKE_DOMAINS 6
#define FAKE_CPUS 10

struct fake_counts {
    _Atomic long posts;
    _Atomic long claims;    /* from other nodes */
    _Atomic long variables; /* starts that had some */
    _Atomic long phases;
    _Atomic long local_blocks;
};

extern struct fake_counts fake_counts;

/* -1 for shared memory. */
int fake_node_of(const void *address);

#endif
