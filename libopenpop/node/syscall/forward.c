#include "node/syscall/forward.h"

#include "common/base/compiler.h"
#include "node/process/signal.h"
#include "node/space/files.h"
#include "node/syscall/cpu_files.h"
#include "node/syscall/marshal.h"
#include "node/syscall/pin.h"
#include "node/syscall/proc.h"
#include "node/syscall/self_memory.h"
#include "node/syscall/transfer.h"
#include "node/thread/uaccess.h"

#include <sys/socket.h>

static long call_with_data(struct syscall_copies *copies, long number)
{
    long result = syscall_self_memory(copies, number);
    if (result == THREAD_NOT_EMULATED)
        result = syscall_proc_read(copies, number);
    return result == THREAD_NOT_EMULATED ? syscall_transfer(copies, number) : result;
}

/* NULL unless the call opens a file by name. */
static const char *opened_path(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
#ifdef SYS_open
    if (number == SYS_open)
        return (const char *)arguments[0];
#endif
    return number == SYS_openat || number == SYS_openat2 ? (const char *)arguments[1] : NULL;
}

/* Sets `size` to that of the call's data. */
static long call_with_copies(struct thread *thread, long number, const struct syscall_signature *signature,
                             const long arguments[ARCH_SYSCALL_ARGUMENTS], size_t *size)
{
    struct syscall_copies copies;
    syscall_marshal(&copies, thread, signature, arguments);
    *size = copies.data.size;
    if (copies.error)
        return syscall_unmarshal(&copies, copies.error);
    long result =
        copies.data.size ? call_with_data(&copies, number) : thread_block(thread, number, copies.arguments);
    if (result == -EINTR && copies.has_mask)
        process_signal_suspended(thread, copies.mask);
    const char *path = opened_path(number, copies.arguments);
    if (result >= 0 && path)
        syscall_cpu_files_opened((int)result, path);
    result = syscall_unmarshal(&copies, result);
    if (result >= 0 && path)
        syscall_proc_opened(thread, (int)result);
    return result;
}

/* sendmmsg and recvmmsg, as the loops that they are in the kernel. */
static long transfer_messages(struct thread *thread, long number,
                              const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct mmsghdr *headers = (struct mmsghdr *)arguments[1];
    struct timespec left;
    long timeout = number == SYS_recvmmsg ? arguments[4] : 0;
    long done = 0, result = timeout ? thread_get_time(&left, timeout) : 0;
    if (result)
        return result;
    uint64_t end = timeout ? arch_now_ns() + thread_time_ns(left) : UINT64_MAX;
    long single = number == SYS_recvmmsg ? SYS_recvmsg : SYS_sendmsg, flags = (int)arguments[3];
    for (uint64_t now = 0; done < BASE_MIN((uint32_t)arguments[2], IOV_MAX) && now < end; done++) {
        long one[ARCH_SYSCALL_ARGUMENTS] = {arguments[0], (long)&headers[done],
                                            (flags & ~MSG_WAITFORONE) |
                                                (done && (flags & MSG_WAITFORONE) ? MSG_DONTWAIT : 0)};
        struct syscall_signature signature = syscall_signature_of(single, one);
        size_t size;
        result = call_with_copies(thread, single, &signature, one, &size);
        if (result >= 0 && arch_copy_checked(&headers[done].msg_len, &(unsigned){result}, sizeof(unsigned)))
            result = -EFAULT;
        if (result < 0)
            break;
        /* The next message must not follow a part of this one. */
        if (single == SYS_sendmsg && (size_t)result < size)
            return done + 1;
        if (timeout) {
            now = arch_now_ns();
            left = arch_timespec(end - BASE_MIN(now, end));
            thread_put_user(timeout, &left, sizeof left);
        }
    }
    return done ? done : result;
}

long syscall_forward(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (number == SYS_sendmmsg || number == SYS_recvmmsg)
        return transfer_messages(thread, number, arguments);
    struct syscall_signature signature = syscall_signature_of(number, arguments);
    return signature.known ? call_with_copies(thread, number, &signature, arguments, &(size_t){0})
                           : syscall_pin_unknown(thread, number, arguments);
}

long syscall_forward_finish(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                            long result)
{
    space_files_after_call(thread, number, arguments, result);
    /* A signal that the program blocks or ignores may still have interrupted the call. close has done its
     * work even so. */
    bool spurious = result == -EINTR && number != SYS_close &&
                    !atomic_load_explicit(&thread->interrupted, memory_order_relaxed);
    return spurious ? ARCH_SYSCALL_RESTART : result;
}
