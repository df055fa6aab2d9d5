/* System calls about descriptors, and input and output that syscall_forward cannot do alone. */
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/syscall/aio.h"
#include "node/syscall/claims.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/forward.h"
#include "node/syscall/iovec.h"
#include "node/syscall/proc.h"

#include <sys/resource.h>

/* The calls with which a program may try a descriptor that it does not know to be open. */
static bool may_probe(long number)
{
    switch (number) {
    case SYS_close:
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_ioctl:
    case SYS_lseek:
    case SYS_read:
    case SYS_write:
        return true;
    default:
        return false;
    }
}

static void check_target(int descriptor)
{
    struct rlimit limit = {0};
    if (!syscall_descriptors_is_ours(descriptor))
        return;
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    if ((rlim_t)descriptor < limit.rlim_cur)
        freestanding_fatal("the program takes descriptor %d, which the job is using; use one node",
                           descriptor);
}

static long get_random(struct thread *thread, const long arguments[ARCH_RAW_ARGUMENTS])
{
    struct coherence_run run =
        syscall_iovec_run((uintptr_t)arguments[0], BASE_MIN((size_t)arguments[1], SYSCALL_TRANSFER_MAX));
    return syscall_forward_pinned(thread, SYS_getrandom, arguments, &run, 1);
}

bool syscall_claim_io(struct syscall_request *request)
{
    long *arguments = request->arguments;
    /* No descriptor is this high, so the kernel gives its own error. */
    if (may_probe(request->number) && syscall_descriptors_is_ours((int)arguments[0]))
        arguments[0] = INT_MAX;
    switch (request->number) {
    case SYS_close_range:
        return syscall_request_answer(
            request, syscall_descriptors_close((unsigned)arguments[0], (unsigned)arguments[1], arguments[2]));
    case SYS_dup2:
    case SYS_dup3:
        check_target((int)arguments[1]);
        return false;
    case SYS_getdents64:
        return syscall_proc_list(request);
    case SYS_getrandom:
        return (size_t)arguments[1] > THREAD_SCRATCH_SIZE &&
               syscall_request_answer(request, get_random(request->thread, arguments));
    /* The kernel would use shared memory long after the call. Many systems turn it off, so its users fall
     * back. */
    case SYS_io_uring_setup:
        return syscall_request_answer(request, -ENOSYS);
    default:
        return syscall_aio_claim(request);
    }
}
