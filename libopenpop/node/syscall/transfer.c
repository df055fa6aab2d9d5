#include "node/syscall/transfer.h"

#include "common/base/compiler.h"
#include "node/syscall/pin.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* What fits the scratch area beside the other arguments. */
#define SMALL (THREAD_SCRATCH_SIZE - (32 << 10))
/* More than a pipe or a socket holds. A larger copy would only use up addresses while the read waits. */
#define ARRIVED_MAX ((size_t)64 << 20)
/* /dev/null, /dev/zero, /dev/urandom and their kin, in st_rdev. */
#define MEMORY_DEVICES 1
#define NULL_DEVICE (MEMORY_DEVICES << 8 | 3)

struct transfer {
    struct syscall_copies *copies;
    const struct syscall_data *data;
    long number;
    int descriptor;
    int flags; /* MSG_* */
    struct syscall_iovec vector;
};

/* ---- One call ---- */

static long call(const struct transfer *transfer, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    return syscall_pin_call(transfer->copies->scratch.thread, number, arguments, transfer->vector.runs,
                            transfer->vector.run_count);
}

static long call_as_message(struct transfer *transfer, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    bool receives = transfer->number == SYS_recvfrom;
    struct msghdr header = {.msg_name = (void *)arguments[4],
                            .msg_namelen = (socklen_t)arguments[5],
                            .msg_iov = transfer->vector.parts,
                            .msg_iovlen = transfer->vector.count};
    void *length = receives && header.msg_name ? (void *)arguments[5] : NULL;
    if (length && arch_copy_checked(&header.msg_namelen, length, sizeof header.msg_namelen))
        return -EFAULT;
    long result = call(transfer, receives ? SYS_recvmsg : SYS_sendmsg,
                       (long[ARCH_SYSCALL_ARGUMENTS]){arguments[0], (long)&header, arguments[3]});
    if (length && result >= 0)
        arch_copy_checked(length, &header.msg_namelen, sizeof header.msg_namelen);
    return result;
}

static long call_with_header(struct transfer *transfer, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct msghdr *header = (struct msghdr *)arguments[1], before = *header;
    header->msg_iov = transfer->vector.parts;
    header->msg_iovlen = transfer->vector.count;
    long result = call(transfer, transfer->number, arguments);
    /* What has changed in the header is copied back. */
    header->msg_iov = before.msg_iov;
    header->msg_iovlen = before.msg_iovlen;
    return result;
}

/* The vectored form of a call that takes one buffer, or 0. */
static long vectored(long number)
{
    switch (number) {
    case SYS_read:
        return SYS_readv;
    case SYS_write:
        return SYS_writev;
    case SYS_pread64:
        return SYS_preadv;
    case SYS_pwrite64:
        return SYS_pwritev;
    case SYS_recvfrom:
        return SYS_recvmsg;
    case SYS_sendto:
        return SYS_sendmsg;
    default:
        return 0;
    }
}

static long call_with_vector(struct transfer *transfer)
{
    const struct syscall_iovec *vector = &transfer->vector;
    long number = transfer->number, arguments[ARCH_SYSCALL_ARGUMENTS];
    memcpy(arguments, transfer->copies->arguments, sizeof arguments);
    if (number == SYS_sendmsg || number == SYS_recvmsg)
        return call_with_header(transfer, arguments);
    if (vectored(number) && vector->count == 1) {
        arguments[1] = (long)vector->parts[0].iov_base;
        arguments[2] = (long)vector->parts[0].iov_len;
    } else if (number == SYS_sendto || number == SYS_recvfrom) {
        return call_as_message(transfer, arguments);
    } else {
        arguments[1] = (long)vector->parts;
        arguments[2] = (long)vector->count;
        number = vectored(number) ? vectored(number) : number;
    }
    return call(transfer, number, arguments);
}

static long move_slice(struct transfer *transfer, struct syscall_slice slice)
{
    struct syscall_scratch *scratch = &transfer->copies->scratch, mark = *scratch;
    slice.kept =
        !transfer->data->filled && (transfer->number == SYS_vmsplice || (transfer->flags & MSG_ZEROCOPY));
    long result = syscall_iovec_make(&transfer->vector, scratch, transfer->data, slice);
    if (result == 0)
        result = call_with_vector(transfer);
    if (result > 0 && transfer->data->filled && !syscall_iovec_return(&transfer->vector, (size_t)result))
        result = -EFAULT;
    syscall_scratch_rewind(scratch, mark);
    return result;
}

static long move_copy(struct transfer *transfer)
{
    return move_slice(transfer, (struct syscall_slice){.end = transfer->data->size});
}

/* `expected` is how much the call will use. A read may find that its file has grown, so the rest is a copy.
 */
static long move_in_place(struct transfer *transfer, size_t expected)
{
    size_t size = transfer->data->size;
    expected = BASE_MIN(BASE_ROUND_UP(BASE_MIN(expected, size), coherence_page_size), size);
    if (transfer->data->filled)
        return move_slice(transfer, (struct syscall_slice){.in_place = expected, .end = size});
    return move_slice(transfer,
                      (struct syscall_slice){.in_place = size, .end = size, .unused = size - expected});
}

/* For a call that waits until all of its data has moved. */
static long move_waiting(struct transfer *transfer)
{
    size_t size = transfer->data->size;
    return move_slice(transfer, (struct syscall_slice){.in_place = size, .end = size, .whole_pages = true});
}

static long move_nothing(struct transfer *transfer)
{
    size_t size = transfer->data->size;
    return move_slice(transfer, (struct syscall_slice){.in_place = size, .end = size, .unused = size});
}

/* ---- Files ---- */

/* How many bytes the call will use, or 0 for a read that is better served by a copy. */
static size_t expected_of_file(const struct transfer *transfer, const struct stat *status)
{
    if (!transfer->data->filled) {
        struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
        ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
        /* The files of /proc and /sys know no such limit, and have no blocks. */
        return status->st_blocks ? limit.rlim_cur : SIZE_MAX;
    }
    long offset = transfer->copies->arguments[3];
    if (transfer->number == SYS_read || transfer->number == SYS_readv || offset < 0)
        offset = ARCH_SYSCALL(SYS_lseek, transfer->descriptor, 0, SEEK_CUR);
    return offset >= 0 && status->st_size - offset > SMALL ? (size_t)(status->st_size - offset) : 0;
}

/* ---- Pipes, sockets and devices ---- */

static int socket_option(const struct transfer *transfer, int name)
{
    int value = 0;
    socklen_t size = sizeof value;
    ARCH_SYSCALL(SYS_getsockopt, transfer->descriptor, SOL_SOCKET, name, &value, &size);
    return value;
}

/* How much a stream of bytes holds, or 0 for anything else. */
static size_t capacity_of(const struct transfer *transfer, const struct stat *status)
{
    long capacity = 0;
    if (S_ISFIFO(status->st_mode))
        capacity = ARCH_SYSCALL(SYS_fcntl, transfer->descriptor, F_GETPIPE_SZ);
    else if (S_ISSOCK(status->st_mode) && socket_option(transfer, SO_TYPE) == SOCK_STREAM)
        capacity = socket_option(transfer, SO_SNDBUF);
    return BASE_ROUND_UP((size_t)BASE_MAX(capacity, 0), coherence_page_size);
}

static bool may_block(const struct transfer *transfer)
{
    return !(transfer->flags & MSG_DONTWAIT) &&
           !(ARCH_SYSCALL(SYS_fcntl, transfer->descriptor, F_GETFL) & O_NONBLOCK) &&
           !(transfer->number == SYS_pwritev2 && (transfer->copies->arguments[5] & RWF_NOWAIT));
}

/* Descriptors travel with the first bytes only, and an error after those raises no signal. */
static void prepare_to_go_on(struct transfer *transfer)
{
    long *arguments = transfer->copies->arguments;
    if (transfer->number == SYS_sendmsg) {
        ((struct msghdr *)arguments[1])->msg_controllen = 0;
        arguments[2] = (arguments[2] | MSG_NOSIGNAL) & ~(long)MSG_FASTOPEN;
    } else if (transfer->number == SYS_sendto) {
        arguments[3] = (arguments[3] | MSG_NOSIGNAL) & ~(long)MSG_FASTOPEN;
    }
}

/* A write that does not wait takes about as much as the stream holds. If a piece of that size fits, the next
 * must be tried, since a short count tells the program that the stream is full. */
static long write_pieces(struct transfer *transfer, size_t piece)
{
    size_t done = 0;
    for (size_t size = transfer->data->size; done < size; prepare_to_go_on(transfer)) {
        size_t end = done + BASE_MIN(piece, size - done);
        long result = move_slice(transfer, (struct syscall_slice){.start = done, .end = end});
        if (result < 0)
            return done ? (long)done : result;
        done += (size_t)result;
        if (done < end)
            break;
    }
    return (long)done;
}

static long write_stream(struct transfer *transfer, size_t capacity)
{
    size_t size = transfer->data->size;
    /* A pipe merges the odd bytes of a write into its last page, so the first piece must include them. */
    size_t piece = 2 * capacity + size % coherence_page_size;
    if (capacity && transfer->number == SYS_vmsplice)
        return move_slice(transfer, (struct syscall_slice){.end = BASE_MIN(piece, size)});
    return capacity && !may_block(transfer) ? write_pieces(transfer, piece) : move_waiting(transfer);
}

static int flags_of(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (number == SYS_sendmsg || number == SYS_recvmsg)
        return (int)arguments[2];
    return number == SYS_sendto || number == SYS_recvfrom ? (int)arguments[3] : 0;
}

long syscall_transfer(struct syscall_copies *copies, long number)
{
    /* No initialiser, which would clear the whole vector. */
    struct transfer transfer;
    transfer.copies = copies;
    transfer.data = &copies->data;
    transfer.number = number;
    transfer.descriptor = (int)copies->arguments[0];
    transfer.flags = flags_of(number, copies->arguments);

    /* With MSG_TRUNC, TCP counts the bytes but discards them. */
    if (copies->data.filled && (transfer.flags & (MSG_TRUNC | MSG_ERRQUEUE)) == MSG_TRUNC &&
        socket_option(&transfer, SO_TYPE) == SOCK_STREAM &&
        socket_option(&transfer, SO_PROTOCOL) == IPPROTO_TCP)
        return move_nothing(&transfer);
    if (copies->data.size <= SMALL)
        return move_copy(&transfer);
    if (number == SYS_process_vm_readv || number == SYS_process_vm_writev)
        return copies->data.filled ? move_copy(&transfer) : move_in_place(&transfer, SIZE_MAX);

    struct stat status = {0};
    if (ARCH_SYSCALL(SYS_fstat, transfer.descriptor, &status) == -EBADF)
        return -EBADF;
    if (S_ISREG(status.st_mode))
        return move_in_place(&transfer, expected_of_file(&transfer, &status));
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return move_nothing(&transfer);
    /* A device may take each part of a vector for a record of its own. */
    if (S_ISBLK(status.st_mode) ||
        (S_ISCHR(status.st_mode) && (!copies->data.filled || status.st_rdev >> 8 == MEMORY_DEVICES)))
        return move_in_place(&transfer, SIZE_MAX);
    if (copies->data.filled && (transfer.flags & MSG_WAITALL) && may_block(&transfer))
        return move_waiting(&transfer);
    if (!copies->data.filled)
        return write_stream(&transfer, capacity_of(&transfer, &status));
    /* Any other read returns what has arrived, and its copy takes no more memory than that. */
    size_t most = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? ARRIVED_MAX : SIZE_MAX;
    return move_slice(&transfer, (struct syscall_slice){.end = BASE_MIN(copies->data.size, most)});
}
