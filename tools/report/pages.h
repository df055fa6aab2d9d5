/* Tells why each fault happened, from the earlier faults on its page. Faults come in order of time.
 *
 * A trace shows only the access that found a page missing, and none of those that followed. So a single
 * answer may be wrong; the sums are what counts. Memory is fixed: pages with few faults give way to new ones.
 */
#ifndef OPENPOP_TOOLS_REPORT_PAGES_H
#define OPENPOP_TOOLS_REPORT_PAGES_H

#include "tools/report/objects.h"

/* One fault. */
struct access {
    uint64_t address;
    struct object_hit data;
    struct place *place; /* NULL for no fault at all */
    uint32_t phase;
    uint16_t thread;
    uint16_t node;
    bool write : 1;
    bool again : 1;
    bool mid_page : 1;
    bool turn : 1;
    bool serial : 1;
    bool in_runtime : 1;
    bool own_bytes : 1; /* of a rival: it read where its node, and no other, has written */
};

struct pages_answer {
    enum cause cause;
    struct access rival; /* the other node's access that took the page away */
    bool recurs;         /* the page has just come back for this cause the second time */
};

struct hot_page {
    struct tally tally; /* first, for report_tally_by_cost */
    uint64_t address;
    const struct object *object; /* with most of its faults, if one has */
};

void report_pages_start(uint32_t page_size);
struct pages_answer report_pages_explain(const struct access *access, uint64_t ns);

/* At most `most`, the costliest first. */
struct hot_page **report_pages_ranked(size_t most, size_t *count);

/* Whether a page has had to give way. The tallies of pages are then too low. */
bool report_pages_overflowed(void);

#endif
