/* The calling thread's floating-point controls: rounding, precision, exception masks and the treatment of
 * subnormal numbers. Only on x86-64, as libomp passes them on nowhere else. */
#ifndef OPENPOP_ARCH_FP_CONTROL_H
#define OPENPOP_ARCH_FP_CONTROL_H

#include <stdint.h>

#if defined(__x86_64__)

#define ARCH_MXCSR_FLAGS 0x3fU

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

#else

static inline uint32_t arch_fp_control(void)
{
    return 0;
}

static inline void arch_set_fp_control(uint32_t control)
{
    (void)control;
}

#endif

#endif
