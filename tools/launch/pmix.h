/* Carries the contact through the PMIx server of mpirun or srun. The library is loaded on demand. Every
 * failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_PMIX_H
#define OPENPOP_LAUNCH_PMIX_H

#include "tools/launch/address.h"

/* Both return NULL, or why the library cannot be used. Once open, it runs a thread until pmix_close. */
const char *pmix_load(void);
const char *pmix_open(void);
void pmix_close(void);

unsigned pmix_task_count(void);
/* Release with free(). NULL if the launcher does not say. */
char *pmix_host(unsigned rank);
void pmix_publish(struct address *contact);

/* Returns false if the origin has not published yet. May wait for it. */
bool pmix_fetch(struct address *contact);

#endif
