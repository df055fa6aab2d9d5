/* The processor's spin hint, prefetch and floating-point controls. Any thread.
 *
 * The headers of this folder are portable, and a subfolder implements them for each architecture. The runtime
 * needs cpu.h, registers.h, call.h and features.h. A node also needs context.h and the system calls, which
 * only x86_64/ has so far. */
#ifndef OPENPOP_ARCH_CPU_H
#define OPENPOP_ARCH_CPU_H

#include <stdint.h>

/* Two 64-byte lines: the adjacent-line prefetcher fetches them as a pair. */
#define ARCH_CACHE_LINE 128

/* One step of a spin loop. */
static inline void arch_cpu_relax(void);
/* Fetches the cache line of `address`, which the caller will soon write. */
static inline void arch_cpu_prefetch_to_write(const void *address);

/* The floating-point controls that libomp passes from a thread to its team: rounding, precision, exception
 * masks and the treatment of subnormal numbers. */
static inline uint32_t arch_fp_control(void);
static inline void arch_set_fp_control(uint32_t control);

/* Masks all floating-point exceptions of float and double, and returns the earlier controls and flags. */
static inline uint64_t arch_fp_hold(void);
static inline void arch_fp_restore(uint64_t held);

#if defined(__x86_64__)
#include "common/arch/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "common/arch/aarch64/cpu.h"
#else
#error "libopenpop supports x86-64 and aarch64"
#endif

#endif
