/* Gathers the records of this node's logs into blocks for the file. One thread at a time. */
#ifndef OPENPOP_TRACE_COLLECT_H
#define OPENPOP_TRACE_COLLECT_H

#include "common/trace/log.h"

/* A block as it goes to the file. */
struct trace_batch {
    struct trace_block block;
    _Alignas(uint64_t) char records[TRACE_MAX_BLOCK];
};

/* Fills `records` and block.size. False if they were full: then call again for the rest. Totals are included
 * less and less often as the run goes on, and always if `thorough`. */
bool trace_collect(struct trace_batch *batch, bool thorough);

/* The batch that ends a trace. */
void trace_collect_end(struct trace_batch *batch);

/* Completes the block's header for its place in the file, and returns how many bytes of the batch to write.
 */
size_t trace_collect_finish(struct trace_batch *batch);

#endif
