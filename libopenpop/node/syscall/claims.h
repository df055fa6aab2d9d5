/* The system calls that need more than syscall_forward, by topic. Each function either makes the call, sets
 * `result` and returns true, or returns false to pass it on. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_CLAIMS_H
#define OPENPOP_SYSCALL_CLAIMS_H

#include "common/arch/raw.h"
#include "node/thread/thread.h"

struct syscall_request {
    struct thread *thread;
    struct arch_context *context;
    long number;
    long arguments[ARCH_RAW_ARGUMENTS];
    long result; /* may be ARCH_RAW_RESTART */
};

static inline bool syscall_request_answer(struct syscall_request *request, long result)
{
    request->result = result;
    return true;
}

/* On the node where the thread is, before it goes home. */
bool syscall_claim_local(struct syscall_request *request);

/* At home. */
bool syscall_claim_memory(struct syscall_request *request);
bool syscall_claim_threads(struct syscall_request *request);
bool syscall_claim_exec(struct syscall_request *request);
bool syscall_claim_io(struct syscall_request *request);

#endif
