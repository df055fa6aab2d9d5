/* One clock for the job: the origin's. On the other nodes the vDSO is replaced by one that adds an offset, so
 * every way to read the time through libc agrees. A thread never sees the time go back because it has moved.
 * Any thread, without the hub's lock. */
#ifndef OPENPOP_PROCESS_CLOCK_H
#define OPENPOP_PROCESS_CLOCK_H

#include "common/arch/context.h"
#include "node/linux/maps.h"

void process_clock_open(struct linux_mapping vdso);
/* At the origin, before any thread leaves it. */
void process_clock_share(void);

/* A time on the job's monotonic clock, no earlier than any that a thread has seen on this node. */
uint64_t process_clock_now(void);
/* Somebody who has seen this time has just arrived. */
void process_clock_reach(uint64_t time);

/* The thread is inside the vDSO, which differs between nodes, and must not move. */
bool process_clock_is_reading(const struct arch_context *context);

#endif
