/* Read-ahead for strided accesses, such as a loop over the slowest dimension of an array.
 *
 * An instruction that faults three times at equal distances has found the rows of a block. More rows are
 * guessed sparingly, since nothing shows where they end. Once the thread moves along one row, all rows that
 * it is known to use are widened together. A static loop gives each thread an equal part of a row, so the
 * width grows quickly up to that part, and slowly beyond it.
 *
 * Pure; one for each thread. */
#ifndef OPENPOP_COHERENCE_STRIDE_H
#define OPENPOP_COHERENCE_STRIDE_H

#include "node/coherence/guess.h"

#define COHERENCE_STRIDES 64

/* Addresses and distances are in bytes. */
struct coherence_stride {
    uint64_t instruction; /* 0 once it has gone on to other memory */
    uint64_t first;       /* where the lowest row begins */
    uint64_t stride, width;
    uint32_t rows;   /* that the thread is known to use */
    uint32_t misses; /* the instruction's faults that continued nothing */
    uint32_t began;  /* on the table's clock. A page that is lost later is contested, and is not guessed. */
    uint32_t used;
    uint8_t right, rewrites;
    bool descending;
};

/* Starts zeroed. */
struct coherence_strides {
    unsigned threads; /* that share each row; 0 counts as 2 */
    unsigned count;
    uint32_t clock;
    struct coherence_stride entries[COHERENCE_STRIDES];
};

/* True if the fault belongs to a known block. */
bool coherence_stride_follow(struct coherence_strides *strides, const struct coherence_miss *miss,
                             struct coherence_guesses *guesses);
/* For a fault that continues nothing. Returns its instruction's entry, or NULL if it has shown a stride. */
const struct coherence_stride *coherence_stride_train(struct coherence_strides *strides,
                                                      const struct coherence_miss *miss);

#endif
