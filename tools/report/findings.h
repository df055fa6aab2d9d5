/* What the report concludes from a profile, in words. */
#ifndef OPENPOP_TOOLS_REPORT_FINDINGS_H
#define OPENPOP_TOOLS_REPORT_FINDINGS_H

#include "tools/report/profile.h"

#define FINDING_PLACES 3
/* A finding is weighed against the time in regions, but must also cost at least this share of the whole run.
 */
#define FINDINGS_LEAST_PART 0.002

struct finding {
    const char *kind;  /* for programs */
    const char *title; /* begins with a capital, and names a place */
    const char *cost;  /* `ns` and `faults` as a sentence */
    const char *evidence;
    const char *advice;
    double ns; /* lost, over all threads */
    uint64_t faults;
    const struct object *object;                /* or NULL */
    const struct place *places[FINDING_PLACES]; /* NULL after the last */
};

/* Shares of the threads' time, which add up to 1. */
struct breakdown {
    double work;
    double faults;
    double barriers;
    double serial; /* the other threads are idle */
};

struct sentences {
    const char **items;
    size_t count;
};

struct findings {
    struct breakdown breakdown;
    struct sentences verdict;
    struct finding *items; /* the costliest first */
    size_t count;
    size_t left_out;
    struct sentences notes; /* on what the report could not see */
};

/* Each of these adds to `findings`. Call them in this order. */
void report_findings_of_regions(struct findings *findings, const struct profile *profile);
void report_findings_of_sharing(struct findings *findings, const struct profile *profile);
void report_findings_note_limits(struct findings *findings, const struct profile *profile);

#define FINDINGS_TINY_REGIONS "tiny_regions"

#endif
