/* What a signal interrupted. For the handler. */
#ifndef OPENPOP_ARCH_REGISTERS_H
#define OPENPOP_ARCH_REGISTERS_H

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

struct arch_registers {
    uintptr_t pc;    /* 0 on a processor that is not known here */
    uint64_t digest; /* of the integer and floating-point registers, without the pc and the flags */
    /* The top of the stack, where unoptimised code counts its loops. It lies within one page. */
    const void *frame;
    size_t frame_words;
};

#define ARCH_REGISTERS_MOST_FRAME_WORDS 48

/* A frame has gaps, and variables of other threads. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
arch_registers_fold(uint64_t digest, const void *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        digest = (digest ^ word ^ digest >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return digest;
}

static inline struct arch_registers arch_registers_at(uintptr_t pc, uint64_t digest, uintptr_t sp,
                                                      size_t red_zone)
{
    const uintptr_t smallest_page = 4096;
    size_t below = sp % smallest_page < red_zone ? sp % smallest_page : red_zone;
    size_t words = (below + smallest_page - sp % smallest_page) / 8;
    return (struct arch_registers){pc, digest, (const void *)(sp - below),
                                   words < ARCH_REGISTERS_MOST_FRAME_WORDS ? words
                                                                           : ARCH_REGISTERS_MOST_FRAME_WORDS};
}

static inline struct arch_registers arch_registers_of(const mcontext_t *machine)
{
#if defined(__x86_64__)
    uint64_t digest = arch_registers_fold(0, machine->gregs, REG_RIP);
    if (machine->fpregs) {
        digest = arch_registers_fold(digest, machine->fpregs->_st, sizeof machine->fpregs->_st / 8);
        digest = arch_registers_fold(digest, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm / 8);
    }
    return arch_registers_at((uintptr_t)machine->gregs[REG_RIP], digest, (uintptr_t)machine->gregs[REG_RSP],
                             128);
#elif defined(__aarch64__)
    /* The first record holds the 32 vector registers, after a head of 16 bytes. */
    uint64_t digest = arch_registers_fold(0, machine->regs, 31);
    return arch_registers_at(machine->pc, arch_registers_fold(digest, machine->__reserved + 16, 64),
                             machine->sp, 0);
#else
    (void)machine;
    return (struct arch_registers){0};
#endif
}

#endif
