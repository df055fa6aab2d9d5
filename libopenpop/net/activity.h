/* Adds up how long this node's CPUs run the program's own code. Any thread, on a private stack. */
#ifndef OPENPOP_NET_ACTIVITY_H
#define OPENPOP_NET_ACTIVITY_H

#include "base/span.h"

void net_activity_open(unsigned cpu_count);

/* +1 when a thread returns to the program's code, -1 when it leaves it. */
void net_activity_count_working(int change);
/* The service thread takes a CPU from the program while it serves. */
void net_activity_count_serving(int change);

/* Fills in work_ns and busy_ns. */
void net_activity_read(struct span_activity *activity);

#endif
