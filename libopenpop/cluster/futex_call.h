/* The program's futex calls. Each word is served by cluster/futex.h or by the origin's kernel, according to
 * its memory, and one call may name words of both kinds. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_FUTEX_CALL_H
#define OPENPOP_CLUSTER_FUTEX_CALL_H

#include "cluster/thread.h"

/* Newer than some libc's headers. */
enum {
    CLUSTER_CALL_FUTEX_WAITV = 449,
    CLUSTER_CALL_FUTEX_WAKE = 454,
    CLUSTER_CALL_FUTEX_WAIT = 455,
    CLUSTER_CALL_FUTEX_REQUEUE = 456,
};

/* futex(2). False if the thread must go home for it. */
bool cluster_futex_call(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS], long *result);
/* One of the four above, at home. */
long cluster_futex_call2(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

#endif
