/* What read-ahead is told of a fault, and what it answers. Pure; for the thread that faulted. */
#ifndef OPENPOP_COHERENCE_GUESS_H
#define OPENPOP_COHERENCE_GUESS_H

#include "node/coherence/table.h"

#define COHERENCE_GUESSES 256

struct coherence_miss {
    struct coherence_table *table;
    unsigned self;
    uint32_t clock;                   /* the table's */
    uint64_t page, offset, page_size; /* the last two in bytes */
    uint64_t instruction;
    enum coherence_right right;
    struct coherence_run bounds; /* no guess leaves them */
    uint32_t most;               /* pages in a run */
    bool huge;                   /* on one machine, a first touch would fill a huge page */
    bool anonymous;              /* a page may be fetched for writing before a thread writes it */
};

/* Pages that the thread will probably need. One of the runs may hold the page that it faulted on. */
struct coherence_guesses {
    enum coherence_right right; /* for that page too; it may be more than the fault needs */
    bool descending;
    bool untouched;   /* the pages probably have no contents yet */
    uint8_t boundary; /* if the fault may begin a share, the mark for the page's owner to keep; else 0 */
    unsigned count;
    struct coherence_run runs[COHERENCE_GUESSES];
};

/* Joins the page to the last run if it can. */
static inline void coherence_guess_page(struct coherence_guesses *guesses, const struct coherence_miss *miss,
                                        uint64_t page)
{
    struct coherence_run *last = &guesses->runs[guesses->count ? guesses->count - 1 : 0];
    if (guesses->count && last->end == page && page - last->first < miss->most)
        last->end++;
    else if (guesses->count < COHERENCE_GUESSES)
        guesses->runs[guesses->count++] = (struct coherence_run){page, page + 1};
}

/* Whether the node neither has the right nor has asked for the page. */
static inline bool coherence_guess_lacks(const struct coherence_page *entry, enum coherence_right right)
{
    return entry->right < right && !entry->busy;
}

static inline bool coherence_guess_lost_since(const struct coherence_page *entry, uint32_t clock)
{
    return entry->lost && (int32_t)(entry->lost - clock) > 0;
}

#endif
