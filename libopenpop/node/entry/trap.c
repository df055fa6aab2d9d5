#include "node/entry/trap.h"

#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/collective/node_local.h"
#include "node/entry/run.h"
#include "node/process/clock.h"
#include "node/process/forced.h"
#include "node/process/migrate.h"
#include "node/process/signal.h"
#include "node/process/trace.h"
#include "node/process/watch.h"
#include "node/space/share.h"
#include "node/space/space.h"
#include "node/syscall/dispatch.h"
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
static bool resolve(struct thread *thread, const siginfo_t *info, struct arch_context *context)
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
        if (!thread_is_in_library(thread, context))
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
static unsigned shuffled_node(struct thread *thread)
{
    if (!thread_launch.shuffle)
        return transport_node;
    thread->shuffle = thread->shuffle * UINT64_C(6364136223846793005) +
                      2 * (thread->slot * JOB_MAX_NODES + transport_node) + 1;
    uint32_t random = (uint32_t)(thread->shuffle >> 32);
    return random % thread_launch.shuffle ? transport_node
                                          : random / thread_launch.shuffle % transport_node_count;
}

static void move_if_called(struct thread *thread, struct arch_context *context, bool faulted)
{
    if (thread->is_vfork_child || thread_is_in_library(thread, context) || process_clock_is_reading(context))
        return;
    unsigned node = process_forced_target(thread);
    if (node == transport_node && faulted)
        node = shuffled_node(thread);
    if (node != transport_node)
        process_migrate(thread, context, node, THREAD_FOR_WORK, 0);
}

static void on_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    int anchor = info->si_signo == SIGSEGV ? collective_node_local_node((uintptr_t)info->si_addr) : -1;
    bool elsewhere = anchor >= 0 && (unsigned)anchor != transport_node;
    if (!elsewhere && resolve(thread, info, context)) {
        move_if_called(thread, context, true);
        return;
    }
    if (thread_is_in_library(thread, context)) {
        if (!arch_context_abandon_copy(context))
            freestanding_fatal("internal error on node %u: signal %d at 0x%lx, for address 0x%lx",
                               transport_node, info->si_signo, arch_context_pc(context),
                               (uintptr_t)info->si_addr);
    } else if (elsewhere) {
        process_migrate(thread, context, (unsigned)anchor, THREAD_FOR_WORK, 0);
    } else if (transport_node != 0) {
        /* The memory, or the instruction, may exist at home. If not, the crash belongs there. */
        if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
            arch_context_repeat_breakpoint(context);
        process_migrate(thread, context, 0, THREAD_FOR_FAULT, info->si_signo);
    } else {
        process_signal_fault(thread, info, context);
    }
}

void entry_trap(int signal, siginfo_t *info, void *interrupted)
{
    struct thread *thread = thread_self();
    struct arch_context *context = interrupted;
    bool call = signal == SIGSYS && info->si_code == USER_DISPATCH;
    /* A new thread traps from the private stack, to become one of the program's. */
    bool outermost = call || !thread_is_in_library(thread, context);
    if (outermost)
        entry_set_working(thread, false);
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
    if (outermost && thread_in_job) {
        process_signal_leave(thread, context);
        entry_set_working(thread, true);
    }
}
