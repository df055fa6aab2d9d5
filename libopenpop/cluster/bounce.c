#include "cluster/bounce.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/copies.h"
#include "cluster/own_memory.h"
#include "cluster/proc.h"
#include "cluster/signal.h"
#include "cluster/transfer.h"
#include "dsm/space.h"
#include "net/hub.h"

#include <sys/socket.h>
#include <sys/stat.h>

/* How far past a pointer a call that we do not know is likely to reach: the most that an ioctl can declare.
 */
#define UNKNOWN_REACH 16384

long cluster_bounce_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    dsm_let_go(&thread->dsm);
    net_hub_count_awake(-1);
    long result = os_raw_call_unless(&thread->interrupted, number, arguments);
    net_hub_count_awake(1);
    return result;
}

long cluster_bounce_pinned(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS],
                           const struct dsm_run *runs, size_t count)
{
    if (!count)
        return cluster_bounce_call(thread, number, arguments);
    struct dsm_pin pin = {.runs = runs, .count = count};
    dsm_space_pin(&thread->dsm, &pin);
    long result = cluster_bounce_call(thread, number, arguments);
    dsm_space_unpin(&pin);
    return result;
}

static long call_with_data(struct cluster_copies *copies, long number)
{
    long result;
    if (cluster_own_memory_call(copies, number, &result) || cluster_proc_read(copies, number, &result))
        return result;
    return cluster_transfer(copies, number);
}

/* Sets `size` to that of the call's data. */
static long call_with_copies(struct cluster_thread *thread, long number,
                             const struct cluster_signature *signature,
                             const long arguments[OS_RAW_ARGUMENTS], size_t *size)
{
    struct cluster_copies copies;
    cluster_copies_make(&copies, thread, signature, arguments);
    *size = copies.data.size;
    if (copies.error)
        return cluster_copies_return(&copies, copies.error);
    long result = copies.data.size ? call_with_data(&copies, number)
                                   : cluster_bounce_call(thread, number, copies.arguments);
    if (result == -EINTR && copies.has_mask)
        cluster_signal_suspended(thread, copies.mask);
    result = cluster_copies_return(&copies, result);
    if (result >= 0 && (number == SYS_open || number == SYS_openat || number == SYS_openat2))
        cluster_proc_opened(thread, (int)result);
    return result;
}

/* sendmmsg and recvmmsg, as the loops that they are in the kernel. */
static long transfer_messages(struct cluster_thread *thread, long number,
                              const long arguments[OS_RAW_ARGUMENTS])
{
    struct mmsghdr *headers = (struct mmsghdr *)arguments[1];
    struct timespec left, *timeout = number == SYS_recvmmsg ? (struct timespec *)arguments[4] : NULL;
    if (timeout && os_copy_checked(&left, timeout, sizeof left))
        return -EFAULT;
    if (timeout && (left.tv_sec < 0 || (unsigned long)left.tv_nsec >= 1000000000))
        return -EINVAL;
    uint64_t end = timeout ? os_raw_now() + (uint64_t)BASE_MIN(left.tv_sec, INT32_MAX) * 1000000000 +
                                 (uint64_t)left.tv_nsec
                           : UINT64_MAX;
    long single = number == SYS_recvmmsg ? SYS_recvmsg : SYS_sendmsg, flags = (int)arguments[3];
    long done = 0, result = 0;
    for (uint64_t now = 0; done < BASE_MIN((uint32_t)arguments[2], IOV_MAX) && now < end; done++) {
        long one[OS_RAW_ARGUMENTS] = {arguments[0], (long)&headers[done],
                                      (flags & ~MSG_WAITFORONE) |
                                          (done && (flags & MSG_WAITFORONE) ? MSG_DONTWAIT : 0)};
        struct cluster_signature signature = cluster_calls_signature(single, one);
        size_t size;
        result = call_with_copies(thread, single, &signature, one, &size);
        if (result >= 0 && os_copy_checked(&headers[done].msg_len, &(unsigned){result}, sizeof(unsigned)))
            result = -EFAULT;
        if (result < 0)
            break;
        /* The next message must not follow a part of this one. */
        if (single == SYS_sendmsg && (size_t)result < size)
            return done + 1;
        if (timeout) {
            now = os_raw_now();
            left = os_raw_timespec(end - BASE_MIN(now, end));
            os_copy_checked(timeout, &left, sizeof left);
        }
    }
    return done ? done : result;
}

/* Files and sockets answer an ioctl soon. Anything else may wait for ever. */
static bool answers_soon(int descriptor)
{
    struct stat status = {0};
    OS_RAW(SYS_fstat, descriptor, &status);
    return (status.st_mode & S_IFMT) && !S_ISCHR(status.st_mode);
}

static bool is_any_tracked(void)
{
    net_hub_lock();
    const struct dsm_mapping *mapping = dsm_map_from(&dsm_mappings, 0);
    while (mapping && mapping->kind != DSM_TRACKED)
        mapping = dsm_map_from(&dsm_mappings, mapping->end);
    net_hub_unlock();
    return mapping;
}

/* It is made only once, since a call that fails may have done part of its work. */
static long call_in_place(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    bool deep = cluster_calls_may_follow_pointers(number, arguments);
    if (deep && (number != SYS_ioctl || answers_soon((int)arguments[0])))
        return cluster_bounce_pinned(thread, number, arguments, &(struct dsm_run){0, DSM_PAGE_LIMIT}, 1);

    struct dsm_run runs[OS_RAW_ARGUMENTS];
    size_t count = 0;
    /* The registers after an ioctl's one pointer are stale. */
    int used = number == SYS_ioctl || number == SYS_fcntl ? 3 : OS_RAW_ARGUMENTS;
    net_hub_lock();
    for (int i = 0; i < used; i++)
        if (dsm_map_at(&dsm_mappings, (uint64_t)arguments[i]))
            runs[count++] = cluster_vector_run((uintptr_t)arguments[i], UNKNOWN_REACH);
    net_hub_unlock();
    long result = cluster_bounce_pinned(thread, number, arguments, runs, count);
    if (result == -EFAULT && deep && !os_copy_checked(&(char){0}, (const void *)arguments[2], 1) &&
        is_any_tracked())
        base_bare_fatal(
            "ioctl 0x%x gives a device a pointer to memory that may be on another node; use one node",
            (unsigned)arguments[1]);
    return result;
}

long cluster_bounce(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    if (number == SYS_sendmmsg || number == SYS_recvmmsg)
        return transfer_messages(thread, number, arguments);
    struct cluster_signature signature = cluster_calls_signature(number, arguments);
    return signature.known ? call_with_copies(thread, number, &signature, arguments, &(size_t){0})
                           : call_in_place(thread, number, arguments);
}
