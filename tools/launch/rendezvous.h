/* Carries the contact between the tasks of a Slurm step that has no PMIx: in a file that only the user can
 * read, in a folder that all nodes see. Every failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_RENDEZVOUS_H
#define OPENPOP_LAUNCH_RENDEZVOUS_H

#include "tools/launch/address.h"

const char *rendezvous_folder(void);

/* The file lasts until rendezvous_remove, an exit, or a signal that asks the process to end. */
void rendezvous_publish(struct address *contact);
void rendezvous_remove(void);

/* Returns false if the origin has not published yet. */
bool rendezvous_fetch(struct address *contact);

#endif
