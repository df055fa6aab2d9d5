/* Private copies of a system call's arguments, in the thread's scratch memory. For its own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_COPIES_H
#define OPENPOP_CLUSTER_COPIES_H

#include "cluster/calls.h"
#include "cluster/thread.h"

struct cluster_copies {
    struct cluster_thread *thread;
    long arguments[OS_RAW_ARGUMENTS]; /* for the kernel */
    long error;                       /* of the first copy that failed */
    bool has_mask;
    uint64_t mask; /* as the program gave it */

    size_t used, overflow_used;
    unsigned return_count;
    struct cluster_return {
        enum cluster_use use; /* CLUSTER_UPDATE, CLUSTER_FILL or CLUSTER_FILL_VECTOR */
        void *original;       /* for a vector, a copy of its iovecs */
        char *copy;
        size_t size; /* in bytes; for a vector, in iovecs */
        size_t unit;
    } returns[OS_RAW_ARGUMENTS];
};

void cluster_copies_make(struct cluster_copies *copies, struct cluster_thread *thread,
                         const struct cluster_signature *signature, const long arguments[OS_RAW_ARGUMENTS]);
/* Copies back what the call wrote. Returns `result`, or -EFAULT. */
long cluster_copies_return(struct cluster_copies *copies, long result);
/* Also for a slot whose last user went through exec. */
void cluster_copies_release(struct cluster_thread *thread);

#endif
