/* Sleeping on a word. Any thread. Both calls leave errno as it was: it is the program's. */
#ifndef OPENPOP_OS_FUTEX_H
#define OPENPOP_OS_FUTEX_H

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sleeps while *word is `seen`. May return early. True if it slept and was woken. */
static inline bool os_futex_wait(_Atomic uint32_t *word, uint32_t seen)
{
    int saved = errno;
    bool woken = syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0) == 0;
    errno = saved;
    return woken;
}

static inline void os_futex_wake(_Atomic uint32_t *word, int count)
{
    int saved = errno;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
    errno = saved;
}

#endif
