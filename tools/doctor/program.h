/* The checks of a program, which is not run. For the main thread. */
#ifndef OPENPOP_DOCTOR_PROGRAM_H
#define OPENPOP_DOCTOR_PROGRAM_H

#include "tools/launch/program/program.h"

/* Returns whether it was linked with OpenMP. */
bool doctor_check_program(const struct program *program, bool can_run);

#endif
