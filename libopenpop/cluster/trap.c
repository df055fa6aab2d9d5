#include "cluster/trap.h"

#include "base/bare.h"
#include "cluster/anchor.h"
#include "cluster/clock.h"
#include "cluster/join.h"
#include "cluster/move.h"
#include "cluster/signal.h"
#include "cluster/syscall.h"
#include "cluster/trace.h"
#include "dsm/pages.h"
#include "dsm/share.h"
#include "dsm/space.h"
#include "net/hub.h"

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
static bool resolve(struct cluster_thread *thread, const siginfo_t *info, struct os_context *context)
{
    if (info->si_signo != SIGBUS && info->si_signo != SIGSEGV)
        return false;
    uintptr_t address = (uintptr_t)info->si_addr;
    uint64_t digest = os_context_digest(context) + os_context_pc(context);
    if (dsm_pages_claims(info->si_signo, info->si_code) &&
        dsm_fault(&thread->dsm, address, os_context_access(context), digest))
        return true;
    enum dsm_share_answer answer = dsm_share_ask_at_fault(&thread->dsm, address, digest);
    if (answer != DSM_SHARE_DONE) {
        /* The program's own code goes home, and so does a system call whose copy fails. */
        if (!cluster_thread_inside(thread, context))
            return false;
        if (!os_context_abandon_copy(context) && answer == DSM_SHARE_NEVER)
            base_bare_fatal("the program has opened a device that pins its memory, while a thread was on "
                            "node %u; use one node",
                            net_node);
        return true;
    }
    /* A mapping that is being replaced is in no state to judge by. */
    uint32_t seen = thread->space_generation;
    thread->space_generation = dsm_space_settle(&thread->dsm);
    return seen != thread->space_generation;
}

/* For tests: where a thread should go at this fault, if anywhere. */
static unsigned shuffled_node(struct cluster_thread *thread)
{
    if (!cluster_job.shuffle)
        return net_node;
    thread->shuffle =
        thread->shuffle * UINT64_C(6364136223846793005) + 2 * (thread->slot * SPAN_MAX_NODES + net_node) + 1;
    uint32_t random = (uint32_t)(thread->shuffle >> 32);
    return random % cluster_job.shuffle ? net_node : random / cluster_job.shuffle % net_node_count;
}

static void move_if_called(struct cluster_thread *thread, struct os_context *context, bool faulted)
{
    if (thread->borrowed || cluster_thread_inside(thread, context) || cluster_clock_is_reading(context))
        return;
    unsigned node = cluster_watch_summons(thread);
    if (node == net_node && faulted)
        node = shuffled_node(thread);
    if (node != net_node)
        cluster_move(thread, context, node, CLUSTER_WORK, 0);
}

static void on_fault(struct cluster_thread *thread, const siginfo_t *info, struct os_context *context)
{
    int anchor = info->si_signo == SIGSEGV ? cluster_anchor_node((uintptr_t)info->si_addr) : -1;
    bool elsewhere = anchor >= 0 && (unsigned)anchor != net_node;
    if (!elsewhere && resolve(thread, info, context)) {
        move_if_called(thread, context, true);
        return;
    }
    if (cluster_thread_inside(thread, context)) {
        if (!os_context_abandon_copy(context))
            base_bare_fatal("internal error on node %u: signal %d at 0x%lx, for address 0x%lx", net_node,
                            info->si_signo, os_context_pc(context), (uintptr_t)info->si_addr);
    } else if (elsewhere) {
        cluster_move(thread, context, (unsigned)anchor, CLUSTER_WORK, 0);
    } else if (net_node != 0) {
        /* The memory, or the instruction, may exist at home. If not, the crash belongs there. */
        if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
            os_context_repeat_breakpoint(context);
        cluster_move(thread, context, 0, CLUSTER_FAULT, info->si_signo);
    } else {
        cluster_signal_fault(thread, info, context);
    }
}

void cluster_trap(int signal, siginfo_t *info, void *interrupted)
{
    struct cluster_thread *thread = cluster_self();
    struct os_context *context = interrupted;
    bool call = signal == SIGSYS && info->si_code == USER_DISPATCH;
    /* A new thread traps from the private stack, to become one of the program's. */
    bool outermost = call || !cluster_thread_inside(thread, context);
    if (outermost)
        cluster_thread_set_working(thread, false);
    if (cluster_traced)
        cluster_trace_trap(thread, info, context, call);
    if (call) {
        cluster_watch_rest(thread);
        cluster_syscall(thread, context);
    } else if (cluster_watch_sent(info)) {
        cluster_watch_look(thread, info, context);
        move_if_called(thread, context, false);
    } else if (cluster_watch_snared(thread, info, context)) {
        move_if_called(thread, context, false);
    } else if (is_fault(info)) {
        on_fault(thread, info, context);
    } else {
        cluster_signal_arrived(thread, info, context);
    }
    if (outermost && cluster_joined) {
        cluster_signal_leave(thread, context);
        cluster_thread_set_working(thread, true);
    }
}
