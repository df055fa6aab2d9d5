#include "node/process/pending.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

#include <string.h>

/* An si_code that nobody else uses. */
#define REMINDER (-0xb0b)

/* For the process. Each info is written before its bit is set. */
static _Atomic uint64_t held;
static siginfo_t held_info[SIGSYS + 1];
static _Atomic uint64_t in_signalfds;

static void remind(int32_t tid, int signal)
{
    ARCH_RAW(SYS_rt_tgsigqueueinfo, ARCH_RAW(SYS_getpid), tid, signal,
             (&(siginfo_t){.si_signo = signal, .si_code = REMINDER}));
}

bool process_pending_is_reminder(const siginfo_t *info)
{
    return info->si_code == REMINDER && (ARCH_SIGNAL_BIT(info->si_signo) & PROCESS_OUR_SIGNALS);
}

/* No call is intercepted inside the library, so it can do without SIGSYS. */
void process_pending_remind_self(void)
{
    ARCH_RAW(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ARCH_SIGNAL_BIT(SIGSYS)}, NULL, sizeof(uint64_t));
    remind(thread_self()->home_tid, SIGSYS);
}

static void hold_for(struct thread *thread, const siginfo_t *info)
{
    thread->pending.held_info[info->si_signo] = *info;
    thread->pending.held |= ARCH_SIGNAL_BIT(info->si_signo);
}

void process_pending_post(struct thread *thread, const siginfo_t *info)
{
    hold_for(thread, info);
    remind(thread->tid, SIGBUS);
}

void process_pending_hold(struct thread *thread, const siginfo_t *info)
{
    uint64_t bit = ARCH_SIGNAL_BIT(info->si_signo);
    bool directed = (atomic_fetch_and(&thread->pending.directed, ~bit) & bit) || info->si_code == SI_TKILL;
    bool wanted = (~thread->mask | thread->pending.awaited) & bit;
    if (!wanted && (in_signalfds & bit))
        freestanding_fatal(
            "the program takes signal %d through a signalfd, which does not work across nodes; use "
            "one node",
            info->si_signo);
    if (directed || wanted) {
        hold_for(thread, info);
        return;
    }
    held_info[info->si_signo] = *info;
    held |= bit;
    /* Without the lock, which this thread may hold: the origin's slots only ever grow in number. A SIGSYS
     * could merge with that of a system call, whereas a fault is simply repeated. */
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        const struct thread *other = thread_find(slot);
        if (other && other->tid > 0 && ((~other->mask | other->pending.awaited) & bit))
            remind(other->tid, SIGBUS);
    }
}

bool process_pending_queue(struct thread *thread, const siginfo_t *info)
{
    struct thread_pending *pending = &thread->pending;
    if (pending->queue_length == BASE_COUNT(thread->signal_queue))
        return false;
    thread->signal_queue[pending->queue_length++] = *info;
    pending->held |= ARCH_SIGNAL_BIT(info->si_signo);
    return true;
}

uint64_t process_pending_among(struct thread *thread, uint64_t wanted)
{
    if ((held & wanted) && !thread->is_vfork_child)
        for (uint64_t taken = atomic_fetch_and(&held, ~wanted) & wanted; taken; taken &= taken - 1)
            hold_for(thread, &held_info[__builtin_ctzll(taken) + 1]);
    return thread->pending.held & wanted;
}

static void dequeue(struct thread *thread, int signal, siginfo_t *info)
{
    struct thread_pending *pending = &thread->pending;
    uint64_t queued = PROCESS_QUEUED_SIGNALS, before = 0;
    ARCH_RAW(SYS_rt_sigprocmask, SIG_BLOCK, &queued, &before, sizeof queued);
    siginfo_t *entry = thread->signal_queue, *end = entry + --pending->queue_length;
    while (entry->si_signo != signal)
        entry++;
    *info = *entry;
    memmove(entry, entry + 1, (size_t)(end - entry) * sizeof *entry);
    while (entry < end && entry->si_signo != signal)
        entry++;
    if (entry == end)
        pending->held &= ~ARCH_SIGNAL_BIT(signal);
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

bool process_pending_take(struct thread *thread, uint64_t wanted, siginfo_t *info)
{
    uint64_t found = process_pending_among(thread, wanted);
    if (!found)
        return false;
    int signal = __builtin_ctzll(found) + 1;
    if (ARCH_SIGNAL_BIT(signal) & PROCESS_QUEUED_SIGNALS) {
        dequeue(thread, signal, info);
    } else {
        *info = thread->pending.held_info[signal];
        thread->pending.held &= ~ARCH_SIGNAL_BIT(signal);
    }
    return true;
}

/* ---- System calls ---- */

static long list(const struct thread *thread, const long arguments[ARCH_RAW_ARGUMENTS])
{
    uint64_t set = 0;
    long result = ARCH_RAW(SYS_rt_sigpending, &set, arguments[1]);
    set = (set | held | thread->pending.held) & thread->mask;
    return result == 0 && arch_copy_checked((void *)arguments[0], &set, (size_t)arguments[1]) ? -EFAULT
                                                                                              : result;
}

/* Ours come by way of their handler, which ends the kernel's wait. */
static long await(struct thread *thread, uint64_t set, const long arguments[ARCH_RAW_ARGUMENTS])
{
    struct timespec timeout;
    siginfo_t info;
    if (arguments[2] && arch_copy_checked(&timeout, (const void *)arguments[2], sizeof timeout))
        return -EFAULT;
    uint64_t kernels = set & ~PROCESS_OUR_SIGNALS;
    long result = ARCH_RAW_RESTART;
    thread->pending.awaited = set;
    if (!process_pending_among(thread, set))
        result = thread_block(thread, SYS_rt_sigtimedwait,
                              (long[ARCH_RAW_ARGUMENTS]){(long)&kernels, (long)&info,
                                                         arguments[2] ? (long)&timeout : 0, sizeof set});
    thread->pending.awaited = 0;
    if (result < 0 && process_pending_take(thread, set, &info))
        result = info.si_signo;
    return result > 0 && arguments[1] && arch_copy_checked((void *)arguments[1], &info, sizeof info) ? -EFAULT
                                                                                                     : result;
}

bool process_pending_claim(struct syscall_request *request)
{
    struct thread *thread = request->thread, *target;
    const long *arguments = request->arguments;
    uint64_t set = 0;
    switch (request->number) {
    case SYS_rt_sigpending:
        return syscall_request_answer(request, list(thread, arguments));
    case SYS_rt_sigtimedwait:
        return arguments[3] == sizeof set &&
               !arch_copy_checked(&set, (const void *)arguments[0], sizeof set) &&
               syscall_request_answer(request, await(thread, set, arguments));
    case SYS_rt_tgsigqueueinfo:
        /* Its siginfo will not tell that it is for one thread. */
        set = ARCH_SIGNAL_BIT(((unsigned)arguments[2] - 1) % ARCH_SIGNAL_MAX + 1) & PROCESS_OUR_SIGNALS;
        if (set && (target = thread_with_id(thread, (int32_t)arguments[1])))
            target->pending.directed |= set;
        return false;
    default:
        arch_copy_checked(&set, (const void *)arguments[1], sizeof set);
        in_signalfds |= set;
        return false;
    }
}
