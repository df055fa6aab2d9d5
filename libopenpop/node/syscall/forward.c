#include "node/syscall/forward.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/signal.h"
#include "node/space/space.h"
#include "node/syscall/marshal.h"
#include "node/syscall/proc.h"
#include "node/syscall/self_memory.h"
#include "node/syscall/transfer.h"
#include "node/transport/progress.h"

#include <sys/socket.h>
#include <sys/stat.h>

/* How far past a pointer a call that we do not know is likely to reach: the most that an ioctl can declare.
 */
#define UNKNOWN_REACH 16384

long syscall_forward_pinned(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS],
                            const struct coherence_run *runs, size_t count)
{
    if (!count)
        return thread_block(thread, number, arguments);
    struct space_pinned_range pin = {.runs = runs, .count = count};
    space_pin(&thread->dsm, &pin);
    long result = thread_block(thread, number, arguments);
    space_unpin(&pin);
    return result;
}

static long call_with_data(struct syscall_copies *copies, long number)
{
    long result;
    if (syscall_self_memory(copies, number, &result) || syscall_proc_read(copies, number, &result))
        return result;
    return syscall_transfer(copies, number);
}

/* Sets `size` to that of the call's data. */
static long call_with_copies(struct thread *thread, long number, const struct syscall_signature *signature,
                             const long arguments[ARCH_RAW_ARGUMENTS], size_t *size)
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
    result = syscall_unmarshal(&copies, result);
    if (result >= 0 && (number == SYS_open || number == SYS_openat || number == SYS_openat2))
        syscall_proc_opened(thread, (int)result);
    return result;
}

/* sendmmsg and recvmmsg, as the loops that they are in the kernel. */
static long transfer_messages(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS])
{
    struct mmsghdr *headers = (struct mmsghdr *)arguments[1];
    struct timespec left, *timeout = number == SYS_recvmmsg ? (struct timespec *)arguments[4] : NULL;
    if (timeout && arch_copy_checked(&left, timeout, sizeof left))
        return -EFAULT;
    if (timeout && (left.tv_sec < 0 || (unsigned long)left.tv_nsec >= 1000000000))
        return -EINVAL;
    uint64_t end = timeout ? arch_raw_now() + (uint64_t)BASE_MIN(left.tv_sec, INT32_MAX) * 1000000000 +
                                 (uint64_t)left.tv_nsec
                           : UINT64_MAX;
    long single = number == SYS_recvmmsg ? SYS_recvmsg : SYS_sendmsg, flags = (int)arguments[3];
    long done = 0, result = 0;
    for (uint64_t now = 0; done < BASE_MIN((uint32_t)arguments[2], IOV_MAX) && now < end; done++) {
        long one[ARCH_RAW_ARGUMENTS] = {arguments[0], (long)&headers[done],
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
            now = arch_raw_now();
            left = arch_raw_timespec(end - BASE_MIN(now, end));
            arch_copy_checked(timeout, &left, sizeof left);
        }
    }
    return done ? done : result;
}

/* Files and sockets answer an ioctl soon. Anything else may wait for ever. */
static bool answers_soon(int descriptor)
{
    struct stat status = {0};
    ARCH_RAW(SYS_fstat, descriptor, &status);
    return (status.st_mode & S_IFMT) && !S_ISCHR(status.st_mode);
}

static bool is_any_tracked(void)
{
    transport_progress_lock();
    const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, 0);
    while (mapping && mapping->kind != COHERENCE_TRACKED)
        mapping = coherence_map_from(&coherence_mappings, mapping->end);
    transport_progress_unlock();
    return mapping;
}

/* It is made only once, since a call that fails may have done part of its work. */
static long call_in_place(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS])
{
    bool deep = syscall_signature_may_follow_pointers(number, arguments);
    if (deep && (number != SYS_ioctl || answers_soon((int)arguments[0])))
        return syscall_forward_pinned(thread, number, arguments,
                                      &(struct coherence_run){0, COHERENCE_PAGE_LIMIT}, 1);

    struct coherence_run runs[ARCH_RAW_ARGUMENTS];
    size_t count = 0;
    /* The registers after an ioctl's one pointer are stale. */
    int used = number == SYS_ioctl || number == SYS_fcntl ? 3 : ARCH_RAW_ARGUMENTS;
    transport_progress_lock();
    for (int i = 0; i < used; i++)
        if (coherence_map_at(&coherence_mappings, (uint64_t)arguments[i]))
            runs[count++] = syscall_iovec_run((uintptr_t)arguments[i], UNKNOWN_REACH);
    transport_progress_unlock();
    long result = syscall_forward_pinned(thread, number, arguments, runs, count);
    if (result == -EFAULT && deep && !arch_copy_checked(&(char){0}, (const void *)arguments[2], 1) &&
        is_any_tracked())
        freestanding_fatal(
            "ioctl 0x%x gives a device a pointer to memory that may be on another node; use one node",
            (unsigned)arguments[1]);
    return result;
}

long syscall_forward(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS])
{
    if (number == SYS_sendmmsg || number == SYS_recvmmsg)
        return transfer_messages(thread, number, arguments);
    struct syscall_signature signature = syscall_signature_of(number, arguments);
    return signature.known ? call_with_copies(thread, number, &signature, arguments, &(size_t){0})
                           : call_in_place(thread, number, arguments);
}
