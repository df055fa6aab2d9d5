/* Carries the origin's address through the PMIx server of mpirun or srun. The library is loaded on demand.
 * For the main thread. A failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_PMIX_H
#define OPENPOP_LAUNCH_LAUNCHERS_PMIX_H

#include "tools/launch/bootstrap/address.h"

/* Both return NULL, or why the library cannot be used. Once open, it runs a thread until launcher_pmix_close.
 */
const char *launcher_pmix_load(void);
const char *launcher_pmix_open(void);
void launcher_pmix_close(void);

unsigned launcher_pmix_task_count(void);
/* Release with free(). NULL if the launcher does not say. */
char *launcher_pmix_host(unsigned rank);
void launcher_pmix_publish(struct bootstrap_address *address);

/* Returns false if the origin has not published yet. May wait for it. */
bool launcher_pmix_fetch(struct bootstrap_address *address);

#endif
