/* The supervisor's socket, on which the job's processes on the origin's machine call it (job/launch.h). It
 * has an abstract name, so that it survives whatever they do to their descriptors. Only the same user is
 * heard.
 */
#ifndef OPENPOP_LAUNCH_CONTROL_H
#define OPENPOP_LAUNCH_CONTROL_H

#include <sys/types.h>

#include "common/job/launch.h"

/* Ends the process with a message if it fails. */
void control_listen(void);
/* -1 in a process that does not listen. */
int control_listener(void);
/* Of the socket that this process listens on, or has called. */
const char *control_name(void);

/* Returns a connection, or -1. */
int control_accept(pid_t *caller, struct job_launch_call *call);
/* With a reason of struct job_launch_call. Returns a connection, or -1. */
int control_call(const char *name, unsigned reason);

/* For 1 to JOB_MAX_NODES descriptors. Those received are closed on exec. */
bool control_send_descriptors(int link, const int descriptors[], unsigned count);
bool control_receive_descriptors(int link, int descriptors[], unsigned count);

#endif
