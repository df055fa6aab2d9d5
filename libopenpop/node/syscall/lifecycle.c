#include "node/syscall/lifecycle.h"

#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/process/migrate.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/spawn.h"
#include "node/process/spin.h"
#include "node/space/space.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/exec.h"
#include "node/syscall/scratch.h"
#include "node/trace/writer.h"

#include <sched.h>
#include <unistd.h>

/* We emulate these flags. The kernel would write to shared memory, or replace what we have set. */
#define EMULATED_FLAGS (CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_SETTLS)

struct clone_call {
    unsigned long flags;
    uintptr_t stack;
    int32_t *parent_tid, *child_tid, *descriptor;
    uintptr_t thread_pointer;
};

/* The program's threads. The helper threads must not keep the process alive after the last of them. */
static _Atomic unsigned living_threads = 1;

static void store_tid(int32_t *where, long tid)
{
    arch_copy_checked(where, &(int32_t){(int32_t)tid}, sizeof *where);
}

static void inherit(struct thread *child, const struct thread *parent, const struct arch_context *context,
                    const struct clone_call *call)
{
    bool is_vfork_child = !(call->flags & CLONE_THREAD);
    syscall_scratch_release(child);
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

/* Makes a thread or a vfork child. Both use the job's memory, so they need a slot to take faults on. */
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

    /* When a vfork returns, its child has left the slot. */
    bool waits = child->is_vfork_child;
    _Atomic int32_t descriptor = -1;
    long tid = process_spawn(child, call->flags & ~(unsigned long)EMULATED_FLAGS, &descriptor);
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
    thread_in_job = transport_is_modelled = false;
    syscall_descriptors_drop();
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
    space_begin(&thread->coherence);
    space_fetch(0, UINT64_MAX);
    uint64_t mask = thread_sigmask(SIG_BLOCK, UINT64_MAX);
    int32_t descriptor = -1;
    long arguments[ARCH_SYSCALL_ARGUMENTS] = {
        (long)(call->flags & ~(unsigned long)(CLONE_CHILD_SETTID | CLONE_PARENT_SETTID)),
        [ARCH_CLONE_CHILD_TID] = (long)call->child_tid, [ARCH_CLONE_TLS] = (long)call->thread_pointer};
    transport_progress_lock();
    long child = ARCH_SYSCALL(SYS_clone, arguments[0], 0, &descriptor, arguments[3], arguments[4]);
    if (child == 0) {
        leave_job(thread, context);
        if (call->flags & CLONE_CHILD_SETTID)
            store_tid(call->child_tid, ARCH_SYSCALL(SYS_gettid));
        if (call->stack)
            arch_context_set_sp(context, call->stack);
        return 0;
    }
    transport_progress_unlock();
    thread_sigmask(SIG_SETMASK, mask);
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
    /* What clone cannot express, such as a control group, is refused as by an older kernel. */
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
                   const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct clone_call call = {.flags = SIGCHLD};
#ifdef SYS_vfork
    if (number == SYS_vfork)
        call.flags |= CLONE_VM | CLONE_VFORK;
#endif
    long result = number == SYS_clone3 ? read_clone3(&call, (const char *)arguments[0], arguments[1]) : 0;
    if (result)
        return result;
    if (number == SYS_clone)
        call = (struct clone_call){.flags = (uint32_t)arguments[0],
                                   .stack = (uintptr_t)arguments[1],
                                   .parent_tid = (int32_t *)arguments[2],
                                   .child_tid = (int32_t *)arguments[ARCH_CLONE_CHILD_TID],
                                   .descriptor = (int32_t *)arguments[2],
                                   .thread_pointer = (uintptr_t)arguments[ARCH_CLONE_TLS]};
    if ((call.flags & CLONE_PIDFD) && (call.flags & CLONE_PARENT_SETTID) &&
        call.descriptor == call.parent_tid)
        return -EINVAL;
    if (!(call.flags & CLONE_THREAD))
        syscall_exec_note_child();
    return call.flags & CLONE_VM ? clone_in_job(thread, context, &call)
                                 : fork_out_of_job(thread, context, &call);
}

long syscall_exit(struct thread *thread, int status)
{
    /* A signal for the process must go to a thread that will live to handle it. */
    process_signal_block_programs();
    if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        return ARCH_SYSCALL_RESTART;
    process_robust_abandon(thread);
    process_spin_stop(thread);
    thread->team_number = 0;
    if (thread->clear_tid) {
        store_tid(thread->clear_tid, 0);
        collective_futex_wake_any(thread, (uintptr_t)thread->clear_tid | COLLECTIVE_FUTEX_PUBLIC, 1);
    }
    coherence_release_holds(&thread->coherence);
    if (!thread->is_vfork_child) {
        thread_vacate(thread);
        transport_progress_count_awake(-1);
    }
    bool last = !thread->is_vfork_child && --living_threads == 0;
    if (last)
        trace_writer_flush(true);
    for (;;)
        ARCH_SYSCALL(last ? SYS_exit_group : SYS_exit, status);
}

/* `signal` is 0 for an exit. */
static long end_program(struct thread *thread, int signal, long number,
                        const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    bool paused = process_robust_gather(thread);
    long result = signal ? process_signal_kill_self(thread, signal, number, arguments)
                         : arch_syscall_unless(&thread->interrupted, number, arguments);
    if (paused)
        space_end();
    return result;
}

long syscall_exit_group(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    trace_writer_flush(true);
    return end_program(thread, 0, SYS_exit_group, arguments);
}

long syscall_kill(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    int signal = (int)arguments[number == SYS_tgkill ? 2 : 1];
    if (number == SYS_tgkill && (int)arguments[1] == thread->home_tid)
        process_signal_report_raise(thread, signal);
    bool may_end_program = signal > 0 && signal <= ARCH_SIGNAL_MAX && !process_signal_is_caught(signal) &&
                           (int)arguments[0] == ARCH_SYSCALL(SYS_getpid);
    return may_end_program ? end_program(thread, signal, number, arguments) : THREAD_NOT_EMULATED;
}
