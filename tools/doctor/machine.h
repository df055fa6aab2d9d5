/* The checks of this machine and this installation. For the main thread. */
#ifndef OPENPOP_DOCTOR_MACHINE_H
#define OPENPOP_DOCTOR_MACHINE_H

#include <stdbool.h>

/* Returns whether the installation can run programs at all. */
bool doctor_check_machine(void);

#endif
