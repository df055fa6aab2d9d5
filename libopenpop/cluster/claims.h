/* The system calls that need more than cluster_bounce, by topic. Each function either makes the call, sets
 * `result` and returns true, or returns false to pass it on. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_CLAIMS_H
#define OPENPOP_CLUSTER_CLAIMS_H

#include "cluster/thread.h"
#include "os/raw.h"

struct cluster_request {
    struct cluster_thread *thread;
    struct os_context *context;
    long number;
    long arguments[OS_RAW_ARGUMENTS];
    long result; /* may be OS_RAW_RESTART */
};

static inline bool cluster_request_answer(struct cluster_request *request, long result)
{
    request->result = result;
    return true;
}

/* On the node where the thread is, before it goes home. */
bool cluster_claim_local(struct cluster_request *request);

/* At home. */
bool cluster_claim_memory(struct cluster_request *request);
bool cluster_claim_threads(struct cluster_request *request);
bool cluster_claim_exec(struct cluster_request *request);
bool cluster_claim_io(struct cluster_request *request);

#endif
