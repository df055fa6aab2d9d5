#include "node/process/trap.h"

#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/collective/node_local.h"
#include "node/process/clock.h"
#include "node/process/join.h"
#include "node/process/move.h"
#include "node/process/signal.h"
#include "node/process/trace.h"
#include "node/space/share.h"
#include "node/space/space.h"
#include "node/syscall/syscall.h"
#include "node/transport/progress.h"

/* si_code of an intercepted call; libc's headers may lack it. */
enum {
    USER_DISPATCH = 2
};

static bool is_fault(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 && (signal == SIGBUS || signal == SIGSEGV || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS);
}

/* True if the instruction should simply run again. */
static bool resolve(struct process_thread *thread, const siginfo_t *info, struct arch_context *context)
{
    if (info->si_signo != SIGBUS && info->si_signo != SIGSEGV)
        return false;
    uintptr_t address = (uintptr_t)info->si_addr;
    uint64_t digest = arch_context_digest(context) + arch_context_pc(context);
    if (coherence_pages_claims(info->si_signo, info->si_code) &&
        coherence_fault(&thread->dsm, address, arch_context_access(context), digest))
        return true;
    enum space_share_answer answer = space_share_ask_at_fault(&thread->dsm, address, digest);
    if (answer != SPACE_SHARE_DONE) {
        /* The program's own code goes home, and so does a system call whose copy fails. */
        if (!process_thread_inside(thread, context))
            return false;
        if (!arch_context_abandon_copy(context) && answer == SPACE_SHARE_NEVER)
            freestanding_fatal("the program has opened a device that pins its memory, while a thread was on "
                               "node %u; use one node",
                               transport_node);
        return true;
    }
    /* A mapping that is being replaced is in no state to judge by. */
    uint32_t seen = thread->space_generation;
    thread->space_generation = space_settle(&thread->dsm);
    return seen != thread->space_generation;
}

/* For tests: where a thread should go at this fault, if anywhere. */
static unsigned shuffled_node(struct process_thread *thread)
{
    if (!process_launch.shuffle)
        return transport_node;
    thread->shuffle = thread->shuffle * UINT64_C(6364136223846793005) +
                      2 * (thread->slot * JOB_MAX_NODES + transport_node) + 1;
    uint32_t random = (uint32_t)(thread->shuffle >> 32);
    return random % process_launch.shuffle ? transport_node
                                           : random / process_launch.shuffle % transport_node_count;
}

static void move_if_called(struct process_thread *thread, struct arch_context *context, bool faulted)
{
    if (thread->borrowed || process_thread_inside(thread, context) || process_clock_is_reading(context))
        return;
    unsigned node = process_watch_forced_migration(thread);
    if (node == transport_node && faulted)
        node = shuffled_node(thread);
    if (node != transport_node)
        process_move(thread, context, node, PROCESS_WORK, 0);
}

static void on_fault(struct process_thread *thread, const siginfo_t *info, struct arch_context *context)
{
    int anchor = info->si_signo == SIGSEGV ? collective_node_local_node((uintptr_t)info->si_addr) : -1;
    bool elsewhere = anchor >= 0 && (unsigned)anchor != transport_node;
    if (!elsewhere && resolve(thread, info, context)) {
        move_if_called(thread, context, true);
        return;
    }
    if (process_thread_inside(thread, context)) {
        if (!arch_context_abandon_copy(context))
            freestanding_fatal("internal error on node %u: signal %d at 0x%lx, for address 0x%lx",
                               transport_node, info->si_signo, arch_context_pc(context),
                               (uintptr_t)info->si_addr);
    } else if (elsewhere) {
        process_move(thread, context, (unsigned)anchor, PROCESS_WORK, 0);
    } else if (transport_node != 0) {
        /* The memory, or the instruction, may exist at home. If not, the crash belongs there. */
        if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
            arch_context_repeat_breakpoint(context);
        process_move(thread, context, 0, PROCESS_FAULT, info->si_signo);
    } else {
        process_signal_fault(thread, info, context);
    }
}

void process_trap(int signal, siginfo_t *info, void *interrupted)
{
    struct process_thread *thread = process_self();
    struct arch_context *context = interrupted;
    bool call = signal == SIGSYS && info->si_code == USER_DISPATCH;
    /* A new thread traps from the private stack, to become one of the program's. */
    bool outermost = call || !process_thread_inside(thread, context);
    if (outermost)
        process_thread_set_working(thread, false);
    if (process_traced)
        process_trace_trap(thread, info, context, call);
    if (call) {
        process_watch_rest(thread);
        syscall_dispatch(thread, context);
    } else if (process_watch_sent(info)) {
        process_watch_look(thread, info, context);
        move_if_called(thread, context, false);
    } else if (process_watch_snared(thread, info, context)) {
        move_if_called(thread, context, false);
    } else if (is_fault(info)) {
        on_fault(thread, info, context);
    } else {
        process_signal_arrived(thread, info, context);
    }
    if (outermost && process_joined) {
        process_signal_leave(thread, context);
        process_thread_set_working(thread, true);
    }
}
