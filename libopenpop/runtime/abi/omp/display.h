/* OMP_DISPLAY_ENV and OMP_DISPLAY_AFFINITY. Only the thread that reads the settings calls these. */
#ifndef OPENPOP_ABI_OMP_DISPLAY_H
#define OPENPOP_ABI_OMP_DISPLAY_H

/* The first prints the settings, and the second makes threads print their affinity, if the user asked. */
void abi_environment_startup(void);
void abi_affinity_startup(void);

#endif
