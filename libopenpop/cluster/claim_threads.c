/* System calls about threads, futexes, signals and CPU time. */
#include "base/bare.h"
#include "cluster/bounce.h"
#include "cluster/claims.h"
#include "cluster/futex_call.h"
#include "cluster/process.h"
#include "cluster/robust.h"
#include "cluster/signal.h"
#include "cluster/trace_writer.h"
#include "cluster/usage.h"

#include <asm/prctl.h>
#include <sys/ptrace.h>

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

bool cluster_claim_local(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    return is_local(thread, request->number, request->arguments) &&
           cluster_request_answer(request, cluster_bounce(thread, request->number, request->arguments));
}

static long control_architecture(struct cluster_thread *thread, long arguments[OS_RAW_ARGUMENTS])
{
    if (arguments[0] == ARCH_SET_GS)
        base_bare_fatal("the program sets the GS register, which a job of several nodes needs; use one node");
    long result = cluster_bounce(thread, SYS_arch_prctl, arguments);
    thread->thread_pointer = os_thread_pointer();
    return result;
}

bool cluster_claim_threads(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    long number = request->number, *arguments = request->arguments;
    switch (number) {
    case SYS_rt_sigaction:
        return cluster_request_answer(request, cluster_signal_action(thread, arguments));
    case SYS_rt_sigprocmask:
        return cluster_request_answer(request, cluster_signal_mask(thread, arguments));
    case SYS_sigaltstack:
        return cluster_request_answer(request, cluster_signal_stack(thread, request->context, arguments));
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return cluster_request_answer(request,
                                      cluster_process_clone(thread, request->context, number, arguments));
    case SYS_exit:
        cluster_process_end_thread(thread, (int)arguments[0]);
    case SYS_set_tid_address:
        thread->clear_tid = (int32_t *)arguments[0];
        return cluster_request_answer(request, thread->home_tid);
    case SYS_arch_prctl:
        return cluster_request_answer(request, control_architecture(thread, arguments));
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return cluster_request_answer(request, cluster_usage_call(thread, number, arguments));
    case SYS_exit_group:
        /* Another process may be waiting for them. */
        cluster_robust_abandon(thread);
        cluster_trace_writer_flush(true);
        return cluster_request_answer(request, os_raw_call_unless(&thread->interrupted, number, arguments));
    case SYS_setitimer:
    case SYS_timer_create:
        cluster_usage_check_timer(number, arguments);
        return false;
    case SYS_tgkill:
        if ((int)arguments[1] == thread->home_tid)
            cluster_signal_report_raise(thread, (int)arguments[2]);
        return false;
    case SYS_set_robust_list:
        return cluster_request_answer(request, cluster_robust_set(thread, arguments));
    case SYS_get_robust_list:
        return cluster_request_answer(request, cluster_robust_get(thread, arguments));
    case CLUSTER_CALL_FUTEX_WAITV:
    case CLUSTER_CALL_FUTEX_WAKE:
    case CLUSTER_CALL_FUTEX_WAIT:
    case CLUSTER_CALL_FUTEX_REQUEUE:
        return cluster_request_answer(request, cluster_futex_call2(thread, number, arguments));
    case SYS_ptrace:
        /* Its tracer would stop it at each of our signals. */
        if (arguments[0] == PTRACE_TRACEME)
            base_bare_fatal("the program asks to be traced, which does not work across nodes; use one node");
        return false;
    /* The kernel would use shared memory long after the call. Its users fall back. */
    case SYS_rseq:
        return cluster_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
