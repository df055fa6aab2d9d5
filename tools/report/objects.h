/* The program's data as the user knows it: a global, all heap blocks from one line, a stack. Follows the
 * trace's records of memory in order of time. There is one struct for each object, which never moves. */
#ifndef OPENPOP_TOOLS_REPORT_OBJECTS_H
#define OPENPOP_TOOLS_REPORT_OBJECTS_H

#include "tools/report/places.h"

enum object_kind {
    OBJECT_GLOBAL,
    OBJECT_HEAP,
    OBJECT_MAPPING,
    OBJECT_STACK,
    OBJECT_OTHER
};

struct object {
    struct tally tally; /* first, for report_tally_by_cost */
    enum object_kind kind;
    const char *name;           /* fits in a sentence */
    const struct place *site;   /* of the allocation, or NULL */
    const struct place *caller; /* of the function that holds it, or NULL */
    uint64_t size;              /* of the largest block; 0 if unknown */
};

struct object_hit {
    struct object *object;
    uint64_t start; /* of the variable or block; 0 if unknown */
};

void report_objects_allocate(const struct trace_memory *record);
void report_objects_release(const struct trace_release *record);

/* Always finds one, if only "other memory". */
struct object_hit report_objects_find(uint64_t address);

const char *report_objects_kind_name(enum object_kind kind);

/* Those with faults, the costliest first. */
struct object **report_objects_ranked(size_t *count);

bool report_objects_overflowed(void);

#endif
