#include "node/process/pending.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/thread/uaccess.h"

#include <string.h>

/* An si_code that nobody else uses. */
#define KICK (-0xb0b)

/* Pending for the process. Each info is written before its bit is set. */
static _Atomic uint64_t held;
static siginfo_t held_info[SIGSYS + 1];
static _Atomic uint64_t in_signalfds;

static void kick(int32_t tid, int signal)
{
    ARCH_SYSCALL(SYS_rt_tgsigqueueinfo, ARCH_SYSCALL(SYS_getpid), tid, signal,
                 (&(siginfo_t){.si_signo = signal, .si_code = KICK}));
}

bool process_pending_is_kick(const siginfo_t *info)
{
    return info->si_code == KICK && (ARCH_SIGNAL_BIT(info->si_signo) & PROCESS_RESERVED_SIGNALS);
}

/* SIGSYS may be blocked here, since no call is intercepted inside the node library. */
void process_pending_kick_self(void)
{
    thread_sigmask(SIG_BLOCK, ARCH_SIGNAL_BIT(SIGSYS));
    kick(thread_self()->home_tid, SIGSYS);
}

static void hold_for(struct thread *thread, const siginfo_t *info)
{
    thread->pending.held_info[info->si_signo] = *info;
    thread->pending.held |= ARCH_SIGNAL_BIT(info->si_signo);
}

void process_pending_post(struct thread *thread, const siginfo_t *info)
{
    hold_for(thread, info);
    kick(thread->tid, SIGBUS);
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
    /* This thread may hold the lock already, but needs none: the origin never closes a slot. The kick is a
     * SIGBUS because a fault that merges with it is simply repeated, whereas a system call would be lost. */
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        const struct thread *other = thread_find(slot);
        if (other && other->tid > 0 && ((~other->mask | other->pending.awaited) & bit))
            kick(other->tid, SIGBUS);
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
    uint64_t mask = thread_sigmask(SIG_BLOCK, PROCESS_QUEUED_SIGNALS);
    siginfo_t *entry = thread->signal_queue, *end = entry + --pending->queue_length;
    while (entry->si_signo != signal)
        entry++;
    *info = *entry;
    memmove(entry, entry + 1, (size_t)(end - entry) * sizeof *entry);
    while (entry < end && entry->si_signo != signal)
        entry++;
    if (entry == end)
        pending->held &= ~ARCH_SIGNAL_BIT(signal);
    thread_sigmask(SIG_SETMASK, mask);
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

long process_pending_list(const struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uint64_t set = 0;
    long result = ARCH_SYSCALL(SYS_rt_sigpending, &set, arguments[1]);
    set = (set | held | thread->pending.held) & thread->mask;
    return result ? result : thread_put_user(arguments[0], &set, (size_t)arguments[1]);
}

/* The kernel waits for all but the reserved signals. Their handler holds them and interrupts the wait. */
long process_pending_wait(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct timespec timeout;
    siginfo_t info;
    uint64_t set;
    if (arguments[3] != sizeof set)
        return -EINVAL;
    if (thread_get_user(&set, arguments[0], sizeof set))
        return -EFAULT;
    if (arguments[2] && thread_get_user(&timeout, arguments[2], sizeof timeout))
        return -EFAULT;
    uint64_t kernels = set & ~PROCESS_RESERVED_SIGNALS;
    long result = ARCH_SYSCALL_RESTART;
    thread->pending.awaited = set;
    if (!process_pending_among(thread, set))
        result = thread_block(thread, SYS_rt_sigtimedwait,
                              (long[ARCH_SYSCALL_ARGUMENTS]){(long)&kernels, (long)&info,
                                                             arguments[2] ? (long)&timeout : 0, sizeof set});
    thread->pending.awaited = 0;
    if (result < 0 && process_pending_take(thread, set, &info))
        result = info.si_signo;
    return result > 0 && arguments[1] && thread_put_user(arguments[1], &info, sizeof info) ? -EFAULT : result;
}

void process_pending_note_directed(const struct thread *sender, int32_t id, int signal)
{
    bool ours =
        signal > 0 && signal <= ARCH_SIGNAL_MAX && (ARCH_SIGNAL_BIT(signal) & PROCESS_RESERVED_SIGNALS);
    struct thread *target = ours ? thread_with_id(sender, id) : NULL;
    if (target)
        target->pending.directed |= ARCH_SIGNAL_BIT(signal);
}

void process_pending_note_signalfd(long mask)
{
    uint64_t set = 0;
    thread_get_user(&set, mask, sizeof set);
    in_signalfds |= set;
}
