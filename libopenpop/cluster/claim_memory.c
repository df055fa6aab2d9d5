/* System calls about the address space. */
#include "cluster/bounce.h"
#include "cluster/claims.h"
#include "cluster/image.h"
#include "cluster/memory.h"
#include "cluster/trace.h"

#include <sys/resource.h>

static long set_limit(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    long result = cluster_bounce(thread, number, arguments);
    bool of_stack = number == SYS_setrlimit ? (int)arguments[0] == RLIMIT_STACK
                                            : (int)arguments[1] == RLIMIT_STACK && arguments[2];
    if (result == 0 && of_stack && !thread->borrowed)
        cluster_image_follow_stack_limit(thread);
    return result;
}

bool cluster_claim_memory(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    long number = request->number, *arguments = request->arguments;
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_shmat:
        return cluster_request_answer(
            request,
            cluster_trace_mapping(thread, number, arguments, cluster_memory_call(thread, number, arguments)));
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
    case SYS_mbind:
        /* Advice on where pages should be, which cannot hold while they move between nodes. */
        return cluster_request_answer(request, 0);
    case SYS_setrlimit:
    case SYS_prlimit64:
        return cluster_request_answer(request, set_limit(thread, number, arguments));
    /* With these the kernel would use shared memory long after the call. Their users fall back. */
    case SYS_userfaultfd:
    case SYS_pkey_alloc:
    case SYS_pkey_mprotect:
        return cluster_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
