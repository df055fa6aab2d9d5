/* The registers of the code that a signal interrupted. For that signal's handler. */
#ifndef OPENPOP_ARCH_REGISTERS_H
#define OPENPOP_ARCH_REGISTERS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>
#include <ucontext.h>

static inline uintptr_t arch_registers_pc(const mcontext_t *machine);
static inline uintptr_t arch_registers_sp(const mcontext_t *machine);
/* Where the registers were saved. The program counter and the flags are in neither set. */
static inline struct iovec arch_registers_integer(const mcontext_t *machine);
static inline struct iovec arch_registers_floating(const mcontext_t *machine);

/* These also define ARCH_RED_ZONE: how many bytes below the stack pointer a function may use. */
#if defined(__x86_64__)
#include "common/arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "common/arch/aarch64/registers.h"
#endif

struct arch_registers {
    uintptr_t pc;
    uint64_t digest; /* of the integer and floating-point registers */
    /* The top of the stack, where unoptimised code keeps its loop counters. It lies within one page. */
    const void *frame;
    size_t frame_words;
};

#define ARCH_REGISTERS_MOST_FRAME_WORDS 48

/* Adds words to a digest. Sanitizers must not check it: a frame has gaps, and variables of other threads. */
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

static inline struct arch_registers arch_registers_of(const mcontext_t *machine)
{
    const uintptr_t smallest_page = 4096, sp = arch_registers_sp(machine);
    struct iovec integer = arch_registers_integer(machine), floating = arch_registers_floating(machine);
    uint64_t digest = arch_registers_fold(0, integer.iov_base, integer.iov_len / 8);
    digest = arch_registers_fold(digest, floating.iov_base, floating.iov_len / 8);
    uintptr_t page = sp - sp % smallest_page, frame = sp - ARCH_RED_ZONE < page ? page : sp - ARCH_RED_ZONE;
    size_t words = (page + smallest_page - frame) / 8;
    return (struct arch_registers){arch_registers_pc(machine), digest, (const void *)frame,
                                   words < ARCH_REGISTERS_MOST_FRAME_WORDS ? words
                                                                           : ARCH_REGISTERS_MOST_FRAME_WORDS};
}

#endif
