/* From GCC's loops, with their bounds and strides, to loop/'s and back. Values are 64-bit patterns, so signed
 * and unsigned loops differ only in how they are counted. `self` is the caller's own descriptor. */
#ifndef OPENPOP_ABI_GOMP_LOOP_H
#define OPENPOP_ABI_GOMP_LOOP_H

#include "runtime/loop/loop.h"

struct gomp_bounds {
    uint64_t first;
    uint64_t limit;
    uint64_t stride;
    uint64_t count;
};

static inline struct gomp_bounds gomp_signed_bounds(long first, long limit, long stride)
{
    return (struct gomp_bounds){(uint64_t)first, (uint64_t)limit, (uint64_t)stride,
                                loop_count_signed(first, limit, stride)};
}

static inline void gomp_loop_keep_bounds(struct team_thread *self, const struct gomp_bounds *bounds)
{
    loop_of(self)->first = bounds->first;
    loop_of(self)->limit = bounds->limit;
    loop_of(self)->stride = bounds->stride;
}

static inline void gomp_loop_begin(struct team_thread *self, const struct gomp_bounds *bounds,
                                   const struct loop_schedule *schedule)
{
    gomp_loop_keep_bounds(self, bounds);
    loop_begin(self, bounds->count, schedule);
}

/* `*memory` holds a size on the way in, and that much shared scratch memory on the way out. */
static inline void gomp_loop_scratch(struct team_thread *self, void **memory)
{
    if (memory)
        *memory = loop_scratch(self, (uintptr_t)*memory);
}

#endif
