/* Which OpenMP constructs the program's code has, so that advice can fit it. A construct that is found is
 * there. One that is not found may be there too: in a stripped file, in another library, or behind a pointer.
 */
#ifndef OPENPOP_TOOLS_REPORT_CONSTRUCTS_H
#define OPENPOP_TOOLS_REPORT_CONSTRUCTS_H

#include "tools/report/places.h"

enum construct {
    CONSTRUCT_DYNAMIC_LOOP = 1, /* the runtime hands out its chunks */
    CONSTRUCT_TASKS = 2,
    CONSTRUCT_LOCKS = 4, /* or `critical` */
};

/* By the entry points that its outlined function calls. */
unsigned report_constructs_of_region(uint64_t function);

/* Those of the region in which the place had faults, but no dynamic loop if the source shows it in a static
 * one. */
unsigned report_constructs_around(const struct place *place);

/* Whether the place is a directive with a reduction clause. Compilers give that line to the code that
 * combines the threads' results. */
bool report_constructs_is_reduction(const struct place *place);

#endif
