/* The monotonic clock. Any thread. */
#ifndef OPENPOP_OS_CLOCK_H
#define OPENPOP_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

#define OS_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t os_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * OS_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

#endif
