/* Adds up how long this node's CPUs run the program's own code. Any thread, on a private stack. */
#ifndef OPENPOP_TRANSPORT_ACTIVITY_H
#define OPENPOP_TRANSPORT_ACTIVITY_H

#include "common/job/job.h"

void transport_activity_open(unsigned cpu_count);

/* +1 when a thread returns to the program's code, -1 when it leaves it. */
void transport_activity_count_working(int change);
/* The service thread takes a CPU from the program while it serves. */
void transport_activity_count_serving(int change);

/* Fills in work_ns and busy_ns. */
void transport_activity_read(struct job_activity *activity);

#endif
