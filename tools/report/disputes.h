/* The faults that one object has for one cause, with the places that take part. */
#ifndef OPENPOP_TOOLS_REPORT_DISPUTES_H
#define OPENPOP_TOOLS_REPORT_DISPUTES_H

#include "tools/report/pages.h"

#define DISPUTE_PARTIES 8

struct party {
    const struct place *place; /* NULL after the last */
    uint64_t weight;
    bool write;
    bool serial;
};

struct dispute {
    const struct object *object;
    const struct object *neighbour; /* in false sharing, the other object on the page; else `object` again */
    enum cause cause;
    uint64_t faults;
    double ns;
    uint64_t phases; /* in which it had faults */
    uint32_t last_phase;
    uint64_t pages;                        /* that came back more than once */
    struct party parties[DISPUTE_PARTIES]; /* the most frequent, first */
    struct touch example[2];               /* a late pair */
    const struct dispute *heir;            /* that took over its faults, or NULL */
};

void disputes_add(const struct touch *touch, const struct pages_answer *answer, uint64_t ns);

/* Call it once, after the last fault. Where the faults on an object got several answers that are easily taken
 * for one another, the main one gets them all. */
struct dispute *disputes_settle(size_t *count);

/* Gives the causes of a tally of faults on the object as they were settled. */
void disputes_relabel(const struct object *object, struct tally *tally);

bool disputes_overflowed(void);

#endif
