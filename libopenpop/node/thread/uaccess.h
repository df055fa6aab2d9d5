/* Access to the program's memory through the pointers that it passes to system calls. These may fetch pages,
 * so they are for a thread on its private stack, without the lock. */
#ifndef OPENPOP_THREAD_UACCESS_H
#define OPENPOP_THREAD_UACCESS_H

#include "common/arch/syscall.h"
#include "common/base/compiler.h"

#define THREAD_NS_PER_SECOND 1000000000

/* These two return 0 or -EFAULT. */

static inline long thread_get_user(void *to, long from, size_t size)
{
    return arch_copy_checked(to, (const void *)from, size) ? -EFAULT : 0;
}

static inline long thread_put_user(long to, const void *from, size_t size)
{
    return arch_copy_checked((void *)to, from, size) ? -EFAULT : 0;
}

static inline bool thread_time_is_valid(struct timespec time)
{
    return time.tv_sec >= 0 && (uint64_t)time.tv_nsec < THREAD_NS_PER_SECOND;
}

/* Returns 0, -EFAULT or -EINVAL. */
static inline long thread_get_time(struct timespec *time, long from)
{
    if (thread_get_user(time, from, sizeof *time))
        return -EFAULT;
    return thread_time_is_valid(*time) ? 0 : -EINVAL;
}

/* Saturates at 136 years, so that the sum with a clock's reading cannot overflow. */
static inline uint64_t thread_time_ns(struct timespec time)
{
    return BASE_MIN((uint64_t)time.tv_sec, UINT32_MAX) * THREAD_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

#endif
