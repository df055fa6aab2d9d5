/* How a job passes from one program to the next. At exec the origin's process becomes `openpop rejoin`
 * (cluster/exec.h), and the other nodes end. It calls the supervisor (control.h), which lends it what it
 * needs to start them again:
 *
 *   supervisor -> origin   a struct handover, the job's variables, the children's files (ending.h), and
 *                          for a job of several machines the origin's side of the meeting (origin.h)
 *   origin -> supervisor   the process id of each node that it starts on this machine, and an empty message
 *                          once all the nodes are on their way
 *
 * If the new program cannot span nodes, the origin only hangs up. */
#ifndef OPENPOP_TOOLS_HANDOVER_H
#define OPENPOP_TOOLS_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>

struct handover {
    uint32_t node_count;
    uint32_t child_count; /* the nodes on this machine that are the supervisor's children */
};

/* In the supervisor, before the origin starts: tells its cluster library how to come back. */
void handover_prepare(void);
bool handover_send(int link, struct handover handover);

/* In the origin. Sets those of the job's variables that the environment lacks. */
bool handover_receive(int link, struct handover *handover);
void handover_finish(int link);

/* Records the CPUs that the job has on this machine. */
void handover_note_cpus(void);
/* Goes back to those, unless the last program has chosen others. */
void handover_restore_cpus(void);

#endif
