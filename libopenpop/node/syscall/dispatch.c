#include "node/syscall/dispatch.h"

#include "node/process/migrate.h"
#include "node/process/signal.h"
#include "node/space/files.h"
#include "node/syscall/claims.h"
#include "node/syscall/forward.h"
#include "node/syscall/futex.h"
#include "node/transport/progress.h"

long syscall_at_home(struct syscall_request *request)
{
    if (!syscall_claim_memory(request) && !syscall_claim_threads(request) && !syscall_claim_exec(request) &&
        !syscall_claim_io(request))
        request->result = syscall_forward(request->thread, request->number, request->arguments);
    space_files_after_call(request->thread, request->number, request->arguments, request->result);
    /* A signal that the program blocks or ignores may still have reached us. close has done its work even so.
     */
    bool spurious = request->result == -EINTR && request->number != SYS_close &&
                    !atomic_load_explicit(&request->thread->interrupted, memory_order_relaxed);
    return spurious ? ARCH_RAW_RESTART : request->result;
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
    if (result == ARCH_RAW_RESTART)
        arch_context_repeat_call(context);
    else
        arch_context_set_result(context, result);
}

void syscall_dispatch(struct thread *thread, struct arch_context *context)
{
    struct syscall_request request = {.thread = thread, .context = context};
    long *arguments = request.arguments, result;
    long number = request.number = arch_context_call(context, arguments);
    if (number == ARCH_TRAP_NUMBER) {
        on_trap(thread, context, arguments[0]);
        return;
    }
    coherence_let_go(&thread->dsm);
    thread->migration.reason = THREAD_FOR_WORK;
    if (syscall_claim_local(&request)) {
        finish(context, request.result);
        return;
    }
    bool made = number == SYS_futex && syscall_futex(thread, arguments, &result);
    /* Whether a signal ends a wait or restarts it is known at home only. */
    if (made && (transport_node == 0 || result != ARCH_RAW_RESTART)) {
        finish(context, result);
    } else if (transport_node != 0) {
        arch_context_repeat_call(context);
        process_migrate(thread, context, 0, made ? THREAD_FOR_WAIT : THREAD_FOR_CALL, 0);
        return;
    } else if (number == SYS_rt_sigreturn) {
        process_signal_return(thread, context);
    } else {
        finish(context, syscall_at_home(&request));
    }
    if (thread_in_job && thread->assigned_node != transport_node)
        process_migrate_back(thread, context, number == SYS_rt_sigreturn);
}
