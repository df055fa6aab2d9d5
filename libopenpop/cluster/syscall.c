#include "cluster/syscall.h"

#include "base/bare.h"
#include "cluster/bounce.h"
#include "cluster/calls.h"
#include "cluster/futex.h"
#include "cluster/image.h"
#include "cluster/join.h"
#include "cluster/memory.h"
#include "cluster/move.h"
#include "cluster/mutex.h"
#include "cluster/process.h"
#include "cluster/signal.h"
#include "cluster/trace.h"
#include "cluster/trace_writer.h"
#include "cluster/usage.h"
#include "net/hub.h"

#include <asm/prctl.h>
#include <sys/resource.h>

/* Calls about the CPU that the thread is on. */
static bool is_local(const struct cluster_thread *thread, long number, long arguments[OS_RAW_ARGUMENTS])
{
    if (number == SYS_sched_setaffinity || number == SYS_sched_getaffinity) {
        if ((int)arguments[0] == thread->home_tid)
            arguments[0] = 0;
        return (int)arguments[0] == 0;
    }
    return number == SYS_sched_yield || number == SYS_getcpu;
}

static bool is_ours(long descriptor)
{
    return (int)descriptor >= 0 && base_bare_next_kept((unsigned)descriptor) == (int)descriptor;
}

static long close_around_ours(unsigned first, unsigned last, long flags)
{
    if (first > last)
        return -EINVAL;
    for (int ours; (ours = base_bare_next_kept(first)) >= 0 && (unsigned)ours <= last;
         first = (unsigned)ours + 1) {
        long result = (unsigned)ours > first ? OS_RAW(SYS_close_range, first, ours - 1, flags) : 0;
        if (result)
            return result;
    }
    return first <= last ? OS_RAW(SYS_close_range, first, last, flags) : 0;
}

static long control_architecture(struct cluster_thread *thread, long arguments[OS_RAW_ARGUMENTS])
{
    if (arguments[0] == ARCH_SET_GS)
        base_bare_fatal("the program sets the GS register, which a job of several nodes needs; use one node");
    long result = cluster_bounce(thread, SYS_arch_prctl, arguments);
    thread->thread_pointer = os_thread_pointer();
    return result;
}

static long set_limit(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    long result = cluster_bounce(thread, number, arguments);
    bool of_stack = number == SYS_setrlimit ? (int)arguments[0] == RLIMIT_STACK
                                            : (int)arguments[1] == RLIMIT_STACK && arguments[2];
    if (result == 0 && of_stack && !thread->borrowed)
        cluster_image_follow_stack_limit(thread);
    return result;
}

static long call_at_home(struct cluster_thread *thread, struct os_context *context, long number,
                         long arguments[OS_RAW_ARGUMENTS])
{
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_shmat:
        return cluster_trace_mapping(thread, number, arguments,
                                     cluster_memory_call(thread, number, arguments));
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
    case SYS_mbind:
        /* Advice on where pages should be, which cannot hold while they move between nodes. */
        return 0;
    case SYS_rt_sigaction:
        return cluster_signal_action(thread, arguments);
    case SYS_rt_sigprocmask:
        return cluster_signal_mask(thread, arguments);
    case SYS_sigaltstack:
        return cluster_signal_stack(thread, context, arguments);
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        return cluster_process_clone(thread, context, number, arguments);
    case SYS_exit:
        cluster_process_end_thread(thread, (int)arguments[0]);
    case SYS_set_tid_address:
        thread->clear_tid = (int32_t *)arguments[0];
        return thread->home_tid;
    case SYS_arch_prctl:
        return control_architecture(thread, arguments);
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return cluster_usage_call(thread, number, arguments);
    case SYS_setrlimit:
    case SYS_prlimit64:
        return set_limit(thread, number, arguments);
    case SYS_close_range:
        return close_around_ours((unsigned)arguments[0], (unsigned)arguments[1], arguments[2]);
    case SYS_close:
        if (is_ours(arguments[0]))
            return -EBADF;
        break;
    case SYS_dup2:
    case SYS_dup3:
        if (is_ours(arguments[1]))
            base_bare_fatal("the program takes descriptor %d, which the job is using", (int)arguments[1]);
        break;
    case SYS_exit_group:
        /* Another process may be waiting for them. */
        cluster_mutex_abandon_all(thread);
        cluster_trace_writer_flush(true);
        break;
    case SYS_execve:
    case SYS_execveat:
        cluster_trace_writer_flush(false);
        break;
    case SYS_setitimer:
    case SYS_timer_create:
        cluster_usage_check_timer(number, arguments);
        break;
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
        /* The kernel would stop short at the first page that is elsewhere. */
        if ((int)arguments[0] == OS_RAW(SYS_getpid))
            return -ENOSYS;
        break;
    case SYS_tgkill:
        if ((int)arguments[1] == thread->home_tid)
            cluster_signal_report_raise(thread, (int)arguments[2]);
        break;
    /* With these the kernel would use shared memory long after the call. Their users fall back. */
    case SYS_clone3:
    case SYS_rseq:
    case SYS_io_setup:
    case SYS_io_uring_setup:
    case SYS_userfaultfd:
    case SYS_vmsplice:
    case SYS_pkey_alloc:
    case SYS_pkey_mprotect:
    case CLUSTER_SYS_FUTEX_WAITV:
    case CLUSTER_SYS_FUTEX_WAKE:
    case CLUSTER_SYS_FUTEX_WAIT:
    case CLUSTER_SYS_FUTEX_REQUEUE:
        return -ENOSYS;
    default:
        break;
    }
    return cluster_bounce(thread, number, arguments);
}

static void on_trap(struct cluster_thread *thread, struct os_context *context, long argument)
{
    if (argument == CLUSTER_TRAP_BEGIN) {
        cluster_move_begin(thread, context);
    } else if (argument >= 0 && argument < net_node_count) {
        thread->seat = (unsigned)argument;
        if (thread->seat != net_node)
            cluster_move(thread, context, thread->seat, CLUSTER_WORK, 0);
    }
}

static void finish(struct os_context *context, long result)
{
    if (result == OS_RAW_RESTART)
        os_context_repeat_call(context);
    else
        os_context_set_result(context, result);
}

void cluster_syscall(struct cluster_thread *thread, struct os_context *context)
{
    long arguments[OS_RAW_ARGUMENTS], result;
    long number = os_context_call(context, arguments);
    if (number == OS_TRAP_NUMBER) {
        on_trap(thread, context, arguments[0]);
        return;
    }
    dsm_let_go(&thread->dsm);
    thread->passport.errand = CLUSTER_WORK;
    if (is_local(thread, number, arguments)) {
        finish(context, cluster_bounce(thread, number, arguments));
        return;
    }
    bool made = number == SYS_futex && cluster_futex_call(thread, arguments, &result);
    /* Whether a signal ends a wait or restarts it is known at home only. */
    if (made && (net_node == 0 || result != OS_RAW_RESTART)) {
        finish(context, result);
    } else if (net_node != 0) {
        os_context_repeat_call(context);
        cluster_move(thread, context, 0, made ? CLUSTER_WAIT : CLUSTER_CALL, 0);
        return;
    } else if (number == SYS_rt_sigreturn) {
        cluster_signal_return(thread, context);
    } else {
        finish(context, call_at_home(thread, context, number, arguments));
    }
    /* With a signal waiting, the return from its handler takes the thread back. */
    if (cluster_joined && thread->seat != net_node &&
        !atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        cluster_move(thread, context, thread->seat, CLUSTER_WORK, 0);
}
