#include "cluster/bounce.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/copies.h"
#include "cluster/signal.h"
#include "dsm/space.h"
#include "net/hub.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* How far past a pointer a call that we do not know may reach: the most that an ioctl can declare. */
#define UNKNOWN_REACH 16384
/* Such a call may be waiting for a thread that it has paused. */
#define PAUSE_LIMIT_SECONDS 30

static long call_kernel(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    net_hub_count_awake(-1);
    long result = os_raw_call_unless(&thread->interrupted, number, arguments);
    net_hub_count_awake(1);
    return result;
}

static long call_with_copies(struct cluster_thread *thread, long number,
                             const struct cluster_signature *signature,
                             const long arguments[OS_RAW_ARGUMENTS])
{
    struct cluster_copies copies;
    cluster_copies_make(&copies, thread, signature, arguments);
    dsm_let_go(&thread->dsm);
    if (copies.error)
        return cluster_copies_return(&copies, copies.error);

    long result = call_kernel(thread, number, copies.arguments);
    if (result == -EINTR && copies.has_mask)
        cluster_signal_suspended(thread, copies.mask);
    return cluster_copies_return(&copies, result);
}

static bool is_long_file_transfer(long number, const long arguments[OS_RAW_ARGUMENTS])
{
    struct stat status = {0};
    return (number == SYS_read || number == SYS_write || number == SYS_pread64 || number == SYS_pwrite64) &&
           arguments[2] > 16 * CLUSTER_SCRATCH_SIZE && OS_RAW(SYS_fstat, arguments[0], &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* In pieces, so that reading a large file does not take twice its size. No signal cuts such a call short. */
static long transfer_in_pieces(struct cluster_thread *thread, long number,
                               const long arguments[OS_RAW_ARGUMENTS])
{
    bool reads = number == SYS_read || number == SYS_pread64;
    long done = 0;
    while (done < arguments[2]) {
        char *place = (char *)arguments[1] + done;
        long size = BASE_MIN(arguments[2] - done, CLUSTER_SCRATCH_SIZE), moved = -EFAULT;
        if (reads || !os_copy_checked(thread->scratch, place, (size_t)size))
            moved = OS_RAW(number, arguments[0], thread->scratch, size, arguments[3] + done);
        if (reads && moved > 0 && os_copy_checked(place, thread->scratch, (size_t)moved))
            moved = -EFAULT;
        if (moved < 0)
            return done ? done : moved;
        done += moved;
        if (moved < size)
            break;
    }
    return done;
}

/* sendmmsg and recvmmsg, as the loops that they are in the kernel. */
static long transfer_messages(struct cluster_thread *thread, long number,
                              const long arguments[OS_RAW_ARGUMENTS])
{
    struct mmsghdr *headers = (struct mmsghdr *)arguments[1];
    struct timespec left, *timeout = number == SYS_recvmmsg ? (struct timespec *)arguments[4] : NULL;
    if (timeout && os_copy_checked(&left, timeout, sizeof left))
        return -EFAULT;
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
        result = call_with_copies(thread, single, &signature, one);
        if (result >= 0 && os_copy_checked(&headers[done].msg_len, &(unsigned){result}, sizeof(unsigned)))
            result = -EFAULT;
        if (result < 0)
            break;
        if (timeout) {
            now = os_raw_now();
            left = os_raw_timespec(end - BASE_MIN(now, end));
            os_copy_checked(timeout, &left, sizeof left);
        }
    }
    return done ? done : result;
}

static long call_while_paused(struct cluster_thread *thread, long number,
                              const long arguments[OS_RAW_ARGUMENTS])
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGSYS,
                             .sigev_value.sival_int = (int)number,
                             ._sigev_un._tid = thread->home_tid};
    int timer = -1;
    OS_RAW(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    OS_RAW(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_sec = PAUSE_LIMIT_SECONDS}, NULL);
    thread->pausing = true;
    long result = call_kernel(thread, number, arguments);
    OS_RAW(SYS_timer_delete, timer);
    thread->pausing = false;
    return result;
}

void cluster_bounce_check_overdue(const struct cluster_thread *thread, const siginfo_t *info)
{
    if (thread->pausing && info->si_signo == SIGSYS && info->si_code == SI_TIMER)
        base_bare_fatal("the program's system call %d pauses a job of several nodes, and has blocked for %d "
                        "seconds; use one node",
                        info->si_value.sival_int, PAUSE_LIMIT_SECONDS);
}

static long call_in_place(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    bool paused = false;
    dsm_space_begin(&thread->dsm);
    for (int i = 0; i < OS_RAW_ARGUMENTS; i++) {
        uint64_t start = BASE_ROUND_DOWN((uint64_t)arguments[i], dsm_page_size);
        const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, start);
        if (mapping && mapping->kind == DSM_TRACKED) {
            dsm_space_gather(start, start + dsm_page_size + UNKNOWN_REACH, DSM_WRITE, true);
            paused = true;
        }
    }
    if (!paused)
        dsm_space_end();
    long result = (paused ? call_while_paused : call_kernel)(thread, number, arguments);
    if (paused)
        dsm_space_end();
    if (result == -EFAULT)
        base_bare_fatal(
            "the program's system call %ld (with 0x%lx, 0x%lx) reaches memory in a way that does not "
            "work across nodes; use one node",
            number, arguments[0], arguments[1]);
    return result;
}

long cluster_bounce(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    if (is_long_file_transfer(number, arguments))
        return transfer_in_pieces(thread, number, arguments);
    if (number == SYS_sendmmsg || number == SYS_recvmmsg)
        return transfer_messages(thread, number, arguments);
    struct cluster_signature signature = cluster_calls_signature(number, arguments);
    return signature.known ? call_with_copies(thread, number, &signature, arguments)
                           : call_in_place(thread, number, arguments);
}
