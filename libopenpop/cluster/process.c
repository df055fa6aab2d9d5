#include "cluster/process.h"

#include "base/bare.h"
#include "cluster/anchor.h"
#include "cluster/copies.h"
#include "cluster/futex.h"
#include "cluster/join.h"
#include "cluster/move.h"
#include "cluster/mutex.h"
#include "cluster/signal.h"
#include "cluster/snare.h"
#include "cluster/trace_writer.h"
#include "cluster/usage.h"
#include "dsm/space.h"

#include <sched.h>
#include <unistd.h>

/* For these the kernel would write to shared memory, or set what we set ourselves. */
#define DONE_BY_HAND (CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_SETTLS)

struct clone_call {
    unsigned long flags;
    uintptr_t stack;
    int32_t *parent_tid, *child_tid;
    uintptr_t thread_pointer;
};

/* The program's. The service thread must not keep the process alive after them. */
static _Atomic unsigned living_threads = 1;
static _Atomic bool had_threads;

static void store_tid(int32_t *where, long tid)
{
    os_copy_checked(where, &(int32_t){(int32_t)tid}, sizeof *where);
}

static void inherit(struct cluster_thread *child, const struct cluster_thread *parent,
                    const struct os_context *context, const struct clone_call *call)
{
    bool borrowed = !(call->flags & CLONE_THREAD);
    cluster_copies_release(child);
    child->borrowed = borrowed;
    child->prompt = parent->prompt;
    child->mask = parent->mask;
    child->has_saved_mask = false;
    child->held = 0;
    child->signal_stack = borrowed ? parent->signal_stack : (stack_t){.ss_flags = SS_DISABLE};
    child->clear_tid = call->flags & CLONE_CHILD_CLEARTID ? call->child_tid : NULL;
    child->fault_pc = 0;
    os_context_save(context, &child->inbox);
    os_state_begin_child(&child->inbox, call->stack);
    child->inbox.thread_pointer = call->flags & CLONE_SETTLS ? call->thread_pointer : parent->thread_pointer;
}

/* A thread, or a vfork child: it has the job's memory, so it needs a slot to fault from. */
static long clone_in_job(struct cluster_thread *parent, const struct os_context *context,
                         const struct clone_call *call)
{
    if (!(call->flags & (CLONE_THREAD | CLONE_VFORK)) || (call->flags & CLONE_PIDFD))
        base_bare_fatal(
            "the program makes a process that shares its memory, which does not work across nodes");
    struct cluster_thread *child = cluster_thread_reserve();
    if (!child)
        return -EAGAIN;
    inherit(child, parent, context, call);
    if (child->borrowed)
        cluster_move_admit(child, 0);

    /* After a vfork, the child's count as awake stands for its parent's. */
    bool waits = child->borrowed;
    net_hub_count_awake(waits ? -1 : 0);
    long tid = cluster_thread_spawn(child, call->flags & ~(unsigned long)DONE_BY_HAND);
    if (tid < 0) {
        net_hub_count_awake(waits ? 1 : 0);
        atomic_store(&child->arrived, false);
        cluster_thread_unreserve(child);
        return tid;
    }
    if (call->flags & CLONE_PARENT_SETTID)
        store_tid(call->parent_tid, tid);
    if (call->flags & CLONE_CHILD_SETTID)
        store_tid(call->child_tid, tid);
    if (!waits) {
        living_threads++;
        had_threads = true;
        cluster_move_admit(child, parent->seat);
    }
    return tid;
}

static void leave_job(struct cluster_thread *thread, struct os_context *context)
{
    cluster_joined = false;
    for (int ours = -1; (ours = base_bare_next_kept((unsigned)ours + 1)) >= 0;)
        OS_RAW(SYS_close, ours);
    cluster_snare_lift_all();
    dsm_space_expose(0, UINT64_MAX);
    cluster_anchor_map_others();
    cluster_signal_hand_back(thread, context);
}

/* The child gets a copy of every page. The kernel does not track its memory or intercept its calls. */
static long fork_out_of_job(struct cluster_thread *thread, struct os_context *context,
                            const struct clone_call *call)
{
    if (call->flags & (CLONE_FILES | CLONE_VFORK | CLONE_SETTLS))
        base_bare_fatal("the program calls clone with flags 0x%lx, which do not work across nodes",
                        call->flags);
    dsm_space_begin(&thread->dsm);
    dsm_space_gather(0, UINT64_MAX, DSM_READ, false);
    uint64_t all = UINT64_MAX, before = 0;
    OS_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int32_t for_parent = 0;
    net_hub_lock();
    long child =
        OS_RAW(SYS_clone, call->flags & ~(unsigned long)CLONE_CHILD_SETTID, 0, &for_parent, call->child_tid);
    if (child == 0) {
        leave_job(thread, context);
        if (call->flags & CLONE_CHILD_SETTID)
            store_tid(call->child_tid, OS_RAW(SYS_gettid));
        if (call->stack)
            os_context_set_sp(context, call->stack);
        return 0;
    }
    net_hub_unlock();
    OS_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    dsm_space_end();
    if (child > 0 && (call->flags & (CLONE_PARENT_SETTID | CLONE_PIDFD)))
        store_tid(call->parent_tid, for_parent);
    return child;
}

long cluster_process_clone(struct cluster_thread *thread, struct os_context *context, long number,
                           const long arguments[OS_RAW_ARGUMENTS])
{
    struct clone_call call = {.flags = SIGCHLD | (number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0)};
    if (number == SYS_clone)
        call = (struct clone_call){.flags = (uint32_t)arguments[0],
                                   .stack = (uintptr_t)arguments[1],
                                   .parent_tid = (int32_t *)arguments[2],
                                   .child_tid = (int32_t *)arguments[3],
                                   .thread_pointer = (uintptr_t)arguments[4]};
    return call.flags & CLONE_VM ? clone_in_job(thread, context, &call)
                                 : fork_out_of_job(thread, context, &call);
}

/* A program that has made no thread is a wrapper, such as env, and its user expects the next one to span. */
void cluster_process_announce_exec(const struct cluster_thread *thread, const char *path)
{
    if (!thread->borrowed && !had_threads && OS_RAW(SYS_access, path, X_OK) == 0)
        base_bare_warn(
            "'%s' runs on one node: a job ends at exec (put 'openpop run' right before the OpenMP program)",
            path);
}

void cluster_process_end_thread(struct cluster_thread *thread, int status)
{
    /* A signal for the process must go to a thread that will live to handle it. */
    cluster_signal_block_programs();
    cluster_mutex_abandon_all(thread);
    cluster_usage_forget(thread);
    cluster_watch_end(thread);
    if (thread->clear_tid) {
        store_tid(thread->clear_tid, 0);
        cluster_futex_wake_one(thread, (uintptr_t)thread->clear_tid);
    }
    dsm_let_go(&thread->dsm);
    if (!thread->borrowed)
        net_hub_count_awake(-1);
    bool last = !thread->borrowed && --living_threads == 0;
    if (last)
        cluster_trace_writer_flush(true);
    for (;;)
        OS_RAW(last ? SYS_exit_group : SYS_exit, status);
}
