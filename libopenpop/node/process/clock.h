/* One clock for the job: the origin's. The other nodes add an offset to their own, and a thread never sees
 * the time go back because it has migrated. Any thread on its private stack, without the lock. */
#ifndef OPENPOP_PROCESS_CLOCK_H
#define OPENPOP_PROCESS_CLOCK_H

#include "node/thread/thread.h"

void process_clock_open(void);

/* Reads one of the job's clocks on a node other than the origin. Returns 0 if it must be read at home. */
uint64_t process_clock_read(struct thread *thread, clockid_t clock);
/* A time on the job's monotonic clock, no earlier than any that a thread has seen on this node. */
uint64_t process_clock_now(void);
/* Keeps this node's clock from showing less than `time`, which an arriving thread may have seen. */
void process_clock_reach(uint64_t time);

#endif
