/* System calls about threads, futexes, signals and CPU time. */
#include "common/freestanding/freestanding.h"
#include "node/process/affinity.h"
#include "node/process/cpu_timer.h"
#include "node/process/pending.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/trace_writer.h"
#include "node/process/usage.h"
#include "node/space/space.h"
#include "node/syscall/claims.h"
#include "node/syscall/clone.h"
#include "node/syscall/cpu_files.h"
#include "node/syscall/forward.h"
#include "node/syscall/futex.h"

#include <sys/ptrace.h>

static long get_cpu(const long arguments[ARCH_RAW_ARGUMENTS])
{
    unsigned found[2];
    process_affinity_getcpu(&found[0], &found[1]);
    for (int i = 0; i < 2; i++)
        if (arguments[i] && arch_copy_checked((void *)arguments[i], &found[i], sizeof *found))
            return -EFAULT;
    return 0;
}

bool syscall_claim_local(struct syscall_request *request)
{
    struct thread *thread = request->thread;
    const long *arguments = request->arguments;
    switch (request->number) {
    case SYS_gettid:
        return syscall_request_answer(request, thread->home_tid);
    case SYS_sched_yield:
        /* It stays counted as awake, or the thread to which it yields would poll. */
        return syscall_request_answer(request, ARCH_RAW(SYS_sched_yield));
    case SYS_getcpu:
        return syscall_request_answer(request, get_cpu(arguments));
    case SYS_sched_getaffinity:
        return ((int)arguments[0] == 0 || (int)arguments[0] == thread->home_tid) &&
               syscall_request_answer(request, process_affinity_get(thread, arguments));
    default:
        return false;
    }
}

static bool claim_affinity(struct syscall_request *request)
{
    const long *arguments = request->arguments;
    int32_t id = (int32_t)arguments[0];
    struct thread *subject = thread_with_id(request->thread, id == PROCESS_AFFINITY_BY_RUNTIME ? 0 : id);
    return subject && syscall_request_answer(request, request->number == SYS_sched_getaffinity
                                                          ? process_affinity_get(subject, arguments)
                                                          : process_affinity_set(subject, arguments));
}

static long control_architecture(struct thread *thread, long arguments[ARCH_RAW_ARGUMENTS])
{
    if (arch_call_sets_private_pointer(arguments))
        freestanding_fatal("the program sets " ARCH_PRIVATE_REGISTER
                           ", which a job of several nodes needs; use one node");
    long result = syscall_forward(thread, ARCH_SYS_THREAD_REGISTERS, arguments);
    thread->thread_pointer = arch_thread_pointer();
    return result;
}

static bool claim_ending(struct syscall_request *request)
{
    struct thread *thread = request->thread;
    bool paused = process_robust_gather(thread);
    long result = arch_raw_call_unless(&thread->interrupted, request->number, request->arguments);
    if (paused)
        space_end();
    return syscall_request_answer(request, result);
}

static bool may_end_program(int process, int signal)
{
    return signal > 0 && signal <= ARCH_SIGNAL_MAX && !process_signal_is_caught(signal) &&
           process == ARCH_RAW(SYS_getpid);
}

bool syscall_claim_threads(struct syscall_request *request)
{
    struct thread *thread = request->thread;
    long number = request->number, *arguments = request->arguments;
    switch (number) {
    case SYS_rt_sigaction:
        return syscall_request_answer(request, process_signal_action(thread, arguments));
    case SYS_rt_sigprocmask:
        return syscall_request_answer(request, process_signal_mask(thread, arguments));
    case SYS_rt_sigpending:
    case SYS_rt_sigtimedwait:
    case SYS_rt_tgsigqueueinfo:
    case SYS_signalfd:
    case SYS_signalfd4:
        return process_pending_claim(request);
    case SYS_sigaltstack:
        return syscall_request_answer(request, process_signal_stack(thread, request->context, arguments));
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return syscall_request_answer(request, syscall_clone(thread, request->context, number, arguments));
    case SYS_exit:
        /* A signal for the process must go to a thread that will live to handle it. */
        process_signal_block_programs();
        if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
            return syscall_request_answer(request, ARCH_RAW_RESTART);
        syscall_clone_exit(thread, (int)arguments[0]);
    case SYS_set_tid_address:
        thread->clear_tid = (int32_t *)arguments[0];
        return syscall_request_answer(request, thread->home_tid);
    case ARCH_SYS_THREAD_REGISTERS:
        return syscall_request_answer(request, control_architecture(thread, arguments));
    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return process_usage_call(thread, number, arguments, &request->result);
    case SYS_exit_group:
        process_trace_writer_flush(true);
        return claim_ending(request);
    case SYS_getitimer:
    case SYS_setitimer:
    case SYS_timer_create:
    case SYS_timer_gettime:
    case SYS_timer_settime:
    case SYS_timer_delete:
    case SYS_clock_nanosleep:
        return process_cpu_timer_claim(request);
    case SYS_tgkill:
        if ((int)arguments[1] == thread->home_tid)
            process_signal_report_raise(thread, (int)arguments[2]);
        return may_end_program((int)arguments[0], (int)arguments[2]) && claim_ending(request);
    case SYS_kill:
        return may_end_program((int)arguments[0], (int)arguments[1]) && claim_ending(request);
    case SYS_set_robust_list:
        return syscall_request_answer(request, process_robust_set(thread, arguments));
    case SYS_get_robust_list:
        return syscall_request_answer(request, process_robust_get(thread, arguments));
    case SYSCALL_FUTEX_WAITV:
    case SYSCALL_FUTEX_WAKE:
    case SYSCALL_FUTEX_WAIT:
    case SYSCALL_FUTEX_REQUEUE:
        return syscall_request_answer(request, syscall_futex2(thread, number, arguments));
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
        return claim_affinity(request);
    case SYS_open:
        return syscall_cpu_files_open((const char *)arguments[0], (int)arguments[1], &request->result);
    case SYS_openat:
        return syscall_cpu_files_open((const char *)arguments[1], (int)arguments[2], &request->result);
    case SYS_execve:
    case SYS_execveat:
        process_affinity_before_exec(thread);
        return false;
    case SYS_ptrace:
        /* Its tracer would stop it at each of our signals. */
        if (arguments[0] == PTRACE_TRACEME)
            freestanding_fatal(
                "the program asks to be traced, which does not work across nodes; use one node");
        return false;
    /* The kernel would use shared memory long after the call. Its users fall back. */
    case SYS_rseq:
        return syscall_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
