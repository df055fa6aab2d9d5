/* Checks what a job of several nodes needs from this build and this kernel. For the main thread. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_SYSTEM_H
#define OPENPOP_LAUNCH_BOOTSTRAP_SYSTEM_H

#include <stdbool.h>

/* What is missing, as a phrase that lasts until the next call; or NULL. Leaves the process as it was. */
const char *bootstrap_system_obstacle(void);

#ifdef OPENPOP_CLUSTER
/* The single checks, for `openpop doctor`. */
const char *bootstrap_system_layout_obstacle(void);
const char *bootstrap_system_fault_obstacle(void);
const char *bootstrap_system_dispatch_obstacle(void);

/* Without it, faults are caught with mprotect. */
bool bootstrap_system_has_userfaultfd(void);
#endif

/* Turns address randomisation off from the next exec on. Sets errno if it fails. */
bool bootstrap_system_fix_layout(void);

#endif
