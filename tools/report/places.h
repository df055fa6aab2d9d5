/* Places in the program: a source line, or failing that a function, or failing that an instruction. There is
 * one struct for each, which never moves. Past a limit, all further ones are the same nameless place. */
#ifndef OPENPOP_TOOLS_REPORT_PLACES_H
#define OPENPOP_TOOLS_REPORT_PLACES_H

#include "tools/report/modules.h"
#include "tools/report/tally.h"

struct place {
    struct tally tally; /* first, for report_tally_by_cost */
    const char *text;   /* such as "solve.c:41" */
    const char *file;   /* NULL without debug information */
    unsigned line;
    const char *function;        /* NULL without symbols */
    const char *short_function;  /* likewise */
    const struct module *module; /* NULL if unknown */
    uint64_t offset;             /* in the module's file, of the first instruction that was seen */
    const char *inside;          /* the library's function in which the faults happened, or NULL */
    bool is_region;              /* the place is only the region that led there */
    bool is_library;             /* not the program's own code */
    uint64_t region;             /* of its latest fault in one, or 0 */
    struct vote vote;
};

struct place *report_places_of_code(uint64_t instruction);
struct place *report_places_of_call(uint64_t return_address);

/* The line that calls the inlined function which makes that call. NULL if no inlined function does. */
struct place *report_places_of_inlined_caller(uint64_t return_address);

/* The directive of a region, by its outlined function. */
struct place *report_places_of_region(uint64_t function);

/* A `single`, by the return address of its call: the directive or the start of its block. */
struct place *report_places_of_single(uint64_t return_address);

/* A fault in a library counts for the line that called it, or else for its region. One in a function that was
 * inlined from another file names the caller too. */
struct place *report_places_of_fault(const struct trace_fault *fault);

/* Those with faults, the costliest first. */
struct place **report_places_ranked(size_t *count);

/* The one that more than half of its faults are on, or NULL. */
static inline const struct object *report_places_main_object(const struct place *place)
{
    return 2 * place->vote.faults > place->tally.faults ? place->vote.object : NULL;
}

bool report_places_overflowed(void);

#endif
