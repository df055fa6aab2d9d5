/* The supervisor's control socket, on which the job's processes on the origin's machine make requests
 * (common/job/launch.h). It has an abstract name, so they find it whatever they have done to their
 * descriptors. Both ends refuse another user. For the main thread. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_CONTROL_H
#define OPENPOP_LAUNCH_SUPERVISOR_CONTROL_H

#include <sys/types.h>

#include "common/job/launch.h"

/* Ends the process with a message if it fails. */
void supervisor_control_listen(void);
int supervisor_control_listener(void);
/* Of the socket that this process listens on, or has called. */
const char *supervisor_control_name(void);

/* Both return a connection, or -1. `reason` is one of struct job_launch_call. */
int supervisor_control_accept(pid_t *caller, struct job_launch_call *call);
int supervisor_control_call(const char *name, unsigned reason);

#endif
