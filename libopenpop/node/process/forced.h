/* Forced migration (job/migration.h): moves the threads of a team that reaches no barrier. For a thread on
 * its private stack, without the lock. */
#ifndef OPENPOP_PROCESS_FORCED_H
#define OPENPOP_PROCESS_FORCED_H

#include "node/thread/thread.h"

void process_forced_open(void);

/* Tells every node which threads must go where. NULL withdraws that. */
void process_forced_set(const struct job_forced_migration *ranges);
/* The node to which the thread must migrate now, or else this one. It is sent at most once for each tick of
 * its timer, so that it makes progress even if it needs another node's node-local memory. */
unsigned process_forced_target(struct thread *thread);
/* For a thread that has just arrived. */
void process_forced_arrive(struct thread *thread);

#endif
