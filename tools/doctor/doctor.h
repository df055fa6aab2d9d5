/* What the parts of `openpop doctor` share. */
#ifndef OPENPOP_DOCTOR_DOCTOR_H
#define OPENPOP_DOCTOR_DOCTOR_H

#include <stdbool.h>

#include "tools/launch/program.h"

/* Each prints one finding. A note is about something that jobs can do without. */
void doctor_ok(const char *topic, const char *format, ...) __attribute__((format(printf, 2, 3)));
void doctor_note(const char *topic, const char *advice, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void doctor_problem(const char *topic, const char *advice, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct doctor_trial {
    bool succeeded;
    char *output; /* with its errors; release with free() */
};

/* Runs `path` for a limited time. `prepare` may be NULL, or sets up the new process. */
struct doctor_trial doctor_try(const char *path, char *const argv[], void (*prepare)(void));

/* Returns whether the installation can run programs at all. */
bool doctor_check_machine(void);
/* Returns whether it was linked with OpenMP. */
bool doctor_check_program(const struct program *program, bool can_run);

int doctor_main(char **argv);

#endif
