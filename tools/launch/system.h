/* What a job of several nodes needs from this build and this kernel. */
#ifndef OPENPOP_LAUNCH_SYSTEM_H
#define OPENPOP_LAUNCH_SYSTEM_H

#include <stdbool.h>

/* What is missing, as a phrase that lasts until the next call; or NULL. Leaves the process as it was. */
const char *system_obstacle(void);

#ifdef OPENPOP_CLUSTER
/* Its parts. */
const char *system_layout_obstacle(void);
const char *system_fault_obstacle(void);
const char *system_dispatch_obstacle(void);

/* Without it, faults are caught with mprotect. */
bool system_has_userfaultfd(void);
#endif

/* Turns address randomisation off from the next exec on. Sets errno if it fails. */
bool system_fix_layout(void);

#endif
