#include "node/entry/libc.h"

#include "node/entry/run.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/syscall/dispatch.h"
#include "node/transport/progress.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
/* glibc's own two signals, which it lets nobody block. */
#define GLIBC_SIGNALS (ARCH_SIGNAL_BIT(32) | ARCH_SIGNAL_BIT(33))

/* The node library links no other, but every program has these. */
#pragma weak __errno_location

struct call {
    long number, arguments[ARCH_SYSCALL_ARGUMENTS], result;
};

static void call_inside(void *argument)
{
    struct thread *thread = thread_self();
    struct call *call = argument;
    call->result = syscall_dispatch_anywhere(thread, call->number, call->arguments);
    if (call->result != THREAD_NOT_EMULATED || transport_node != 0)
        return;
    if (call->number == SYS_getpid)
        call->result = ARCH_SYSCALL(SYS_getpid);
    else if (call->number == SYS_rt_sigprocmask)
        call->result = process_signal_mask(thread, call->arguments);
    else
        call->result = process_usage_call(thread, call->number, call->arguments);
}

long entry_libc_call(long number, long a, long b, long c)
{
    struct call call = {number, {a, b, c, sizeof(uint64_t)}, THREAD_NOT_EMULATED};
    if (thread_in_job)
        entry_run(call_inside, &call);
    bool must_trap = call.result == THREAD_NOT_EMULATED || call.result == ARCH_SYSCALL_RESTART;
    return must_trap ? arch_trap_call(number, call.arguments) : call.result;
}

static long with_errno(long result)
{
    if (!arch_syscall_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

EXPORTED pid_t getpid(void)
{
    return (pid_t)entry_libc_call(SYS_getpid, 0, 0, 0);
}

EXPORTED pid_t gettid(void)
{
    return (pid_t)entry_libc_call(SYS_gettid, 0, 0, 0);
}

EXPORTED int sched_yield(void)
{
    return (int)entry_libc_call(SYS_sched_yield, 0, 0, 0);
}

EXPORTED int getrusage(int who, struct rusage *usage)
{
    return (int)with_errno(entry_libc_call(SYS_getrusage, who, (long)usage, 0));
}

EXPORTED clock_t times(struct tms *buffer)
{
    return with_errno(entry_libc_call(SYS_times, (long)buffer, 0, 0));
}

static long change_mask(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t mask = 0;
    if (set)
        memcpy(&mask, set, sizeof mask);
    mask &= ~GLIBC_SIGNALS;
    return entry_libc_call(SYS_rt_sigprocmask, how, set ? (long)&mask : 0, (long)old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    return (int)with_errno(change_mask(how, set, oset));
}

EXPORTED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    return (int)-change_mask(how, newmask, oldmask);
}
