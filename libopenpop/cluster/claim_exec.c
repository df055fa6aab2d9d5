/* The system calls that replace the program. */
#include "cluster/claims.h"
#include "cluster/copies.h"
#include "cluster/process.h"
#include "cluster/signal.h"
#include "cluster/trace_writer.h"

bool cluster_claim_exec(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    long number = request->number;
    if (number != SYS_execve && number != SYS_execveat)
        return false;
    cluster_trace_writer_flush(false);
    struct cluster_signature signature = cluster_calls_signature(number, request->arguments);
    struct cluster_copies copies;
    cluster_copies_make(&copies, thread, &signature, request->arguments);
    dsm_let_go(&thread->dsm);
    if (copies.error)
        return cluster_request_answer(request, cluster_copies_return(&copies, copies.error));

    if (number == SYS_execve)
        cluster_process_announce_exec(thread, (const char *)copies.arguments[0]);
    cluster_signal_show_mask(thread, true);
    /* The thread stays counted as awake: the count that a vfork child leaves behind is its parent's. */
    long result = os_raw_call_unless(&thread->interrupted, number, copies.arguments);
    cluster_signal_show_mask(thread, false);
    return cluster_request_answer(request, cluster_copies_return(&copies, result));
}
