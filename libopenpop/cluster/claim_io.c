/* System calls about descriptors. */
#include "base/bare.h"
#include "cluster/claims.h"

static bool is_ours(long descriptor)
{
    return (int)descriptor >= 0 && base_bare_next_kept((unsigned)descriptor) == (int)descriptor;
}

static long close_around_ours(unsigned first, unsigned last, long flags)
{
    if (first > last)
        return -EINVAL;
    for (int ours; (ours = base_bare_next_kept(first)) >= 0 && (unsigned)ours <= last;
         first = (unsigned)ours + 1) {
        long result = (unsigned)ours > first ? OS_RAW(SYS_close_range, first, ours - 1, flags) : 0;
        if (result)
            return result;
    }
    return first <= last ? OS_RAW(SYS_close_range, first, last, flags) : 0;
}

bool cluster_claim_io(struct cluster_request *request)
{
    const long *arguments = request->arguments;
    switch (request->number) {
    case SYS_close_range:
        return cluster_request_answer(
            request, close_around_ours((unsigned)arguments[0], (unsigned)arguments[1], arguments[2]));
    case SYS_close:
        return is_ours(arguments[0]) && cluster_request_answer(request, -EBADF);
    case SYS_dup2:
    case SYS_dup3:
        if (is_ours(arguments[1]))
            base_bare_fatal("the program takes descriptor %d, which the job is using", (int)arguments[1]);
        return false;
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
        /* The kernel would stop short at the first page that is elsewhere. */
        return (int)arguments[0] == OS_RAW(SYS_getpid) && cluster_request_answer(request, -ENOSYS);
    case SYS_io_setup:
    case SYS_io_uring_setup:
    case SYS_vmsplice:
        return cluster_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
