#include "cluster/process.h"

#include "base/bare.h"
#include "cluster/anchor.h"
#include "cluster/copies.h"
#include "cluster/descriptors.h"
#include "cluster/exec.h"
#include "cluster/futex.h"
#include "cluster/join.h"
#include "cluster/move.h"
#include "cluster/robust.h"
#include "cluster/signal.h"
#include "cluster/snare.h"
#include "cluster/trace_writer.h"
#include "dsm/space.h"

#include <sched.h>
#include <unistd.h>

/* For these the kernel would write to shared memory, or set what we set ourselves. */
#define DONE_BY_HAND (CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_SETTLS)

struct clone_call {
    unsigned long flags;
    uintptr_t stack;
    int32_t *parent_tid, *child_tid, *descriptor;
    uintptr_t thread_pointer;
};

/* The program's. The service thread must not keep the process alive after them. */
static _Atomic unsigned living_threads = 1;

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
    child->pending.held = child->pending.directed = child->pending.queue_length = 0;
    child->signal_stack = borrowed ? parent->signal_stack : (stack_t){.ss_flags = SS_DISABLE};
    child->clear_tid = call->flags & CLONE_CHILD_CLEARTID ? call->child_tid : NULL;
    child->fault_pc = 0;
    child->haste = (struct cluster_haste){0};
    net_hub_lock();
    child->usage = (struct cluster_usage){0};
    child->affinity = parent->affinity;
    child->chose_cpus = parent->chose_cpus;
    net_hub_unlock();
    child->robust = (struct cluster_robust){0};
    os_context_save(context, &child->inbox);
    os_state_begin_child(&child->inbox, call->stack);
    child->inbox.thread_pointer = call->flags & CLONE_SETTLS ? call->thread_pointer : parent->thread_pointer;
}

/* A thread, or a vfork child: it has the job's memory, so it needs a slot to fault from. */
static long clone_in_job(struct cluster_thread *parent, const struct os_context *context,
                         const struct clone_call *call)
{
    if (!(call->flags & (CLONE_THREAD | CLONE_VFORK)))
        base_bare_fatal(
            "the program makes a process that shares its memory, which does not work across nodes");
    struct cluster_thread *child = cluster_thread_reserve();
    if (!child)
        return -EAGAIN;
    inherit(child, parent, context, call);
    if (child->borrowed)
        cluster_move_admit(child, 0);

    bool waits = child->borrowed;
    _Atomic int32_t descriptor = -1;
    long tid = cluster_thread_spawn(child, call->flags & ~(unsigned long)DONE_BY_HAND, &descriptor);
    if (tid < 0 || waits) {
        atomic_store(&child->arrived, false);
        cluster_thread_vacate(child);
    }
    if (tid < 0)
        return tid;
    if (call->flags & CLONE_PIDFD)
        store_tid(call->descriptor, descriptor);
    if (call->flags & CLONE_PARENT_SETTID)
        store_tid(call->parent_tid, tid);
    if (call->flags & CLONE_CHILD_SETTID)
        store_tid(call->child_tid, tid);
    if (!waits) {
        living_threads++;
        cluster_move_admit(child, parent->seat);
    }
    return tid;
}

static void leave_job(struct cluster_thread *thread, struct os_context *context)
{
    cluster_joined = false;
    cluster_descriptors_drop();
    cluster_snare_lift_all();
    dsm_space_expose(0, UINT64_MAX);
    cluster_anchor_map_others();
    cluster_signal_hand_back(thread, context);
}

/* The child gets a copy of every page. The kernel does not track its memory or intercept its calls. */
static long fork_out_of_job(struct cluster_thread *thread, struct os_context *context,
                            const struct clone_call *call)
{
    if (call->flags & (CLONE_FILES | CLONE_VFORK))
        base_bare_fatal("the program calls clone with flags 0x%lx, which do not work across nodes",
                        call->flags);
    dsm_space_begin(&thread->dsm);
    dsm_space_fetch(0, UINT64_MAX);
    uint64_t all = UINT64_MAX, before = 0;
    OS_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int32_t descriptor = -1;
    net_hub_lock();
    long child = OS_RAW(SYS_clone, call->flags & ~(unsigned long)(CLONE_CHILD_SETTID | CLONE_PARENT_SETTID),
                        0, &descriptor, call->child_tid, call->thread_pointer);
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
    if (child > 0 && (call->flags & CLONE_PIDFD))
        store_tid(call->descriptor, descriptor);
    if (child > 0 && (call->flags & CLONE_PARENT_SETTID))
        store_tid(call->parent_tid, child);
    return child;
}

static long read_clone3(struct clone_call *call, const char *given, size_t size)
{
    /* The kernel's struct clone_args, in its first version. */
    struct {
        uint64_t flags, descriptor, child_tid, parent_tid, exit_signal, stack, stack_size, thread_pointer;
    } fields;
    if (size < sizeof fields || size > dsm_page_size)
        return size < sizeof fields ? -EINVAL : -E2BIG;
    if (os_copy_checked(&fields, given, sizeof fields))
        return -EFAULT;
    /* Those who want what clone cannot say, such as a control group, fall back as on an older kernel. */
    for (size_t at = sizeof fields; at < size; at++) {
        char byte;
        if (os_copy_checked(&byte, given + at, 1))
            return -EFAULT;
        if (byte)
            return -ENOSYS;
    }
    if (fields.flags > UINT32_MAX || (fields.flags & CSIGNAL))
        return -ENOSYS;
    if (fields.exit_signal > OS_SIGNAL_MAX || !fields.stack != !fields.stack_size ||
        (fields.flags & CLONE_DETACHED) ||
        ((fields.flags & (CLONE_THREAD | CLONE_PARENT)) && fields.exit_signal))
        return -EINVAL;
    *call = (struct clone_call){.flags = fields.flags | fields.exit_signal,
                                .stack = fields.stack + fields.stack_size,
                                .parent_tid = (int32_t *)fields.parent_tid,
                                .child_tid = (int32_t *)fields.child_tid,
                                .descriptor = (int32_t *)fields.descriptor,
                                .thread_pointer = fields.thread_pointer};
    return 0;
}

long cluster_process_clone(struct cluster_thread *thread, struct os_context *context, long number,
                           const long arguments[OS_RAW_ARGUMENTS])
{
    struct clone_call call = {.flags = SIGCHLD | (number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0)};
    long result = number == SYS_clone3 ? read_clone3(&call, (const char *)arguments[0], arguments[1]) : 0;
    if (result)
        return result;
    if (number == SYS_clone)
        call = (struct clone_call){.flags = (uint32_t)arguments[0],
                                   .stack = (uintptr_t)arguments[1],
                                   .parent_tid = (int32_t *)arguments[2],
                                   .child_tid = (int32_t *)arguments[3],
                                   .descriptor = (int32_t *)arguments[2],
                                   .thread_pointer = (uintptr_t)arguments[4]};
    if ((call.flags & CLONE_PIDFD) && (call.flags & CLONE_PARENT_SETTID) &&
        call.descriptor == call.parent_tid)
        return -EINVAL;
    if (!(call.flags & CLONE_THREAD))
        cluster_exec_note_child();
    return call.flags & CLONE_VM ? clone_in_job(thread, context, &call)
                                 : fork_out_of_job(thread, context, &call);
}

void cluster_process_end_thread(struct cluster_thread *thread, int status)
{
    cluster_robust_abandon(thread);
    cluster_watch_end(thread);
    if (thread->clear_tid) {
        store_tid(thread->clear_tid, 0);
        cluster_futex_wake_any(thread, (uintptr_t)thread->clear_tid | CLUSTER_FUTEX_PUBLIC, 1);
    }
    dsm_let_go(&thread->dsm);
    if (!thread->borrowed) {
        cluster_thread_vacate(thread);
        net_hub_count_awake(-1);
    }
    bool last = !thread->borrowed && --living_threads == 0;
    if (last)
        cluster_trace_writer_flush(true);
    for (;;)
        OS_RAW(last ? SYS_exit_group : SYS_exit, status);
}
