/* The types, constants and inline functions of arch/context.h. */
#ifndef OPENPOP_ARCH_X86_64_MACHINE_H
#define OPENPOP_ARCH_X86_64_MACHINE_H

#include <signal.h>
#include <stdint.h>
#include <sys/ucontext.h>

#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_SYS_THREAD_REGISTERS SYS_arch_prctl
#define ARCH_PRIVATE_REGISTER "the GS register"
/* The positions of the last two arguments of clone(2). */
#define ARCH_CLONE_CHILD_TID 3
#define ARCH_CLONE_TLS 4
/* Where the addresses of a process end. */
#define ARCH_USER_END ((UINT64_C(1) << 47) - 4096)
#define ARCH_HWCAP2_THREAD_POINTER 2 /* FSGSBASE */
#define ARCH_VDSO_PREFIX "__vdso_"
#define ARCH_JUMP_SIZE 14
/* Room for every XSAVE component, AMX included. */
#define ARCH_VECTOR_STATE_MAX 16384

/* glibc's ucontext_t has a longer mask, which would overrun the kernel's frame. */
struct arch_context {
    uint64_t flags;
    uint64_t link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

struct arch_state {
    uint64_t registers[NGREG];
    uint64_t thread_pointer;
    uint64_t vector_size;
    uint8_t vector[ARCH_VECTOR_STATE_MAX];
};

static inline uint64_t arch_cycle_count(void)
{
    return __builtin_ia32_rdtsc();
}

/* Linux keeps both numbers in the limit of a segment. */
static inline void arch_current_cpu(unsigned *cpu, unsigned *numa_node)
{
    unsigned limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7bU) : "cc");
    *cpu = limit & 0xfff;
    *numa_node = limit >> 12;
}

static inline void *arch_private_pointer(void)
{
    void *pointer;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(pointer));
    return pointer;
}

static inline uintptr_t arch_exchange_thread_pointer(uintptr_t pointer)
{
    uintptr_t before;
    __asm__ volatile("rdfsbase %0; wrfsbase %1" : "=&r"(before) : "r"(pointer) : "memory");
    return before;
}

#endif
