/* Each node's process shares a memfd with its supervisor. It holds the job's description, the message with
 * which the node failed, and the state of the origin's process (common/job/launch.h). Files are numbered like
 * the supervisor's children. For the main thread. A failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_JOB_FILE_H
#define OPENPOP_LAUNCH_SUPERVISOR_JOB_FILE_H

#include "common/freestanding/freestanding.h"
#include "common/job/launch.h"

/* RLIMIT_FSIZE applies to a memfd too, and a process that passes it gets SIGXFSZ. */
bool supervisor_file_fits(void);

/* Creates the file if this child is the next and has none yet. */
void supervisor_file_create(unsigned child);
const struct freestanding_failure *supervisor_file_message(unsigned child);

/* In the child: closes the other files. From now on COMMAND_FAIL writes to this one and prints nothing. */
void supervisor_file_select(unsigned child);
/* Both are of the selected file, which in the supervisor is the first. */
int supervisor_file_descriptor(void);
struct job_launch_process *supervisor_file_process(void);

/* For a forked process that will supervise children of its own. */
void supervisor_file_close_all(void);

/* Pass all the files to an origin that starts the nodes again. They fail as command/message.h says. */
bool supervisor_file_send_all(int link);
bool supervisor_file_receive_all(int link, unsigned count);

#endif
