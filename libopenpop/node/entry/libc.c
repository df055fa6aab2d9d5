#include "node/entry/libc.h"

#include "node/entry/run.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/process/watch.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
/* glibc's own two signals, which it lets nobody block. */
#define RESERVED_SIGNALS (ARCH_SIGNAL_BIT(32) | ARCH_SIGNAL_BIT(33))

/* This library links no other, but every program has these. */
#pragma weak __errno_location
/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the loader's name. */
extern uintptr_t _rtld_global_ro[] __attribute__((weak, visibility("default")));

enum {
    /* Of that structure, within which it has had its pointers into the vDSO. */
    LOADER_WORDS = 110
};

struct call {
    long number, arguments[ARCH_RAW_ARGUMENTS], result;
};

static void call_inside(void *argument)
{
    struct thread *thread = thread_self();
    struct call *call = argument;
    long result = ARCH_RAW_RESTART;
    if (call->number == SYS_gettid) {
        result = thread->home_tid;
    } else if (call->number == SYS_sched_yield) {
        process_watch_rest(thread);
        coherence_let_go(&thread->dsm);
        result = ARCH_RAW(SYS_sched_yield);
    } else if (transport_node == 0 && call->number == SYS_getpid) {
        result = ARCH_RAW(SYS_getpid);
    } else if (transport_node == 0 && call->number == SYS_rt_sigprocmask) {
        result = process_signal_mask(thread, call->arguments);
    } else if (transport_node == 0) {
        process_usage_call(thread, call->number, call->arguments, &result);
    }
    call->result = result;
}

static long make_call(long number, long a, long b, long c)
{
    struct call call = {number, {a, b, c, sizeof(uint64_t)}, ARCH_RAW_RESTART};
    if (thread_in_job)
        entry_run(call_inside, &call);
    return call.result == ARCH_RAW_RESTART ? arch_trap_call(number, call.arguments) : call.result;
}

static long with_errno(long result)
{
    if (!arch_raw_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

EXPORTED pid_t getpid(void)
{
    return (pid_t)make_call(SYS_getpid, 0, 0, 0);
}

EXPORTED pid_t gettid(void)
{
    return (pid_t)make_call(SYS_gettid, 0, 0, 0);
}

EXPORTED int sched_yield(void)
{
    return (int)make_call(SYS_sched_yield, 0, 0, 0);
}

EXPORTED int getrusage(int who, struct rusage *usage)
{
    return (int)with_errno(make_call(SYS_getrusage, who, (long)usage, 0));
}

EXPORTED clock_t times(struct tms *buffer)
{
    return with_errno(make_call(SYS_times, (long)buffer, 0, 0));
}

static long change_mask(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t mask = 0;
    if (set)
        memcpy(&mask, set, sizeof mask);
    mask &= ~RESERVED_SIGNALS;
    return make_call(SYS_rt_sigprocmask, how, set ? (long)&mask : 0, (long)old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    return (int)with_errno(change_mask(how, set, oset));
}

EXPORTED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    return (int)-change_mask(how, newmask, oldmask);
}

/* ---- clock_gettime, and so clock ---- */

static long (*read_in_vdso)(clockid_t, struct timespec *);

static long read_clock(clockid_t clock, struct timespec *time)
{
    bool of_cpu = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    return of_cpu && transport_node == 0 ? make_call(SYS_clock_gettime, clock, (long)time, 0)
                                         : read_in_vdso(clock, time);
}

/* Taking the function's name would hide it from a preloaded library that fakes the time. So this takes the
 * place of the vDSO's, in the pointer that the loader keeps for libc since glibc 2.31. */
void entry_libc_open(uintptr_t kernels)
{
    read_in_vdso = (long (*)(clockid_t, struct timespec *))kernels;
    for (size_t i = 0; transport_node == 0 && kernels && _rtld_global_ro && i < LOADER_WORDS; i++) {
        if (_rtld_global_ro[i] != kernels)
            continue;
        long memory = ARCH_RAW(SYS_open, "/proc/self/mem", O_WRONLY);
        ARCH_RAW(SYS_pwrite64, memory, &(uintptr_t){(uintptr_t)read_clock}, sizeof kernels,
                 &_rtld_global_ro[i]);
        ARCH_RAW(SYS_close, memory);
        return;
    }
}
