/* What the report concludes from a profile, in words. docs/report.md lists the conditions of each finding. */
#ifndef OPENPOP_TOOLS_REPORT_FINDINGS_H
#define OPENPOP_TOOLS_REPORT_FINDINGS_H

#include "tools/report/profile.h"

#define FINDING_PLACES 3
/* Of the run. A finding is judged against the parallel part, unless it is even smaller than this. */
#define FINDINGS_LEAST_PART 0.002

struct finding {
    const char *kind;  /* for programs */
    const char *title; /* begins with a capital, and names a place */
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
    struct sentences notes; /* on what the report could not see */
};

void findings_draw(struct findings *findings, const struct profile *profile);

/* What it costs, as a sentence. */
const char *findings_cost(const struct finding *finding);

/* The steps of findings_draw, in order. */
void findings_of_regions(struct findings *findings, const struct profile *profile);
void findings_of_sharing(struct findings *findings, const struct profile *profile);
void findings_note_limits(struct findings *findings, const struct profile *profile);

#define FINDINGS_TINY_REGIONS "tiny_regions"

#endif
