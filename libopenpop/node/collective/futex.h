/* Futexes on shared memory. The origin keeps the queues of sleepers.
 *
 * A sleeper joins the queue, and only then reads the word. A waker writes the word before it looks at the
 * queue. Shared memory is sequentially consistent between nodes, so one of them sees the other.
 *
 * A futex is named by a key: its address, plus COLLECTIVE_FUTEX_PUBLIC for an operation without
 * FUTEX_PRIVATE_FLAG. As on Linux, a private wake-up never reaches a public sleeper, or the reverse.
 *
 * For a thread on its private stack, without the lock. */
#ifndef OPENPOP_COLLECTIVE_FUTEX_H
#define OPENPOP_COLLECTIVE_FUTEX_H

#include "node/thread/thread.h"
#include "node/transport/progress.h"

#define COLLECTIVE_FUTEX_PUBLIC ((uintptr_t)1)

static inline _Atomic uint32_t *collective_futex_word(uintptr_t key)
{
    return (_Atomic uint32_t *)(key & ~COLLECTIVE_FUTEX_PUBLIC);
}

/* futex(2)'s `operation` for this key. */
static inline long collective_futex_operation(uintptr_t key, int operation)
{
    return operation | (key & COLLECTIVE_FUTEX_PUBLIC ? 0 : FUTEX_PRIVATE_FLAG);
}

void collective_futex_open(void);

/* False for memory that only the origin has, such as MAP_SHARED. The kernel serves its futexes. */
bool collective_futex_is_shared(uintptr_t key);
bool collective_futex_is_writable(uintptr_t key);
/* 0 if the word is `seen`, else -EAGAIN or -EFAULT. */
long collective_futex_compare(uintptr_t key, uint32_t seen);

/* Returns what futex(2) does, or ARCH_SYSCALL_RESTART. */
long collective_futex_wait(struct thread *thread, uintptr_t key, uint32_t seen, uint32_t bits,
                           struct transport_wait_limits patience);
/* Returns how many it woke, or -EINVAL. Unless `counted`, it returns 0 and does not wait for the origin. */
long collective_futex_wake(struct thread *thread, uintptr_t key, uint32_t count, uint32_t bits, bool counted);

/* The rest is for a thread at home. */

/* Wakes sleepers of a word in any memory. */
long collective_futex_wake_any(struct thread *thread, uintptr_t key, uint32_t count);

/* Waits until collective_futex_requeue names the same `mutex`. */
long collective_futex_wait_for_requeue(struct thread *thread, uintptr_t key, uint32_t seen, uintptr_t mutex,
                                       struct transport_wait_limits patience);

struct collective_requeue {
    uintptr_t from, to;
    uint32_t to_wake, to_move;
    const uint32_t *seen; /* what `from` must hold, or NULL */
    uintptr_t mutex;      /* of FUTEX_CMP_REQUEUE_PI, else 0 */
};

/* Both keys are shared. Returns how many it woke or moved, or -errno. */
long collective_futex_requeue(const struct collective_requeue *requeue);

/* For futex_waitv: puts the thread's sleeper `index` in a queue. A wake-up adds to thread->vector_event, and
 * wakes that through the kernel. */
void collective_futex_join(struct thread *thread, unsigned index, uintptr_t key);
/* False if the sleeper had been woken. Unless the thread has `slept`, that wake-up goes to the next sleeper.
 */
bool collective_futex_leave(struct thread *thread, unsigned index, bool slept);

#endif
