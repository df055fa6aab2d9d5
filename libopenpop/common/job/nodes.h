/* Sets of nodes. They are values, and all zero is the empty set. Pure; any thread. */
#ifndef OPENPOP_JOB_NODES_H
#define OPENPOP_JOB_NODES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A node's number fits in 16 bits. */
#define JOB_MAX_NODES 1024
#define JOB_NODES_WORDS (JOB_MAX_NODES / 64)

struct job_nodes {
    uint64_t words[JOB_NODES_WORDS];
};

/* The body may remove the node from the set. */
#define JOB_NODES_FOR_EACH(node, set)                                                                        \
    for (unsigned node = job_nodes_from(set, 0); node < JOB_MAX_NODES; node = job_nodes_from(set, node + 1))

static inline bool job_nodes_has(const struct job_nodes *set, unsigned node)
{
    return set->words[node / 64] >> node % 64 & 1;
}

static inline void job_nodes_add(struct job_nodes *set, unsigned node)
{
    set->words[node / 64] |= UINT64_C(1) << node % 64;
}

static inline void job_nodes_remove(struct job_nodes *set, unsigned node)
{
    set->words[node / 64] &= ~(UINT64_C(1) << node % 64);
}

static inline void job_nodes_join(struct job_nodes *set, const struct job_nodes *more)
{
    for (unsigned word = 0; word < JOB_NODES_WORDS; word++)
        set->words[word] |= more->words[word];
}

static inline struct job_nodes job_nodes_only(unsigned node)
{
    struct job_nodes set = {0};
    job_nodes_add(&set, node);
    return set;
}

/* The nodes from 0 up to `count`. */
static inline struct job_nodes job_nodes_all(unsigned count)
{
    struct job_nodes set = {0};
    for (unsigned word = 0; word * 64 < count; word++)
        set.words[word] = count - word * 64 >= 64 ? UINT64_MAX : (UINT64_C(1) << count % 64) - 1;
    return set;
}

/* The lowest member that is at least `node`, or JOB_MAX_NODES. */
static inline unsigned job_nodes_from(const struct job_nodes *set, unsigned node)
{
    for (; node < JOB_MAX_NODES; node = (node | 63) + 1) {
        uint64_t rest = set->words[node / 64] >> node % 64;
        if (rest)
            return node + (unsigned)__builtin_ctzll(rest);
    }
    return JOB_MAX_NODES;
}

static inline unsigned job_nodes_first(const struct job_nodes *set)
{
    return job_nodes_from(set, 0);
}

static inline bool job_nodes_is_empty(const struct job_nodes *set)
{
    return job_nodes_first(set) == JOB_MAX_NODES;
}

static inline bool job_nodes_is_only(const struct job_nodes *set, unsigned node)
{
    return job_nodes_first(set) == node && job_nodes_from(set, node + 1) == JOB_MAX_NODES;
}

static inline unsigned job_nodes_count(const struct job_nodes *set)
{
    unsigned count = 0;
    for (unsigned word = 0; word < JOB_NODES_WORDS; word++)
        count += set->words[word] ? (unsigned)__builtin_popcountll(set->words[word]) : 0;
    return count;
}

static inline bool job_nodes_equal(const struct job_nodes *a, const struct job_nodes *b)
{
    uint64_t difference = 0;
    for (unsigned word = 0; word < JOB_NODES_WORDS; word++)
        difference |= a->words[word] ^ b->words[word];
    return !difference;
}

/* A set that several threads may change. Each member is atomic and sequentially consistent; the whole is not.
 */
struct job_atomic_nodes {
    _Atomic uint64_t words[JOB_NODES_WORDS];
};

static inline void job_atomic_nodes_add(struct job_atomic_nodes *set, unsigned node)
{
    atomic_fetch_or(&set->words[node / 64], UINT64_C(1) << node % 64);
}

static inline struct job_nodes job_atomic_nodes_load(const struct job_atomic_nodes *set)
{
    struct job_nodes copy;
    for (unsigned word = 0; word < JOB_NODES_WORDS; word++)
        copy.words[word] = atomic_load(&set->words[word]);
    return copy;
}

/* Empties the set and returns its members. Does not write an empty set. */
static inline struct job_nodes job_atomic_nodes_take(struct job_atomic_nodes *set)
{
    struct job_nodes taken;
    for (unsigned word = 0; word < JOB_NODES_WORDS; word++)
        taken.words[word] = atomic_load(&set->words[word]) ? atomic_exchange(&set->words[word], 0) : 0;
    return taken;
}

#endif
