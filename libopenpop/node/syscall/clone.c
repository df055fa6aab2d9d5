#include "node/syscall/clone.h"

#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/process/migrate.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/snare.h"
#include "node/process/spawn.h"
#include "node/process/trace_writer.h"
#include "node/process/watch.h"
#include "node/space/space.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/exec.h"
#include "node/syscall/marshal.h"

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
    arch_copy_checked(where, &(int32_t){(int32_t)tid}, sizeof *where);
}

static void inherit(struct thread *child, const struct thread *parent, const struct arch_context *context,
                    const struct clone_call *call)
{
    bool is_vfork_child = !(call->flags & CLONE_THREAD);
    syscall_copies_release(child);
    child->is_vfork_child = is_vfork_child;
    child->prompt = parent->prompt;
    child->mask = parent->mask;
    child->has_saved_mask = false;
    child->pending.held = child->pending.directed = child->pending.queue_length = 0;
    child->signal_stack = is_vfork_child ? parent->signal_stack : (stack_t){.ss_flags = SS_DISABLE};
    child->clear_tid = call->flags & CLONE_CHILD_CLEARTID ? call->child_tid : NULL;
    child->fault_pc = 0;
    child->storm = (struct thread_storm){0};
    transport_progress_lock();
    child->usage = (struct thread_usage){0};
    child->affinity = parent->affinity;
    child->chose_cpus = parent->chose_cpus;
    transport_progress_unlock();
    child->robust = (struct thread_robust){0};
    arch_context_save(context, &child->inbox);
    arch_state_begin_child(&child->inbox, call->stack);
    child->inbox.thread_pointer = call->flags & CLONE_SETTLS ? call->thread_pointer : parent->thread_pointer;
}

/* A thread, or a vfork child: it has the job's memory, so it needs a slot to fault from. */
static long clone_in_job(struct thread *parent, const struct arch_context *context,
                         const struct clone_call *call)
{
    if (!(call->flags & (CLONE_THREAD | CLONE_VFORK)))
        freestanding_fatal(
            "the program makes a process that shares its memory, which does not work across nodes");
    struct thread *child = thread_reserve();
    if (!child)
        return -EAGAIN;
    inherit(child, parent, context, call);
    if (child->is_vfork_child)
        process_migrate_admit(child, 0);

    bool waits = child->is_vfork_child;
    _Atomic int32_t descriptor = -1;
    long tid = process_spawn(child, call->flags & ~(unsigned long)DONE_BY_HAND, &descriptor);
    if (tid < 0 || waits) {
        atomic_store(&child->arrived, false);
        thread_vacate(child);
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
        process_migrate_admit(child, parent->assigned_node);
    }
    return tid;
}

static void leave_job(struct thread *thread, struct arch_context *context)
{
    thread_in_job = false;
    syscall_descriptors_drop();
    process_snare_lift_all();
    space_expose(0, UINT64_MAX);
    collective_node_local_map_others();
    process_signal_hand_back(thread, context);
}

/* The child gets a copy of every page. The kernel does not track its memory or intercept its calls. */
static long fork_out_of_job(struct thread *thread, struct arch_context *context,
                            const struct clone_call *call)
{
    if (call->flags & (CLONE_FILES | CLONE_VFORK))
        freestanding_fatal("the program calls clone with flags 0x%lx, which do not work across nodes",
                           call->flags);
    space_begin(&thread->dsm);
    space_fetch(0, UINT64_MAX);
    uint64_t all = UINT64_MAX, before = 0;
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int32_t descriptor = -1;
    transport_progress_lock();
    long child = ARCH_RAW(SYS_clone, call->flags & ~(unsigned long)(CLONE_CHILD_SETTID | CLONE_PARENT_SETTID),
                          0, &descriptor, call->child_tid, call->thread_pointer);
    if (child == 0) {
        leave_job(thread, context);
        if (call->flags & CLONE_CHILD_SETTID)
            store_tid(call->child_tid, ARCH_RAW(SYS_gettid));
        if (call->stack)
            arch_context_set_sp(context, call->stack);
        return 0;
    }
    transport_progress_unlock();
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    space_end();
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
    if (size < sizeof fields || size > coherence_page_size)
        return size < sizeof fields ? -EINVAL : -E2BIG;
    if (arch_copy_checked(&fields, given, sizeof fields))
        return -EFAULT;
    /* Those who want what clone cannot say, such as a control group, fall back as on an older kernel. */
    for (size_t at = sizeof fields; at < size; at++) {
        char byte;
        if (arch_copy_checked(&byte, given + at, 1))
            return -EFAULT;
        if (byte)
            return -ENOSYS;
    }
    if (fields.flags > UINT32_MAX || (fields.flags & CSIGNAL))
        return -ENOSYS;
    if (fields.exit_signal > ARCH_SIGNAL_MAX || !fields.stack != !fields.stack_size ||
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

long syscall_clone(struct thread *thread, struct arch_context *context, long number,
                   const long arguments[ARCH_RAW_ARGUMENTS])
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
        syscall_exec_note_child();
    return call.flags & CLONE_VM ? clone_in_job(thread, context, &call)
                                 : fork_out_of_job(thread, context, &call);
}

void syscall_clone_exit(struct thread *thread, int status)
{
    process_robust_abandon(thread);
    process_watch_end(thread);
    if (thread->clear_tid) {
        store_tid(thread->clear_tid, 0);
        collective_futex_wake_any(thread, (uintptr_t)thread->clear_tid | COLLECTIVE_FUTEX_PUBLIC, 1);
    }
    coherence_let_go(&thread->dsm);
    if (!thread->is_vfork_child) {
        thread_vacate(thread);
        transport_progress_count_awake(-1);
    }
    bool last = !thread->is_vfork_child && --living_threads == 0;
    if (last)
        process_trace_writer_flush(true);
    for (;;)
        ARCH_RAW(last ? SYS_exit_group : SYS_exit, status);
}
