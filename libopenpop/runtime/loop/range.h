/* The canonical form of a loop: iterations 0 to count - 1, whatever its bounds and stride. Iteration i has
 * the value start + i * stride in wrapping 64-bit arithmetic. Nothing here overflows. Pure; any thread. */
#ifndef OPENPOP_LOOP_RANGE_H
#define OPENPOP_LOOP_RANGE_H

#include <stdbool.h>
#include <stdint.h>

/* From `begin` up to, but without, `end`. */
struct loop_range {
    uint64_t begin;
    uint64_t end;
};

static inline uint64_t loop_range_size(struct loop_range range)
{
    return range.end - range.begin;
}

/* At most `size` iterations from `begin`, which is at most `end`. */
static inline struct loop_range loop_range_from(uint64_t begin, uint64_t size, uint64_t end)
{
    return (struct loop_range){begin, size < end - begin ? begin + size : end};
}

/* Rounds up. Most strides and chunks are 1, and a division is slow. */
static inline uint64_t loop_divide_up(uint64_t value, uint64_t unit)
{
    return unit == 1 ? value : value / unit + (value % unit != 0);
}

/* Of `for (i = start; i < end; i += stride)`, or `i > end` for a negative stride. A stride of 0 gives 0. */
static inline uint64_t loop_count_signed(int64_t start, int64_t end, int64_t stride)
{
    if (stride > 0 && start < end)
        return loop_divide_up((uint64_t)end - (uint64_t)start, (uint64_t)stride);
    if (stride < 0 && start > end)
        return loop_divide_up((uint64_t)start - (uint64_t)end, -(uint64_t)stride);
    return 0;
}

/* The same for an unsigned loop. Downwards, `stride` is the wrapped negative number, as GCC passes it. */
static inline uint64_t loop_count_unsigned(bool up, uint64_t start, uint64_t end, uint64_t stride)
{
    if (stride == 0 || (up ? start >= end : start <= end))
        return 0;
    return up ? loop_divide_up(end - start, stride) : loop_divide_up(start - end, -stride);
}

#endif
