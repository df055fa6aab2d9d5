/* System calls without libc, for the node library: libc's data and errno lie on shared pages, which the
 * fault path must not touch. These calls are never intercepted, and return -errno on failure. Any thread. */
#ifndef OPENPOP_ARCH_SYSCALL_H
#define OPENPOP_ARCH_SYSCALL_H

/* What arch_syscall_unless returns for a call that must be made again. The kernel never returns it. */
#define ARCH_SYSCALL_RESTART (-512)
/* The number of a system call that no kernel has. With arch_trap, it enters the library's signal handler. */
#define ARCH_TRAP_NUMBER 0x0b0b

#ifndef __ASSEMBLER__

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define ARCH_SYSCALL_ARGUMENTS 6

#pragma GCC visibility push(hidden)

/* The bounds of the code whose system calls are not intercepted. */
extern const char arch_syscall_begin[], arch_syscall_end[];

long arch_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Returns ARCH_SYSCALL_RESTART if *flag is set before the kernel has finished the call. The signal handler
 * that sets the flag closes the race with arch_context_abandon_call. */
long arch_syscall_unless(const _Atomic uint32_t *flag, long number,
                         const long arguments[ARCH_SYSCALL_ARGUMENTS]);
extern const char arch_syscall_window_begin[], arch_syscall_window_end[], arch_syscall_abandoned[];

/* The restorer of our signal handlers. */
void arch_sigreturn(void);

/* clone(2). The child runs `entry`, which must not return, on `stack_top`. */
long arch_clone(unsigned long flags, void *stack_top, _Atomic int32_t *tid, void (*entry)(void *),
                void *argument);

void arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);
/* Jumps to a program's entry, as execve does. `stack` points to the count of arguments. */
void arch_start_program(uintptr_t entry, void *stack);

/* A memcpy that the fault handler can end with arch_context_abandon_copy. Returns the bytes not copied. */
size_t arch_copy_checked(void *to, const void *from, size_t size);
extern const char arch_copy_instruction[], arch_copy_abandoned[];

/* Makes a call that is intercepted like the program's, which puts the thread's whole state in a signal frame.
 * The fourth argument is 0. */
long arch_trap(long number, long a, long b, long c);
/* The same with all six arguments. */
long arch_trap_call(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#pragma GCC visibility pop

#define ARCH_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                                   \
    arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define ARCH_SYSCALL(...) ARCH_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool arch_syscall_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline uint64_t arch_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    ARCH_SYSCALL(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t arch_now_ns(void)
{
    return arch_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec arch_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / 1000000000), .tv_nsec = (long)(ns % 1000000000)};
}

#endif
#endif
