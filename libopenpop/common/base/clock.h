/* The monotonic clock. Any thread. */
#ifndef OPENPOP_BASE_CLOCK_H
#define OPENPOP_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define BASE_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t base_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * BASE_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

#endif
