/* Implements arch/cpu.h. */
#ifndef OPENPOP_ARCH_AARCH64_CPU_H
#define OPENPOP_ARCH_AARCH64_CPU_H

#include <stdint.h>

#define ARCH_FPCR_TRAPS UINT64_C(0x9f00)

static inline void arch_cpu_relax(void)
{
    __asm__ volatile("isb" ::: "memory");
}

static inline void arch_cpu_prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

/* libomp passes on no floating-point control on this architecture. */
static inline uint32_t arch_fp_control(void)
{
    return 0;
}

static inline void arch_set_fp_control(uint32_t control)
{
    (void)control;
}

static inline uint64_t arch_fp_hold(void)
{
    uint64_t control, status;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control), "=r"(status));
    if (control & ARCH_FPCR_TRAPS)
        __asm__ volatile("msr fpcr, %0" : : "r"(control & ~ARCH_FPCR_TRAPS));
    return control << 32 | status;
}

static inline void arch_fp_restore(uint64_t held)
{
    __asm__ volatile("msr fpsr, %0" : : "r"(held & UINT32_MAX));
    if (held >> 32 & ARCH_FPCR_TRAPS)
        __asm__ volatile("msr fpcr, %0" : : "r"(held >> 32));
}

#endif
