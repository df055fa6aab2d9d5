/* What a program would run and load in the present environment, found out without running any of it. */
#ifndef OPENPOP_LAUNCH_INSPECTION_H
#define OPENPOP_LAUNCH_INSPECTION_H

#include "tools/launch/program.h"

struct inspection_obstacle {
    const char *phrase; /* such as "it is statically linked" */
    const char *advice; /* a sentence */
};

/* Its parts last as long as the process. */
struct inspection {
    const struct inspection_obstacle *obstacle; /* why it cannot span nodes; or NULL */
    struct program image;                       /* what the kernel starts: for a script, its interpreter */
    char *executable;                           /* the image's path, or what a loader as the image is given */
    bool is_script;
    bool is_loadable; /* it takes preloads. Otherwise the rest is not known. */
    bool has_openmp;
    bool has_allocator; /* a library of its own defines malloc */
};

struct inspection inspection_make(const struct program *program);

/* Whether its own file asks for a shared AddressSanitizer. This starts no process. */
bool inspection_needs_asan(const struct program *program);

/* The paths of the libraries that a loadable image would load, or the names of missing ones, then NULL. */
char **inspection_libraries(const struct program *image);

bool inspection_is_openmp_library(const char *name);

#endif
