/* Arrays in a job. A block that was live while the team worked across nodes has its pages on the nodes that
 * used them. Once freed it is kept whole and untouched, for the next request of its length. So a temporary
 * array costs no transfer and no change of mappings, and a sequence of requests that repeats gets the same
 * addresses each time. For the arena's holder. Lengths count pages. */
#ifndef OPENPOP_HEAP_TEMPORARIES_H
#define OPENPOP_HEAP_TEMPORARIES_H

#include "runtime/heap/pages.h"

#define HEAP_KEPT_RUNS 512
#define HEAP_DROPPED_LENGTHS 16
/* So many live blocks of one length, below the longest, are taken for the rows of a matrix. */
#define HEAP_ROWS 64
#define HEAP_LONGEST_ROW 64

struct heap_temporaries {
    struct heap_pages *pages;
    size_t used, peak; /* by live arrays; one that another thread has freed still counts */
    size_t kept;
    size_t learned; /* how much was needed again after it had been dropped */
    uint64_t births;
    unsigned count, drops;
    size_t dropped[HEAP_DROPPED_LENGTHS];
    uint8_t live[HEAP_LONGEST_ROW];
    struct heap_kept {
        struct heap_run *run;
        size_t length;
    } runs[HEAP_KEPT_RUNS]; /* in the order in which they were freed */
};

/* How far into its page an array should start, so that its middle split among the nodes falls between two
 * pages. The other splits of an even division then do too, if any placement allows that. Pure. */
static inline size_t heap_temporaries_lead(size_t size, size_t alignment, unsigned nodes)
{
    /* A static schedule gives the odd elements to the first threads. */
    size_t split = size / nodes * (nodes / 2) + size % nodes * (nodes / 2) / nodes;
    return -BASE_ROUND_UP(split, alignment) % HEAP_PAGE;
}

/* No loop is split within a row, so rows are better packed. */
static inline bool heap_temporaries_are_rows(const struct heap_temporaries *temporaries, size_t length)
{
    return length < HEAP_LONGEST_ROW && temporaries->live[length] >= HEAP_ROWS;
}

/* A kept run, large or huge and live again, or NULL. */
struct heap_run *heap_temporaries_take(struct heap_temporaries *temporaries, size_t length, size_t alignment);
/* Before that many pages are taken elsewhere: frees the kept runs that would raise the peak too much. */
void heap_temporaries_make_way(struct heap_temporaries *temporaries, size_t length);
/* For a new run that holds an array. */
void heap_temporaries_add(struct heap_temporaries *temporaries, struct heap_run *run);
/* For a freed run that is huge or of this arena. False leaves it to the caller. */
bool heap_temporaries_keep(struct heap_temporaries *temporaries, struct heap_run *run);
/* Zeroes a run that was just taken. */
void heap_temporaries_zero(const struct heap_run *run);
/* Frees all kept runs. */
void heap_temporaries_drop(struct heap_temporaries *temporaries);

#endif
