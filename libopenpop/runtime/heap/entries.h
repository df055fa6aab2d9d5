/* The heap's functions as the runtime exports them, for libopenpop-malloc.so alone. See heap/heap.h. */
#ifndef OPENPOP_HEAP_ENTRIES_H
#define OPENPOP_HEAP_ENTRIES_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/compiler.h"
#include "runtime/heap/limits.h"

BASE_EXPORT void *openpop_private_alloc(size_t size) __attribute__((malloc));
BASE_EXPORT void *openpop_private_alloc_zeroed(size_t size) __attribute__((malloc));
BASE_EXPORT void *openpop_private_alloc_aligned(size_t alignment, size_t size) __attribute__((malloc));
BASE_EXPORT void *openpop_private_realloc(void *block, size_t size);
BASE_EXPORT void openpop_private_free(void *block);
BASE_EXPORT size_t openpop_private_usable_size(const void *block);
BASE_EXPORT bool openpop_private_trim(void);

/* For a job's trace. Call the other two, which return `block`, only if the first has returned true. */
BASE_EXPORT bool openpop_private_trace_open(void);
BASE_EXPORT void *openpop_private_trace_block(void *block, size_t size, const void *caller);
BASE_EXPORT void *openpop_private_trace_release(void *block);

#endif
