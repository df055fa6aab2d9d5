/* What one node knows of each page. Pages form blocks, and each block belongs to a shard. Pure; one thread at
 * a time for each shard. Another shard's entries may change as they are read, so they serve only as hints. */
#ifndef OPENPOP_COHERENCE_TABLE_H
#define OPENPOP_COHERENCE_TABLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Page numbers are below this: 47 bits of address at the smallest page size. */
#define COHERENCE_PAGE_LIMIT (UINT64_C(1) << 35)
#define COHERENCE_LEAF_PAGES (UINT64_C(1) << 18)

/* The pages from `first` up to `end`, by their numbers. */
struct coherence_run {
    uint64_t first, end;
};

static inline bool coherence_run_is_valid(struct coherence_run run)
{
    return run.first <= run.end && run.end <= COHERENCE_PAGE_LIMIT;
}

static inline bool coherence_run_has(struct coherence_run run, uint64_t page)
{
    return page >= run.first && page < run.end;
}

enum coherence_right {
    COHERENCE_NONE,
    COHERENCE_READ,
    COHERENCE_WRITE
};

/* Read-ahead's record of a fault, which lasts until this node's right to the page shrinks. */
struct coherence_sweep {
    uint16_t length;      /* pages that were fetched on the way here */
    uint16_t window;      /* and from here on */
    uint8_t phase;        /* its mark */
    uint8_t right : 2;    /* COHERENCE_NONE: there was no fault */
    uint8_t rewrites : 2; /* faults in a row whose pages were read and then written */
    bool descending : 1;
    bool crossed : 1;   /* it has passed a boundary */
    bool untouched : 1; /* the page had no contents */
};

/* All zero is a page that was never touched and belongs to the origin. */
struct coherence_page {
    uint32_t gained;       /* when this node's right last grew, on its own logical clock */
    uint32_t lost;         /* when it last shrank */
    uint16_t gained_phase; /* the phase in which it grew */
    uint16_t lost_phase;   /* the phase of the node that made it shrink */
    uint16_t owner;  /* exact if it is this node; else a node that owned the page later than this one did */
    uint16_t sender; /* the node that last sent it here, or was asked to */
    uint16_t copy_words; /* a bit for each word of its set of copies that is not 0; see copies.h */
    struct coherence_sweep sweep;
    uint8_t right;    /* COHERENCE_NONE at the owner: never touched, so all zeros */
    uint8_t boundary; /* if not 0, another node began to use memory here, in the phase with this mark */
    bool busy;        /* this node has asked for the page, or is invalidating its copies */
    bool lent;        /* at the owner: it has had another node supply a copy */
    bool on_loan;     /* see loan.h; it is busy too */
    bool written;     /* as far as this node knows, some node has had the right to write it */
};

/* The sets of copies lie word by word, so only the words of nodes that have copies take memory. */
struct coherence_leaf {
    struct coherence_page pages[COHERENCE_LEAF_PAGES];
    uint64_t copies[][COHERENCE_LEAF_PAGES];
};

struct coherence_table {
    void *(*allocate)(size_t size); /* zeroed; never fails */
    unsigned copy_words;            /* one for every 64 nodes of the job */
    unsigned shard_count;
    unsigned block_shift;   /* a block has 2 to this power pages */
    _Atomic uint16_t phase; /* the number of the latest that a thread has begun here */
    /* Logical: it counts changes of rights. All shards write it, so it has a cache line of its own. */
    char before_clock[64];
    _Atomic uint32_t clock;
    char after_clock[64];
    struct coherence_leaf *_Atomic leaves[COHERENCE_PAGE_LIMIT / COHERENCE_LEAF_PAGES];
};

/* With one shard, all pages are one block. */
static inline struct coherence_run coherence_table_block(const struct coherence_table *table, uint64_t page)
{
    if (table->shard_count == 1)
        return (struct coherence_run){0, COHERENCE_PAGE_LIMIT};
    uint64_t block = page >> table->block_shift;
    return (struct coherence_run){block << table->block_shift, (block + 1) << table->block_shift};
}

/* A hash, since threads' shares of an array often lie a power of two apart. */
static inline unsigned coherence_table_shard(const struct coherence_table *table, uint64_t page)
{
    uint64_t hash = (page >> table->block_shift) * UINT64_C(0x9e3779b97f4a7c15);
    return (unsigned)((hash >> 32) * table->shard_count >> 32);
}

static inline bool coherence_table_has(const struct coherence_table *table, uint64_t page)
{
    return table->leaves[page / COHERENCE_LEAF_PAGES];
}

static inline struct coherence_page *coherence_table_entry(struct coherence_table *table, uint64_t page)
{
    struct coherence_leaf *_Atomic *place = &table->leaves[page / COHERENCE_LEAF_PAGES];
    struct coherence_leaf *leaf = *place;
    if (!leaf) {
        /* If another shard is faster, this leaf stays untouched, and so takes no memory. */
        struct coherence_leaf *made =
            table->allocate(sizeof *leaf + table->copy_words * sizeof *leaf->copies);
        if (atomic_compare_exchange_strong(place, &leaf, made))
            leaf = made;
    }
    return &leaf->pages[page % COHERENCE_LEAF_PAGES];
}

/* A hint, for a thread without the shard's lock. */
static inline struct coherence_page coherence_table_peek(const struct coherence_table *table, uint64_t page)
{
    const struct coherence_leaf *leaf = table->leaves[page / COHERENCE_LEAF_PAGES];
    return leaf ? leaf->pages[page % COHERENCE_LEAF_PAGES] : (struct coherence_page){0};
}

/* The first page from `page` on, below `end`, whose entry may be other than zero; else `end`. */
static inline uint64_t coherence_table_skip(const struct coherence_table *table, uint64_t page, uint64_t end)
{
    while (page < end && !coherence_table_has(table, page))
        page = (page / COHERENCE_LEAF_PAGES + 1) * COHERENCE_LEAF_PAGES;
    return page < end ? page : end;
}

#endif
