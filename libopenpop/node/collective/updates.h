/* Which pages a team updates at the very end of each phase, as a reduction does. The origin learns that from
 * one run of a phase, and plans the next by it. Pure; one thread at a time. */
#ifndef OPENPOP_COLLECTIVE_UPDATES_H
#define OPENPOP_COLLECTIVE_UPDATES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A lock and a few variables. A phase that updates more is left to the page protocol. */
#define COLLECTIVE_MOST_UPDATED 4
#define COLLECTIVE_MOST_PAGES 10
#define COLLECTIVE_RECORDS 256

/* A small set. On the wire as it is. */
struct collective_pages {
    uint64_t count;
    uint64_t numbers[COLLECTIVE_MOST_PAGES];
};

static inline bool collective_pages_has(const struct collective_pages *pages, uint64_t page)
{
    for (unsigned i = 0; i < pages->count; i++)
        if (pages->numbers[i] == page)
            return true;
    return false;
}

/* These two return false if the set would have more than `most` pages. It then has that many. */
bool collective_pages_add(struct collective_pages *pages, uint64_t page, unsigned most);
bool collective_pages_join(struct collective_pages *pages, const struct collective_pages *more,
                           unsigned most);

/* What became of one run of a phase. */
struct collective_outcome {
    struct collective_pages updated;
    bool failed; /* the updates were too many, or not the last thing that their threads did */
    bool waited; /* a thread waited for its turn */
    uint64_t ns; /* that it took, if it updated a page */
};

/* Starts zeroed. */
struct collective_updates {
    struct collective_record {
        uint64_t key;
        struct collective_pages pages;
        uint64_t ns;    /* that the last run took */
        uint32_t skips; /* runs to ignore, after a failure */
        uint8_t failures, misses, successes;
    } records[COLLECTIVE_RECORDS];
};

/* NULL unless the nodes should take turns at some pages. */
const struct collective_record *collective_updates_plan(struct collective_updates *updates, uint64_t key);
void collective_updates_learn(struct collective_updates *updates, uint64_t key,
                              const struct collective_outcome *outcome);

#endif
