/* At a page's owner: the exact set of other nodes that have a copy, or have one on its way. Elsewhere the set
 * is empty. Pure; one thread at a time for each page. */
#ifndef OPENPOP_COHERENCE_COPIES_H
#define OPENPOP_COHERENCE_COPIES_H

#include "common/job/nodes.h"
#include "node/coherence/table.h"

_Static_assert(JOB_NODES_WORDS <= 16, "copy_words has a bit for each");

/* The page's leaf must exist. The word counts only if the entry's `copy_words` has its bit. */
static inline uint64_t *coherence_copies_word(struct coherence_table *table, uint64_t page, unsigned word)
{
    return &table->leaves[page / COHERENCE_LEAF_PAGES]->copies[word][page % COHERENCE_LEAF_PAGES];
}

static inline bool coherence_copies_has(struct coherence_table *table, uint64_t page, unsigned node)
{
    return (coherence_table_entry(table, page)->copy_words >> node / 64 & 1) &&
           (*coherence_copies_word(table, page, node / 64) >> node % 64 & 1);
}

static inline void coherence_copies_add(struct coherence_table *table, uint64_t page, unsigned node)
{
    struct coherence_page *entry = coherence_table_entry(table, page);
    uint64_t *word = coherence_copies_word(table, page, node / 64);
    *word = (entry->copy_words >> node / 64 & 1 ? *word : 0) | UINT64_C(1) << node % 64;
    entry->copy_words |= (uint16_t)(1U << node / 64);
}

static inline void coherence_copies_remove(struct coherence_table *table, uint64_t page, unsigned node)
{
    struct coherence_page *entry = coherence_table_entry(table, page);
    uint64_t *word = coherence_copies_word(table, page, node / 64);
    if ((entry->copy_words >> node / 64 & 1) && !(*word &= ~(UINT64_C(1) << node % 64)))
        entry->copy_words &= (uint16_t) ~(1U << node / 64);
}

static inline struct job_nodes coherence_copies_of(struct coherence_table *table, uint64_t page)
{
    struct job_nodes copies = {0};
    for (unsigned words = coherence_table_entry(table, page)->copy_words; words; words &= words - 1)
        copies.words[__builtin_ctz(words)] = *coherence_copies_word(table, page, __builtin_ctz(words));
    return copies;
}

static inline void coherence_copies_set(struct coherence_table *table, struct coherence_run run,
                                        const struct job_nodes *copies)
{
    unsigned used = 0;
    for (unsigned word = 0; word < table->copy_words; word++)
        used |= (unsigned)(copies->words[word] != 0) << word;
    for (uint64_t page = run.first; page < run.end; page++) {
        coherence_table_entry(table, page)->copy_words = (uint16_t)used;
        for (unsigned words = used; words; words &= words - 1)
            *coherence_copies_word(table, page, __builtin_ctz(words)) = copies->words[__builtin_ctz(words)];
    }
}

static inline bool coherence_copies_equal(struct coherence_table *table, uint64_t page, uint64_t other)
{
    unsigned words = coherence_table_entry(table, page)->copy_words;
    if (words != coherence_table_entry(table, other)->copy_words)
        return false;
    for (; words; words &= words - 1) {
        if (*coherence_copies_word(table, page, __builtin_ctz(words)) !=
            *coherence_copies_word(table, other, __builtin_ctz(words)))
            return false;
    }
    return true;
}

#endif
