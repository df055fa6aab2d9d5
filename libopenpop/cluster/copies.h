/* Private copies of a system call's arguments, in the thread's scratch memory. For its own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_COPIES_H
#define OPENPOP_CLUSTER_COPIES_H

#include "cluster/calls.h"
#include "cluster/vector.h"

struct cluster_copies {
    struct cluster_scratch scratch;
    long arguments[OS_RAW_ARGUMENTS]; /* for the kernel */
    long error;                       /* of the first copy that failed */
    bool has_mask;
    uint64_t mask; /* as the program gave it */

    /* Of a read or a write, which is left for cluster_transfer. Its size is 0 in any other call. */
    struct cluster_data data;
    struct iovec buffer;

    unsigned return_count;
    struct cluster_return {
        void *original;
        char *copy;
        const char *before; /* if set, what differs from it goes back */
        size_t size;
        size_t least, unit; /* otherwise, this much and this much more for each that the result counts */
    } returns[OS_RAW_ARGUMENTS];
};

void cluster_copies_make(struct cluster_copies *copies, struct cluster_thread *thread,
                         const struct cluster_signature *signature, const long arguments[OS_RAW_ARGUMENTS]);
/* Copies back what the call wrote. Returns `result`, or -EFAULT. */
long cluster_copies_return(struct cluster_copies *copies, long result);
/* Also for a slot whose last user went through exec. */
void cluster_copies_release(struct cluster_thread *thread);

#endif
