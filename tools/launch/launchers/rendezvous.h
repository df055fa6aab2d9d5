/* Carries the origin's address between the tasks of a Slurm step that has no PMIx. The rendezvous file lies
 * in a folder that all nodes see, and only the user can read it. For the main thread. A failure ends the
 * process with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_RENDEZVOUS_H
#define OPENPOP_LAUNCH_LAUNCHERS_RENDEZVOUS_H

#include "tools/launch/bootstrap/address.h"

const char *launcher_rendezvous_folder(void);

/* The file lasts until launcher_rendezvous_remove, an exit, or a signal that asks the process to end. */
void launcher_rendezvous_publish(struct bootstrap_address *address);
void launcher_rendezvous_remove(void);

/* Returns false if the origin has not published yet. */
bool launcher_rendezvous_fetch(struct bootstrap_address *address);

#endif
