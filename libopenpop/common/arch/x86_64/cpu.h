/* Implements arch/cpu.h. */
#ifndef OPENPOP_ARCH_X86_64_CPU_H
#define OPENPOP_ARCH_X86_64_CPU_H

#include <stdint.h>

#define ARCH_MXCSR_FLAGS 0x3fU
#define ARCH_MXCSR_MASKS 0x1f80U

static inline void arch_cpu_relax(void)
{
    __builtin_ia32_pause();
}

static inline void arch_cpu_prefetch_to_write(const void *address)
{
    /* The builtin gives a read unless the compiler may assume a newer processor; older ones ignore this. */
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
}

static inline uint32_t arch_fp_control(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint32_t)x87 << 16 | (uint16_t)(__builtin_ia32_stmxcsr() & ~ARCH_MXCSR_FLAGS);
}

static inline void arch_set_fp_control(uint32_t control)
{
    uint16_t x87 = control >> 16;
    /* An old exception that is unmasked now would trap. */
    __asm__ volatile("fnclex; fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint16_t)control | (__builtin_ia32_stmxcsr() & ARCH_MXCSR_FLAGS));
}

static inline uint64_t arch_fp_hold(void)
{
    uint32_t held = __builtin_ia32_stmxcsr();
    if (~held & ARCH_MXCSR_MASKS)
        __builtin_ia32_ldmxcsr(held | ARCH_MXCSR_MASKS);
    return held;
}

static inline void arch_fp_restore(uint64_t held)
{
    if (__builtin_ia32_stmxcsr() != held)
        __builtin_ia32_ldmxcsr((uint32_t)held);
}

#endif
