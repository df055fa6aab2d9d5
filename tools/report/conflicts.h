/* The faults that one object has for one cause, with the places that take part. */
#ifndef OPENPOP_TOOLS_REPORT_CONFLICTS_H
#define OPENPOP_TOOLS_REPORT_CONFLICTS_H

#include "tools/report/pages.h"

#define CONFLICT_PARTIES 8

struct party {
    const struct place *place; /* NULL after the last */
    uint64_t weight;
    bool write;
    bool serial;
};

struct conflict {
    const struct object *object;
    const struct object *neighbour; /* in false sharing, the other object on the page; else `object` again */
    enum cause cause;
    uint64_t faults;
    double ns;
    uint64_t phases; /* in which it had faults */
    uint32_t last_phase;
    uint64_t last_address;
    uint64_t backward;                      /* faults below the one before */
    uint64_t turns;                         /* faults that waited for a turn in a reduction */
    uint64_t mid_page;                      /* faults far from both ends of their page */
    uint64_t pages;                         /* that came back more than once */
    struct party parties[CONFLICT_PARTIES]; /* the most frequent, first */
    struct access example[2];               /* the latest pair, with the lower node's first */
    const struct conflict *merged_into;     /* or NULL */
};

void report_conflicts_add(const struct access *access, const struct pages_answer *answer, uint64_t ns);

/* Call it once, after the last fault. Where the faults on an object have several causes that are easily
 * confused, they all go to the main one. */
struct conflict *report_conflicts_settle(size_t *count);

/* Applies the same merging of causes to a tally of faults on the object. */
void report_conflicts_relabel(const struct object *object, struct tally *tally);

bool report_conflicts_overflowed(void);

#endif
