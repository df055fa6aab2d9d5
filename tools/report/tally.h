/* Faults, added up by what caused them. */
#ifndef OPENPOP_TOOLS_REPORT_TALLY_H
#define OPENPOP_TOOLS_REPORT_TALLY_H

#include <stdbool.h>
#include <stdint.h>

/* Why a node lacked a page. */
enum cause {
    CAUSE_FIRST,   /* it never had it */
    CAUSE_FALSE,   /* another node wanted other bytes of it */
    CAUSE_TRUE,    /* another node wanted the same bytes, between the same two barriers */
    CAUSE_FLOW,    /* one node reads what another wrote before a barrier */
    CAUSE_SPLIT,   /* another node wrote it in another loop */
    CAUSE_SERIAL,  /* serial code and a region take turns */
    CAUSE_RUNTIME, /* a lock, a task or the like */
    CAUSE_MOVED,   /* the thread itself took it away, when it ran on another node */
    CAUSE_UNKNOWN, /* another node prefetched it, of which there is no record */
    CAUSES
};

struct tally {
    uint64_t faults;
    uint64_t writes;
    double ns;
    double cause_ns[CAUSES];
};

void report_tally_add(struct tally *tally, enum cause cause, bool write, uint64_t ns);

/* The one that lost most time; CAUSE_UNKNOWN only if no cause of a page's return is known. */
enum cause report_tally_main_cause(const struct tally *tally);

const char *report_tally_cause_name(enum cause cause);

/* Sorts pointers to structs that begin with a tally, the costliest first. */
int report_tally_by_cost(const void *left, const void *right);

/* Boyer and Moore's majority vote: finds the object that has more than half of the faults, if there is one.
 */
struct vote {
    const struct object *object; /* the only candidate */
    uint64_t lead;
    uint64_t faults; /* a lower bound of the candidate's */
};

void report_tally_vote(struct vote *vote, const struct object *object);

#endif
