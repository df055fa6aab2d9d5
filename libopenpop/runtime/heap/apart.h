/* Blocks for the runtime's own shared state, which must not suffer from false sharing. Any thread. */
#ifndef OPENPOP_HEAP_APART_H
#define OPENPOP_HEAP_APART_H

#include <string.h>

#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/heap/heap.h"

/* The block is zeroed and has cache lines of its own, or in a job pages of its own. Release it with
 * heap_free. Running out of memory ends the process with a message. */
static inline void *heap_alloc_apart(size_t size)
{
    size_t unit = job_current ? job_current->page_size : ARCH_CACHE_LINE;
    void *block = heap_alloc_aligned(unit, BASE_ROUND_UP(size, unit));
    if (!block)
        base_fatal("out of memory: cannot allocate %zu bytes for a team", size);
    return memset(block, 0, size);
}

#endif
