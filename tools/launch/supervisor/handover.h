/* How a job's nodes pass to the next program, when the present one is a wrapper such as a script. The next
 * program's process first executes `openpop rejoin`, which calls the supervisor (control.h). That answers
 * with a struct supervisor_handover and the job's variables. There are two cases.
 *
 * The origin has called exec. The other nodes' processes have ended, and the origin starts them again, so the
 * supervisor also sends its children's files (job_file.h) and, across machines, its connections to the other
 * supervisors. The origin sends back the process ID of each node that it starts on this machine, and an empty
 * message when all are started. If the new program cannot span nodes, it only closes the connection.
 *
 * The origin has started a child. That becomes the supervisor of a second job on the same machines, while the
 * wrapper's own nodes idle. Across machines the first supervisor acts as the second job's launcher.
 *
 * For the main thread. The functions that return bool fail as command/message.h says. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_HANDOVER_H
#define OPENPOP_LAUNCH_SUPERVISOR_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct supervisor_handover {
    uint32_t node_count;
    bool is_local; /* all the nodes are on this machine */
    bool is_for_child;
};

/* In the supervisor, before the origin starts. Opens the control socket, and tells the node library how to
 * run `openpop rejoin`. */
void supervisor_handover_prepare(void);

/* Lets a wrapper's child become `openpop rejoin`, if executing `program` again would give the same process.
 * `origin` is the wrapper. */
void supervisor_handover_admit_child(int link, pid_t child, const char *program, pid_t origin);

bool supervisor_handover_send(int link, struct supervisor_handover handover);

/* In `openpop rejoin`. Sets those of the job's variables that the environment lacks. After an exec, it also
 * gives the process all the CPUs that the job has on this machine, to be divided again. */
bool supervisor_handover_receive(int link, struct supervisor_handover *handover);
void supervisor_handover_finish(int link);

#endif
