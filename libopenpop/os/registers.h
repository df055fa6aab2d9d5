/* What a signal interrupted. For the handler. */
#ifndef OPENPOP_OS_REGISTERS_H
#define OPENPOP_OS_REGISTERS_H

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

struct os_registers {
    uintptr_t pc;    /* 0 on a processor that is not known here */
    uint64_t digest; /* of the integer and floating-point registers, without the pc and the flags */
};

static inline uint64_t os_registers_fold(uint64_t digest, const void *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        digest = (digest ^ word ^ digest >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return digest;
}

static inline struct os_registers os_registers_of(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
#if defined(__x86_64__)
    uint64_t digest = os_registers_fold(0, machine->gregs, REG_RIP);
    if (machine->fpregs)
        digest = os_registers_fold(digest, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm / 8);
    return (struct os_registers){(uintptr_t)machine->gregs[REG_RIP], digest};
#elif defined(__aarch64__)
    /* The first record holds the 32 vector registers, after a head of 16 bytes. */
    uint64_t digest = os_registers_fold(0, machine->regs, 31);
    return (struct os_registers){machine->pc, os_registers_fold(digest, machine->__reserved + 16, 64)};
#else
    (void)machine;
    return (struct os_registers){0};
#endif
}

#endif
