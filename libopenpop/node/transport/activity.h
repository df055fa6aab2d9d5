/* Adds up how long this node's CPUs run the program's own code. Threads count in stripes, each with its own
 * lock. Any thread, on a private stack. */
#ifndef OPENPOP_TRANSPORT_ACTIVITY_H
#define OPENPOP_TRANSPORT_ACTIVITY_H

#include "common/job/job.h"

void transport_activity_open(unsigned cpu_count, unsigned channel_count);

/* +1 when the thread in that slot returns to the program's code, -1 when it leaves it. */
void transport_activity_count_working(unsigned slot, int change);
/* A channel's service thread takes a CPU from the program while it serves. */
void transport_activity_count_serving(unsigned channel, int change);

/* Fills in work_ns and busy_ns. Needs the progress lock. */
void transport_activity_read(struct job_activity *activity);

#endif
