/* Finds out what a program would run and load in the present environment, without running any of it. For the
 * main thread. */
#ifndef OPENPOP_LAUNCH_PROGRAM_INSPECT_H
#define OPENPOP_LAUNCH_PROGRAM_INSPECT_H

#include "tools/launch/program/program.h"

struct program_obstacle {
    const char *phrase; /* such as "it is statically linked" */
    const char *advice; /* a sentence */
};

/* Its strings last as long as the process. */
struct program_inspection {
    const struct program_obstacle *obstacle; /* why it cannot span nodes; or NULL */
    struct program image;                    /* what the kernel starts: for a script, its interpreter */
    char *executable; /* the image's path; if that is ld.so, the program that it is given, or NULL */
    bool is_script;
    bool is_loadable;   /* it takes preloads; otherwise the fields below are not known */
    bool has_allocator; /* a library other than libc defines malloc */
    const char *openmp; /* the path of its OpenMP runtime; or NULL */
    const char *mpi;    /* the path of its MPI library; or NULL */
};

struct program_inspection program_inspect(const struct program *program);

/* Whether its own file asks for a shared AddressSanitizer. This starts no process. */
bool program_needs_asan(const struct program *program);

/* The paths of the libraries that a loadable image would load, or the names of missing ones, then NULL. */
char **program_libraries(const struct program *image);

#endif
