/* Slow paths read files and join threads, but to the program a construct is no cancellation point and leaves
 * errno and the floating-point environment alone. Any thread. */
#ifndef OPENPOP_BASE_CALLER_H
#define OPENPOP_BASE_CALLER_H

#include <errno.h>
#include <pthread.h>

#include "common/arch/cpu.h"

struct base_caller {
    int error;
    int cancel_state;
};

static inline struct base_caller base_caller_save(void)
{
    struct base_caller caller = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static inline void base_caller_restore(struct base_caller caller)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    errno = caller.error;
}

/* Until the end of the block, arithmetic neither traps nor leaves flags. A thread that is created meanwhile
 * does not trap either, so the block must create no worker and run none of the program's code. The compiler
 * may move arithmetic out of the block unless its result is stored or comes from another file. */
#define BASE_CALLER_KEEP_FP                                                                                  \
    __attribute__((cleanup(base_caller_restore_fp), unused)) uint64_t held_fp = base_caller_hold_fp()

static inline uint64_t base_caller_hold_fp(void)
{
    uint64_t held = arch_fp_hold();
    __asm__ volatile("" ::: "memory");
    return held;
}

static inline void base_caller_restore_fp(const uint64_t *held)
{
    __asm__ volatile("" ::: "memory");
    arch_fp_restore(*held);
}

#endif
