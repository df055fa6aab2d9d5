#include "cluster/syscall.h"

#include "cluster/bounce.h"
#include "cluster/claims.h"
#include "cluster/files.h"
#include "cluster/futex_call.h"
#include "cluster/join.h"
#include "cluster/move.h"
#include "cluster/signal.h"
#include "net/hub.h"

long cluster_syscall_at_home(struct cluster_request *request)
{
    if (!cluster_claim_memory(request) && !cluster_claim_threads(request) && !cluster_claim_exec(request) &&
        !cluster_claim_io(request))
        request->result = cluster_bounce(request->thread, request->number, request->arguments);
    cluster_files_after_call(request->thread, request->number, request->arguments, request->result);
    /* A signal that the program blocks or ignores may still have reached us. close has done its work even so.
     */
    bool spurious = request->result == -EINTR && request->number != SYS_close &&
                    !atomic_load_explicit(&request->thread->interrupted, memory_order_relaxed);
    return spurious ? OS_RAW_RESTART : request->result;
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
    struct cluster_request request = {.thread = thread, .context = context};
    long *arguments = request.arguments, result;
    long number = request.number = os_context_call(context, arguments);
    if (number == OS_TRAP_NUMBER) {
        on_trap(thread, context, arguments[0]);
        return;
    }
    dsm_let_go(&thread->dsm);
    thread->passport.errand = CLUSTER_WORK;
    if (cluster_claim_local(&request)) {
        finish(context, request.result);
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
        finish(context, cluster_syscall_at_home(&request));
    }
    if (cluster_joined && thread->seat != net_node)
        cluster_move_back(thread, context, number == SYS_rt_sigreturn);
}
