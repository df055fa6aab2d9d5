/* The origin's side of the bootstrap (protocol.h). For the main thread. Unless a function says otherwise, a
 * failure ends the job with a message. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_ORIGIN_H
#define OPENPOP_LAUNCH_BOOTSTRAP_ORIGIN_H

#include "runtime/settings/settings.h"
#include "tools/launch/bootstrap/address.h"
#include "tools/launch/program/inspect.h"

/* What differs between launchers. Each field may be zero. */
struct bootstrap_launcher {
    const char *binding_advice; /* how to give a node more than one core */
    void (*after_job)(void);    /* called once the other nodes have been dismissed */
    const int *liveness;        /* by node, a descriptor that is readable once the node is gone */
    bool behind_ssh;            /* death by a signal must become an exit status */
    bool ends_with_parent;      /* a killed mpirun leaves its tasks running */
};

/* Waits until every node has connected, and wipes the caller's copy of the secret. Returns false and leaves
 * the message to the launcher if it fails. */
bool bootstrap_origin_gather(struct bootstrap_address *address, int listener, struct bootstrap_launcher given,
                             struct mesh_error *error);

/* The same for a wrapper's child (supervisor/handover.h), whose launcher is the first job's supervisor. */
void bootstrap_origin_gather_for_child(int supervisor);

/* Returns NULL if each gathered node was told to run `argv`, and otherwise a phrase about one that was not.
 */
const char *bootstrap_origin_compare(char **argv);

/* Lets the gathered nodes go, if there are any. Exiting does that too. */
void bootstrap_origin_dismiss(void);

/* Runs the program on the gathered nodes, and ends as it does. */
_Noreturn void bootstrap_origin_run(const struct settings *settings, const struct program *program,
                                    const struct program_inspection *inspection);
/* In the origin's process, after an exec: starts the other nodes again, and executes the program. */
_Noreturn void bootstrap_origin_rejoin(const struct settings *settings, const struct program *program,
                                       const struct program_inspection *inspection, int supervisor);

#endif
