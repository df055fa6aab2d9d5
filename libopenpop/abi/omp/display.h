/* What the settings ask the runtime to print. */
#ifndef OPENPOP_ABI_OMP_DISPLAY_H
#define OPENPOP_ABI_OMP_DISPLAY_H

/* For the library's constructor, after base_span_find. They act on OMP_DISPLAY_ENV and OMP_DISPLAY_AFFINITY.
 */
void abi_environment_startup(void);
void abi_affinity_startup(void);

#endif
