#include "node/syscall/dispatch.h"

#include "common/freestanding/freestanding.h"
#include "node/collective/turns.h"
#include "node/process/affinity.h"
#include "node/process/cpu_timer.h"
#include "node/process/migrate.h"
#include "node/process/pending.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/space/memory.h"
#include "node/space/mlock.h"
#include "node/syscall/aio.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/exec.h"
#include "node/syscall/forward.h"
#include "node/syscall/futex.h"
#include "node/syscall/lifecycle.h"
#include "node/syscall/pin.h"
#include "node/syscall/proc.h"
#include "node/thread/uaccess.h"
#include "node/trace/recorder.h"
#include "node/transport/progress.h"

#include <sys/ptrace.h>

/* libc's headers may lack these. */
enum {
    CALL_PROCESS_MADVISE = 440,
    CALL_MSEAL = 462
};

static long get_cpu(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    unsigned found[2];
    process_affinity_getcpu(&found[0], &found[1]);
    for (int i = 0; i < 2; i++)
        if (arguments[i] && arch_copy_checked((void *)arguments[i], &found[i], sizeof *found))
            return -EFAULT;
    return 0;
}

static long set_thread_registers(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (arch_call_sets_private_pointer(arguments))
        freestanding_fatal("the program sets " ARCH_PRIVATE_REGISTER
                           ", which a job of several nodes needs; use one node");
    long result = syscall_forward(thread, ARCH_SYS_THREAD_REGISTERS, arguments);
    thread->thread_pointer = arch_thread_pointer();
    return result;
}

long syscall_dispatch_anywhere(struct thread *thread, long number,
                               const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    collective_turns_before_call(thread);
    switch (number) {
    case SYS_gettid:
        return thread->home_tid;
    case SYS_sched_yield:
        spin_detector_pause(&thread->spin);
        coherence_release_holds(&thread->coherence);
        /* The thread stays counted as awake, or the one to which it yields would poll. */
        return ARCH_SYSCALL(SYS_sched_yield);
    case SYS_getcpu:
        return get_cpu(arguments);
    case SYS_sched_getaffinity:
        return process_affinity_get(thread, arguments);
    case SYS_futex:
        return syscall_futex(thread, arguments);
    default:
        return THREAD_NOT_EMULATED;
    }
}

static long emulate_at_home(struct thread *thread, struct arch_context *context, long number,
                            const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    switch (number) {
    /* Memory */
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_shmat:
    case SYS_shmdt:
        return trace_note_mapping(thread, number, arguments, space_memory_call(thread, number, arguments));
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
        return space_mlock_call(thread, number, arguments);

        /* Threads and processes */
#ifdef SYS_fork
    case SYS_fork:
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_clone3:
        return syscall_clone(thread, context, number, arguments);
    case SYS_execve:
    case SYS_execveat:
        return syscall_exec(thread, number, arguments);
    case SYS_exit:
        return syscall_exit(thread, (int)arguments[0]);
    case SYS_exit_group:
        return syscall_exit_group(thread, arguments);
    case SYS_kill:
    case SYS_tgkill:
        return syscall_kill(thread, number, arguments);
    case SYS_set_tid_address:
        thread->clear_tid = (int32_t *)arguments[0];
        return thread->home_tid;
    case ARCH_SYS_THREAD_REGISTERS:
        return set_thread_registers(thread, arguments);
    case SYS_sched_setaffinity:
        return process_affinity_set(thread, arguments);
    case SYS_ptrace:
        /* The tracer would stop the program at each of our signals. */
        if (arguments[0] == PTRACE_TRACEME)
            freestanding_fatal(
                "the program asks to be traced, which does not work across nodes; use one node");
        return THREAD_NOT_EMULATED;

    /* Futexes */
    case SYS_set_robust_list:
        return process_robust_set(thread, arguments);
    case SYS_get_robust_list:
        return process_robust_get(thread, arguments);
    case SYSCALL_FUTEX_WAITV:
    case SYSCALL_FUTEX_WAKE:
    case SYSCALL_FUTEX_WAIT:
    case SYSCALL_FUTEX_REQUEUE:
        return syscall_futex2(thread, number, arguments);

    /* Signals */
    case SYS_rt_sigaction:
        return process_signal_action(thread, arguments);
    case SYS_rt_sigprocmask:
        return process_signal_mask(thread, arguments);
    case SYS_sigaltstack:
        return process_signal_stack(thread, context, arguments);
    case SYS_rt_sigpending:
        return process_pending_list(thread, arguments);
    case SYS_rt_sigtimedwait:
        return process_pending_wait(thread, arguments);
    case SYS_rt_tgsigqueueinfo:
        process_pending_note_directed(thread, (int32_t)arguments[1], (int)arguments[2]);
        return THREAD_NOT_EMULATED;
#ifdef SYS_signalfd
    case SYS_signalfd:
#endif
    case SYS_signalfd4:
        process_pending_note_signalfd(arguments[1]);
        return THREAD_NOT_EMULATED;

    /* CPU time */
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return process_usage_call(thread, number, arguments);
    case SYS_getitimer:
    case SYS_setitimer:
    case SYS_timer_create:
    case SYS_timer_gettime:
    case SYS_timer_settime:
    case SYS_timer_delete:
        return process_cpu_timer_call(thread, number, arguments);
    case SYS_clock_nanosleep:
        return process_cpu_timer_sleep(thread, arguments);

    /* Files */
    case SYS_close_range:
        return syscall_descriptors_close((unsigned)arguments[0], (unsigned)arguments[1], arguments[2]);
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        syscall_descriptors_check_target((int)arguments[1]);
        return THREAD_NOT_EMULATED;
    case SYS_getdents64:
        return syscall_proc_list(thread, arguments);
    case SYS_io_setup:
    case SYS_io_destroy:
    case SYS_io_submit:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_cancel:
        return syscall_aio(thread, number, arguments);

    /* With these the kernel would use shared memory after the call, change it unseen, or forbid our changes.
     * Many systems lack them, so their users fall back. */
    case SYS_io_uring_setup:
    case SYS_rseq:
    case SYS_userfaultfd:
    case CALL_PROCESS_MADVISE:
    case CALL_MSEAL:
    case SYS_pkey_alloc:
    case SYS_pkey_mprotect:
        return -ENOSYS;
    default:
        return syscall_pin_ranges(thread, number, arguments);
    }
}

static long call_at_home(struct thread *thread, struct arch_context *context, long number,
                         long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    syscall_descriptors_hide(number, arguments);
    long result = emulate_at_home(thread, context, number, arguments);
    if (result == THREAD_NOT_EMULATED)
        result = syscall_forward(thread, number, arguments);
    /* The call may have mapped the first memory that other processes share. */
    if (thread_in_job && (number == SYS_mmap || number == SYS_shmat))
        process_signal_catch_fatal(thread);
    return syscall_forward_finish(thread, number, arguments, result);
}

static void begin_call(struct thread *thread)
{
    process_signal_catch_fatal(thread);
    coherence_release_holds(&thread->coherence);
    thread->migration.reason = THREAD_FOR_WORK;
}

long syscall_dispatch_untrapped(struct thread *thread, long number, long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    /* A trace notes the caller from the signal's context. */
    if (transport_node != 0 || thread->assigned_node != 0 || thread->robust.noted || trace_is_enabled)
        return THREAD_NOT_EMULATED;
    spin_detector_pause(&thread->spin);
    begin_call(thread);
    return call_at_home(thread, NULL, number, arguments);
}

static void on_trap(struct thread *thread, struct arch_context *context, long argument)
{
    if (argument == THREAD_TRAP_BEGIN) {
        process_migrate_begin(thread, context);
    } else if (argument >= 0 && argument < transport_node_count) {
        thread->assigned_node = (unsigned)argument;
        if (thread->assigned_node != transport_node)
            process_migrate(thread, context, thread->assigned_node, THREAD_FOR_WORK, 0);
    }
}

static void finish(struct arch_context *context, long result)
{
    if (result == ARCH_SYSCALL_RESTART)
        arch_context_repeat_call(context);
    else
        arch_context_set_result(context, result);
}

void syscall_dispatch(struct thread *thread, struct arch_context *context)
{
    long arguments[ARCH_SYSCALL_ARGUMENTS], number = arch_context_call(context, arguments);
    if (number == ARCH_TRAP_NUMBER) {
        on_trap(thread, context, arguments[0]);
        return;
    }
    begin_call(thread);
    long result = syscall_dispatch_anywhere(thread, number, arguments);
    bool made = result != THREAD_NOT_EMULATED;
    /* Only the origin knows whether a signal ends a futex wait or restarts it. */
    if (made && (transport_node == 0 || result != ARCH_SYSCALL_RESTART)) {
        finish(context, result);
    } else if (transport_node != 0) {
        arch_context_repeat_call(context);
        process_migrate(thread, context, 0, made ? THREAD_FOR_WAIT : THREAD_FOR_CALL, 0);
        return;
    } else if (number == SYS_rt_sigreturn) {
        process_signal_return(thread, context);
    } else {
        finish(context, call_at_home(thread, context, number, arguments));
    }
    if (thread_in_job && thread->assigned_node != transport_node)
        process_migrate_back(thread, context, number == SYS_rt_sigreturn);
    else if (thread_in_job && thread->robust.noted) /* assigned to the origin since it came for this call */
        process_robust_resume(thread);
}
