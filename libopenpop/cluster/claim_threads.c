/* System calls about threads, futexes, signals and CPU time. */
#include "base/bare.h"
#include "cluster/affinity.h"
#include "cluster/bounce.h"
#include "cluster/claims.h"
#include "cluster/cpu_files.h"
#include "cluster/cpu_timer.h"
#include "cluster/futex_call.h"
#include "cluster/pending.h"
#include "cluster/process.h"
#include "cluster/robust.h"
#include "cluster/signal.h"
#include "cluster/trace_writer.h"
#include "cluster/usage.h"
#include "dsm/space.h"

#include <asm/prctl.h>
#include <sys/ptrace.h>

static long get_cpu(const long arguments[OS_RAW_ARGUMENTS])
{
    unsigned found[2];
    cluster_affinity_getcpu(&found[0], &found[1]);
    for (int i = 0; i < 2; i++)
        if (arguments[i] && os_copy_checked((void *)arguments[i], &found[i], sizeof *found))
            return -EFAULT;
    return 0;
}

bool cluster_claim_local(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    const long *arguments = request->arguments;
    switch (request->number) {
    case SYS_gettid:
        return cluster_request_answer(request, thread->home_tid);
    case SYS_sched_yield:
        /* It stays counted as awake, or the thread to which it yields would poll. */
        return cluster_request_answer(request, OS_RAW(SYS_sched_yield));
    case SYS_getcpu:
        return cluster_request_answer(request, get_cpu(arguments));
    case SYS_sched_getaffinity:
        return ((int)arguments[0] == 0 || (int)arguments[0] == thread->home_tid) &&
               cluster_request_answer(request, cluster_affinity_get(thread, arguments));
    default:
        return false;
    }
}

static bool claim_affinity(struct cluster_request *request)
{
    const long *arguments = request->arguments;
    int32_t id = (int32_t)arguments[0];
    struct cluster_thread *subject =
        cluster_thread_with_id(request->thread, id == CLUSTER_AFFINITY_BY_RUNTIME ? 0 : id);
    return subject && cluster_request_answer(request, request->number == SYS_sched_getaffinity
                                                          ? cluster_affinity_get(subject, arguments)
                                                          : cluster_affinity_set(subject, arguments));
}

static long control_architecture(struct cluster_thread *thread, long arguments[OS_RAW_ARGUMENTS])
{
    if (arguments[0] == ARCH_SET_GS)
        base_bare_fatal("the program sets the GS register, which a job of several nodes needs; use one node");
    long result = cluster_bounce(thread, SYS_arch_prctl, arguments);
    thread->thread_pointer = os_thread_pointer();
    return result;
}

static bool claim_ending(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    bool paused = cluster_robust_gather(thread);
    long result = os_raw_call_unless(&thread->interrupted, request->number, request->arguments);
    if (paused)
        dsm_space_end();
    return cluster_request_answer(request, result);
}

static bool may_end_program(int process, int signal)
{
    return signal > 0 && signal <= OS_SIGNAL_MAX && !cluster_signal_is_caught(signal) &&
           process == OS_RAW(SYS_getpid);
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
    case SYS_rt_sigpending:
    case SYS_rt_sigtimedwait:
    case SYS_rt_tgsigqueueinfo:
    case SYS_signalfd:
    case SYS_signalfd4:
        return cluster_pending_claim(request);
    case SYS_sigaltstack:
        return cluster_request_answer(request, cluster_signal_stack(thread, request->context, arguments));
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return cluster_request_answer(request,
                                      cluster_process_clone(thread, request->context, number, arguments));
    case SYS_exit:
        /* A signal for the process must go to a thread that will live to handle it. */
        cluster_signal_block_programs();
        if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
            return cluster_request_answer(request, OS_RAW_RESTART);
        cluster_process_end_thread(thread, (int)arguments[0]);
    case SYS_set_tid_address:
        thread->clear_tid = (int32_t *)arguments[0];
        return cluster_request_answer(request, thread->home_tid);
    case SYS_arch_prctl:
        return cluster_request_answer(request, control_architecture(thread, arguments));
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return cluster_usage_call(thread, number, arguments, &request->result);
    case SYS_exit_group:
        cluster_trace_writer_flush(true);
        return claim_ending(request);
    case SYS_getitimer:
    case SYS_setitimer:
    case SYS_timer_create:
    case SYS_timer_gettime:
    case SYS_timer_settime:
    case SYS_timer_delete:
    case SYS_clock_nanosleep:
        return cluster_cpu_timer_claim(request);
    case SYS_tgkill:
        if ((int)arguments[1] == thread->home_tid)
            cluster_signal_report_raise(thread, (int)arguments[2]);
        return may_end_program((int)arguments[0], (int)arguments[2]) && claim_ending(request);
    case SYS_kill:
        return may_end_program((int)arguments[0], (int)arguments[1]) && claim_ending(request);
    case SYS_set_robust_list:
        return cluster_request_answer(request, cluster_robust_set(thread, arguments));
    case SYS_get_robust_list:
        return cluster_request_answer(request, cluster_robust_get(thread, arguments));
    case CLUSTER_CALL_FUTEX_WAITV:
    case CLUSTER_CALL_FUTEX_WAKE:
    case CLUSTER_CALL_FUTEX_WAIT:
    case CLUSTER_CALL_FUTEX_REQUEUE:
        return cluster_request_answer(request, cluster_futex_call2(thread, number, arguments));
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
        return claim_affinity(request);
    case SYS_open:
        return cluster_cpu_files_open((const char *)arguments[0], (int)arguments[1], &request->result);
    case SYS_openat:
        return cluster_cpu_files_open((const char *)arguments[1], (int)arguments[2], &request->result);
    case SYS_execve:
    case SYS_execveat:
        cluster_affinity_before_exec(thread);
        return false;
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
