/* Private copies of a system call's arguments, in the thread's scratch memory. For its own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_MARSHAL_H
#define OPENPOP_SYSCALL_MARSHAL_H

#include "node/syscall/iovec.h"
#include "node/syscall/signature.h"

struct syscall_copies {
    struct syscall_scratch scratch;
    long arguments[ARCH_SYSCALL_ARGUMENTS]; /* for the kernel */
    long error;                             /* of the first copy that failed */
    bool has_mask;
    uint64_t mask; /* as the program gave it */

    /* Of a read or a write, which is left for syscall_transfer. Its size is 0 in any other call. */
    struct syscall_data data;
    struct iovec buffer;

    unsigned return_count;
    struct syscall_return {
        void *original;
        char *copy;
        const char *before; /* if set, what differs from it goes back */
        size_t size;
        size_t least, unit; /* otherwise, this much and this much more for each that the result counts */
    } returns[ARCH_SYSCALL_ARGUMENTS];
};

void syscall_marshal(struct syscall_copies *copies, struct thread *thread,
                     const struct syscall_signature *signature, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* Copies back what the call wrote. Returns `result`, or -EFAULT. */
long syscall_unmarshal(struct syscall_copies *copies, long result);

#endif
