/* Implements arch/registers.h. */
#ifndef OPENPOP_ARCH_X86_64_REGISTERS_H
#define OPENPOP_ARCH_X86_64_REGISTERS_H

#include <stdint.h>
#include <sys/uio.h>
#include <ucontext.h>

#define ARCH_RED_ZONE 128

static inline uintptr_t arch_registers_pc(const mcontext_t *machine)
{
    return (uintptr_t)machine->gregs[REG_RIP];
}

static inline uintptr_t arch_registers_sp(const mcontext_t *machine)
{
    return (uintptr_t)machine->gregs[REG_RSP];
}

static inline struct iovec arch_registers_integer(const mcontext_t *machine)
{
    return (struct iovec){(void *)machine->gregs, REG_RIP * sizeof(greg_t)};
}

static inline struct iovec arch_registers_floating(const mcontext_t *machine)
{
    /* The SSE registers follow those of the x87. */
    fpregset_t saved = machine->fpregs;
    return saved ? (struct iovec){saved->_st, sizeof saved->_st + sizeof saved->_xmm} : (struct iovec){0};
}

#endif
