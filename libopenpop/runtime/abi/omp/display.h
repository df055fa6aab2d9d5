/* What the settings ask the runtime to print. */
#ifndef OPENPOP_ABI_OMP_DISPLAY_H
#define OPENPOP_ABI_OMP_DISPLAY_H

/* For when the settings have been read. They act on OMP_DISPLAY_ENV and OMP_DISPLAY_AFFINITY. */
void abi_environment_startup(void);
void abi_affinity_startup(void);

#endif
