/* Implements arch/cpu.h. */
#ifndef OPENPOP_ARCH_AARCH64_CPU_H
#define OPENPOP_ARCH_AARCH64_CPU_H

#include <stdint.h>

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

#endif
