/* The origin's side of a meeting (meeting.h). A failure after the gathering ends the job with a message. */
#ifndef OPENPOP_LAUNCH_ORIGIN_H
#define OPENPOP_LAUNCH_ORIGIN_H

#include "runtime/settings/settings.h"
#include "tools/launch/address.h"
#include "tools/launch/inspection.h"

/* What differs between launchers. */
struct origin_launcher {
    const char *binding_advice; /* how to give a node more than one core; or NULL */
    void (*after_job)(void);    /* called once the other nodes have been told to end; or NULL */
    void (*name_hosts)(void);   /* calls ending_set_host, after an early failure; or NULL */
    const int *lifelines;       /* by node, readable once it is gone; or NULL if only its connection tells */
    /* Talks to a node that has arrived. Returns false, with errno, if the link fails. May be NULL. */
    bool (*admit)(unsigned node, int link);
    bool behind_ssh;       /* death by a signal must become a status */
    bool ends_with_parent; /* a killed mpirun leaves its tasks running */
};

/* Waits until every node has called. The launcher reports a failure, since it knows the hosts. */
bool origin_gather(struct address *contact, int listener, struct origin_launcher launcher,
                   struct mesh_error *error);

/* The same in a wrapper's child (handover.h), where a failure ends the process. Returns the number of nodes.
 */
unsigned origin_gather_again(int supervisor);

/* Lets the gathered nodes go, if there are any. Exiting does that too. */
void origin_dismiss(void);

/* Runs the program on the gathered nodes, and ends as it does. */
_Noreturn void origin_launch(const struct settings *settings, const struct program *program,
                             const struct inspection *inspection);
/* In the origin's process, after a handover: meets the other nodes again, and executes the program. */
_Noreturn void origin_rejoin(const struct settings *settings, const struct program *program,
                             const struct inspection *inspection, int supervisor);

#endif
