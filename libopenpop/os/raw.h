/* System calls without libc, for the cluster library: libc's data and errno lie on shared pages, which the
 * fault path must not touch. These calls are never intercepted, and return -errno on failure. Any thread. */
#ifndef OPENPOP_OS_RAW_H
#define OPENPOP_OS_RAW_H

/* What os_raw_call_unless returns for a call that must be made again. The kernel never returns it. */
#define OS_RAW_RESTART (-512)
/* A call of our own, for os_trap. No kernel has it. */
#define OS_TRAP_NUMBER 0x0b0b

#ifndef __ASSEMBLER__

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define OS_RAW_ARGUMENTS 6

#pragma GCC visibility push(hidden)

/* The code that may call the kernel directly. */
extern const char os_raw_begin[], os_raw_end[];

long os_raw_call(long number, long a, long b, long c, long d, long e, long f);

/* Returns OS_RAW_RESTART if *flag is set before the kernel has finished the call. The signal handler that
 * sets the flag closes the race with os_context_abandon_call. */
long os_raw_call_unless(const _Atomic uint32_t *flag, long number, const long arguments[OS_RAW_ARGUMENTS]);
extern const char os_raw_window_begin[], os_raw_window_end[], os_raw_abandoned[];

/* The restorer of our signal handlers. */
void os_raw_sigreturn(void);

/* clone(2). The child runs `entry`, which must not return, on `stack_top`. */
long os_raw_spawn(unsigned long flags, void *stack_top, _Atomic int32_t *tid, void (*entry)(void *),
                  void *argument);

void os_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/* Returns the bytes that were not copied, if the fault handler uses os_context_abandon_copy. */
size_t os_copy_checked(void *to, const void *from, size_t size);
extern const char os_copy_instruction[], os_copy_abandoned[];

/* Makes a call that is intercepted like the program's, which puts the thread's whole state in a signal frame.
 * The fourth argument is 0. */
long os_trap(long number, long a, long b, long c);
/* The same with four arguments. */
long os_trap_call(long number, const long arguments[OS_RAW_ARGUMENTS]);

#pragma GCC visibility pop

#define OS_RAW_PADDED(number, a, b, c, d, e, f, ...)                                                         \
    os_raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define OS_RAW(...) OS_RAW_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool os_raw_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline uint64_t os_raw_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    OS_RAW(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t os_raw_now(void)
{
    return os_raw_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec os_raw_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / 1000000000), .tv_nsec = (long)(ns % 1000000000)};
}

#endif
#endif
