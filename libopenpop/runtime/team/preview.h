/* The team that a program's first region would get, worked out without starting its threads. For a process
 * with one thread; may measure the CPUs, as that region would. */
#ifndef OPENPOP_TEAM_PREVIEW_H
#define OPENPOP_TEAM_PREVIEW_H

#include "runtime/team/layout.h"

struct team_preview {
    unsigned size;
    struct team_binding *bindings; /* only their positions are set; release with free() */
};

/* For a region without clauses. */
struct team_preview team_preview(void);

#endif
