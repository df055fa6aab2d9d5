/* What the runtime needs to know of the processor. Any thread. */
#ifndef OPENPOP_ARCH_CPU_H
#define OPENPOP_ARCH_CPU_H

/* Two 64-byte lines: the adjacent-line prefetcher fetches them as a pair. */
#define ARCH_CACHE_LINE 128

/* One step of a spin loop. */
static inline void arch_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory");
#else
    __asm__ volatile("" ::: "memory");
#endif
}

/* Asks for the line of `address`, which the caller will soon write. */
static inline void arch_cpu_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    /* The builtin gives a read unless the compiler may assume a newer processor; older ones ignore this. */
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
