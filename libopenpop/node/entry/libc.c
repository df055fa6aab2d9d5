#include "node/entry/libc.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/entry/run.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/space/image.h"
#include "node/syscall/dispatch.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <pthread.h>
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
#pragma weak gnu_get_libc_version
#pragma weak pthread_setcanceltype

struct call {
    long number, arguments[ARCH_SYSCALL_ARGUMENTS], result;
};

static long answer(struct thread *thread, long number, long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    long result = syscall_dispatch_anywhere(thread, number, arguments);
    if (result != THREAD_NOT_EMULATED || transport_node != 0)
        return result;
    switch (number) {
    case SYS_getpid:
        return ARCH_SYSCALL(SYS_getpid);
    case SYS_rt_sigprocmask:
        return process_signal_mask(thread, arguments);
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return process_usage_call(thread, number, arguments);
    default:
        return syscall_dispatch_untrapped(thread, number, arguments);
    }
}

static void call_inside(void *argument)
{
    /* The original is on the program's stack, which must not be read with a lock. */
    struct call *call = argument, copy = *call;
    call->result = answer(thread_self(), copy.number, copy.arguments);
}

static long make_call(struct call *call)
{
    call->result = THREAD_NOT_EMULATED;
    if (thread_in_job)
        entry_run(call_inside, call);
    bool must_trap = call->result == THREAD_NOT_EMULATED || call->result == ARCH_SYSCALL_RESTART;
    return must_trap ? arch_trap_call(call->number, call->arguments) : call->result;
}

long entry_libc_call(long number, long a, long b, long c)
{
    return make_call(&(struct call){.number = number, .arguments = {a, b, c, sizeof(uint64_t)}});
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

/* ---- Functions that libc's own code jumps to ---- */

static long cancellable_call(struct call *call)
{
    int type = PTHREAD_CANCEL_DEFERRED;
    /* NOLINTNEXTLINE(cert-pos47-c, concurrency-thread-canceltype-asynchronous): as libc does. */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    long result = make_call(call);
    pthread_setcanceltype(type, &type);
    return result;
}

/* Each has libc's name for it, its parameters, how it is made, and the system call with its arguments. */
/* clang-format off */
#define REDIRECTED(X) \
    X(__read, (int file, long data, long size), cancellable_call, SYS_read, file, data, size) \
    X(__write, (int file, long data, long size), cancellable_call, SYS_write, file, data, size) \
    X(__pread64, (int file, long data, long size, long at), cancellable_call, SYS_pread64, file, data, size, at) \
    X(__pwrite64, (int file, long data, long size, long at), cancellable_call, SYS_pwrite64, file, data, size, at) \
    X(writev, (int file, long parts, int count), cancellable_call, SYS_writev, file, parts, count) \
    X(__open, (long path, int flags, unsigned mode), cancellable_call, SYS_openat, AT_FDCWD, path, flags, mode) \
    X(__close, (int file), cancellable_call, SYS_close, file) \
    X(__close_nocancel, (int file), make_call, SYS_close, file) \
    X(__lseek, (int file, long offset, int whence), make_call, SYS_lseek, file, offset, whence) \
    X(fstatat, (int folder, long path, long status, int flags), make_call, SYS_newfstatat, folder, path, status, flags) \
    X(__mmap, (long start, long size, int protection, int flags, int file, long at), make_call, \
      SYS_mmap, start, size, protection, flags, file, at) \
    X(__munmap, (long start, long size), make_call, SYS_munmap, start, size) \
    X(__madvise, (long start, long size, int advice), make_call, SYS_madvise, start, size, advice)

#define DEFINE(name, parameters, make, which, ...) \
    extern const char original_##name[] __asm__(#name) __attribute__((weak, visibility("default"))); \
    static long replace_##name parameters \
    { \
        return with_errno(make(&(struct call){.number = (which), .arguments = {__VA_ARGS__}})); \
    }
#define LIST(name, ...) {original_##name, (void (*)(void))replace_##name},
/* clang-format on */

REDIRECTED(DEFINE) /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): libc's names. */

bool entry_libc_redirect(void)
{
    const struct {
        const char *original;
        void (*replacement)(void);
    } functions[] = {REDIRECTED(LIST)};
    long memory = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY);
    bool done = memory >= 0 && pthread_setcanceltype, any = false;
    for (size_t i = 0; done && i < BASE_COUNT(functions); i++) {
        /* This libc may lack the function, or another library may have taken its name. */
        if (!space_image_is_same_code((uintptr_t)functions[i].original, (uintptr_t)gnu_get_libc_version))
            continue;
        char jump[ARCH_JUMP_SIZE];
        arch_write_jump(jump, functions[i].replacement);
        done = ARCH_SYSCALL(SYS_pwrite64, memory, jump, sizeof jump, functions[i].original) == sizeof jump;
        if (any && !done)
            freestanding_check(-EIO, "change libc's code");
        any = true;
    }
    ARCH_SYSCALL(SYS_close, memory);
    return done;
}
