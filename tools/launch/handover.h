/* How a job's nodes pass to the next program. Its process becomes `openpop rejoin` (syscall/rejoin.h) and
 * calls the supervisor (control.h), which sends a struct handover and the job's variables.
 *
 * After the origin's exec the other nodes have ended, and the supervisor lends what it takes to start them
 * again: its children's files (ending.h) and, across machines, its side of the meeting (origin.h). The origin
 * sends the process id of each node that it starts on this machine, and an empty message once all the nodes
 * are on their way. If the new program cannot span nodes, it only hangs up.
 *
 * A wrapper's child becomes the supervisor of a second job on the same machines, while the wrapper's own
 * nodes idle. Across machines the first supervisor is its launcher, and sends it a contact and the listener.
 */
#ifndef OPENPOP_LAUNCH_HANDOVER_H
#define OPENPOP_LAUNCH_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct handover {
    uint32_t node_count;
    bool is_local; /* all the nodes are on this machine */
    bool is_for_child;
};

/* In the supervisor, before the origin starts: tells its cluster library how to come back. */
void handover_prepare(void);
bool handover_send(int link, struct handover handover);

/* Answers the offer of a wrapper's child, if executing `program` again would give the same process. `origin`
 * is the wrapper. */
void handover_admit_child(int link, pid_t child, const char *program, pid_t origin);

/* In `openpop rejoin`. Sets those of the job's variables that the environment lacks. */
bool handover_receive(int link, struct handover *handover);
void handover_finish(int link);

/* Records the CPUs that the job has on this machine. */
void handover_note_cpus(void);
/* Goes back to those, unless the last program has chosen others. */
void handover_restore_cpus(void);

#endif
