/* Sleeping on a word. Any thread. All calls leave errno as it was: it is the program's. */
#ifndef OPENPOP_BASE_FUTEX_H
#define OPENPOP_BASE_FUTEX_H

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Sleeps while *word is `seen`. May return early. True if it slept and was woken. */
static inline bool base_futex_wait(_Atomic uint32_t *word, uint32_t seen)
{
    int saved = errno;
    bool woken = syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0) == 0;
    errno = saved;
    return woken;
}

/* The same for at most `ns`. */
static inline void base_futex_wait_for(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
    int saved = errno;
    struct timespec limit = {.tv_sec = (time_t)(ns / 1000000000), .tv_nsec = (long)(ns % 1000000000)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &limit, NULL, 0);
    errno = saved;
}

static inline void base_futex_wake(_Atomic uint32_t *word, int count)
{
    int saved = errno;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
    errno = saved;
}

#endif
