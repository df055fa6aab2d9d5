/* Implements arch/registers.h. */
#ifndef OPENPOP_ARCH_AARCH64_REGISTERS_H
#define OPENPOP_ARCH_AARCH64_REGISTERS_H

#include <stdint.h>
#include <sys/uio.h>
#include <ucontext.h>

#define ARCH_RED_ZONE 0

static inline uintptr_t arch_registers_pc(const mcontext_t *machine)
{
    return (uintptr_t)machine->pc;
}

static inline uintptr_t arch_registers_sp(const mcontext_t *machine)
{
    return (uintptr_t)machine->sp;
}

static inline struct iovec arch_registers_integer(const mcontext_t *machine)
{
    return (struct iovec){(void *)machine->regs, sizeof machine->regs};
}

static inline struct iovec arch_registers_floating(const mcontext_t *machine)
{
    /* The first record holds the 32 vector registers, after a header of 16 bytes. */
    return (struct iovec){(void *)(machine->__reserved + 16), 32 * sizeof(__uint128_t)};
}

#endif
