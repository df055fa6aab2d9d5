/* Private memory for the length of one system call: the thread's own scratch area, and mappings beyond that,
 * which are backed only where touched. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_SCRATCH_H
#define OPENPOP_SYSCALL_SCRATCH_H

#include "node/thread/thread.h"

/* Starts with all but `thread` zeroed. A copy of it is a mark to rewind to. */
struct syscall_scratch {
    struct thread *thread;
    size_t used;      /* of thread->scratch */
    void *mapping;    /* the newest */
    char *next, *end; /* what is free in it */
};

/* These return NULL if there is no memory. A block of a page or more is aligned to a page. */
void *syscall_scratch_take(struct syscall_scratch *scratch, size_t size);
/* A block on pages that will never be used again, and that ends where unmapped memory begins. */
void *syscall_scratch_map(struct syscall_scratch *scratch, size_t size);

/* Frees what was taken since the mark. */
void syscall_scratch_rewind(struct syscall_scratch *scratch, struct syscall_scratch mark);
/* Frees all of it. Also for a slot whose last user was a vfork child that has executed another program. */
void syscall_scratch_release(struct thread *thread);

#endif
