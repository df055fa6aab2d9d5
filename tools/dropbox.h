/* Carries the contact between the tasks of a Slurm step that has no PMIx: in a file that only the user can
 * read, in a folder that all nodes see. Every failure ends the process with a message. */
#ifndef OPENPOP_TOOLS_DROPBOX_H
#define OPENPOP_TOOLS_DROPBOX_H

#include "contact.h"

const char *dropbox_folder(void);

/* The file lasts until dropbox_remove, an exit, or a signal that asks the process to end. */
void dropbox_publish(struct contact *contact);
void dropbox_remove(void);

/* Returns false if the origin has not published yet. */
bool dropbox_fetch(struct contact *contact);

#endif
