/* The stack of the code that a signal interrupted. Any thread; safe in a handler. */
#ifndef OPENPOP_ARCH_STACK_H
#define OPENPOP_ARCH_STACK_H

#include <stdint.h>
#include <ucontext.h>

/* `context` is a handler's third argument. 0 on a processor that we do not know. */
static inline uintptr_t arch_stack_pointer(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
    return (uintptr_t)context->uc_mcontext.sp;
#else
    (void)context;
    return 0;
#endif
}

#endif
