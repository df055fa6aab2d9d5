#include "tools/command/message.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"

/* Linux takes 6 MiB of arguments and environment at most. */
#define MAX_LIST_SIZE (16 << 20)

static bool fail(int cause)
{
    errno = cause;
    return false;
}

bool command_write(int fd, const void *bytes, size_t size)
{
    for (const char *next = bytes; size > 0;) {
        ssize_t count = send(fd, next, size, MSG_NOSIGNAL);
        if (count < 0 && errno == ENOTSOCK)
            count = write(fd, next, size);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return false;
        next += count;
        size -= (size_t)count;
    }
    return true;
}

static bool read_all(int fd, void *bytes, size_t size)
{
    for (char *next = bytes; size > 0;) {
        ssize_t count = read(fd, next, size);
        if (count < 0 && errno == EINTR)
            continue;
        if (count == 0 || (count < 0 && errno == ECONNRESET))
            return fail(EPIPE);
        if (count < 0)
            return fail(errno == EAGAIN ? ETIMEDOUT : errno);
        next += count;
        size -= (size_t)count;
    }
    return true;
}

bool command_send(int fd, const void *message, size_t size)
{
    uint64_t length = size;
    return command_write(fd, &length, sizeof length) && command_write(fd, message, size);
}

static bool receive_length(int fd, uint64_t *length)
{
    return read_all(fd, length, sizeof *length) && (*length > 0 || fail(ECANCELED));
}

bool command_receive(int fd, void *message, size_t size)
{
    uint64_t length = 0;
    return receive_length(fd, &length) && (length == size || fail(EPROTO)) && read_all(fd, message, size);
}

bool command_skip(int fd)
{
    uint64_t left = 0;
    if (!receive_length(fd, &left))
        return false;
    if (left > MAX_LIST_SIZE)
        return fail(EPROTO);
    for (char block[4096]; left > 0; left -= BASE_MIN(left, sizeof block)) {
        if (!read_all(fd, block, BASE_MIN(left, sizeof block)))
            return false;
    }
    return true;
}

/* Each string with its NUL, and one more NUL, so that no list is an empty message. */
bool command_send_list(int fd, char *const *list)
{
    size_t size = 1;
    for (char *const *item = list; *item; item++)
        size += strlen(*item) + 1;
    char *bytes = base_alloc(size, 1);
    for (char *end = bytes; *list; list++)
        end = stpcpy(end, *list) + 1;
    bool sent = command_send(fd, bytes, size);
    free(bytes);
    return sent;
}

bool command_receive_list(int fd, char ***list)
{
    uint64_t size = 0;
    if (!receive_length(fd, &size))
        return false;
    if (size > MAX_LIST_SIZE)
        return fail(EPROTO);
    char *bytes = base_alloc(size, 1);
    bool whole = read_all(fd, bytes, size);
    size_t count = 0;
    for (size_t at = 0; whole && at < size - 1; at++)
        count += !bytes[at];
    if (!whole || bytes[size - 1] || (size > 1 && bytes[size - 2])) {
        int cause = whole ? EPROTO : errno;
        free(bytes);
        return fail(cause);
    }
    /* One block: the pointers, and then the strings. */
    *list = base_alloc((count + 1) * sizeof **list + size, 1);
    char *next = memcpy(*list + count + 1, bytes, size);
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        (*list)[i] = next;
    free(bytes);
    return true;
}

/* The kernel's SCM_MAX_FD: see unix(7). */
#define MOST_DESCRIPTORS 253U

struct envelope {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_DESCRIPTORS * sizeof(int))];
};

static struct cmsghdr *lay_out(struct envelope *envelope, unsigned count)
{
    envelope->part = (struct iovec){&envelope->byte, 1};
    envelope->message = (struct msghdr){.msg_iov = &envelope->part,
                                        .msg_iovlen = 1,
                                        .msg_control = envelope->control,
                                        .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    return (struct cmsghdr *)envelope->control;
}

static bool send_envelope(int link, const int descriptors[], unsigned count)
{
    struct envelope envelope = {0};
    struct cmsghdr *header = lay_out(&envelope, count);
    header->cmsg_len = CMSG_LEN(count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), descriptors, count * sizeof(int));
    return sendmsg(link, &envelope.message, MSG_NOSIGNAL) == 1;
}

static bool receive_envelope(int link, int descriptors[], unsigned count)
{
    struct envelope envelope = {0};
    struct cmsghdr *header = lay_out(&envelope, count);
    if (recvmsg(link, &envelope.message, MSG_CMSG_CLOEXEC) != 1)
        return false;
    /* The kernel drops those that it has no number for. */
    errno = EMFILE;
    if (header->cmsg_len != CMSG_LEN(count * sizeof(int)))
        return false;
    memcpy(descriptors, CMSG_DATA(header), count * sizeof(int));
    return true;
}

void command_set_timeout(int socket, unsigned seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    (void)setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

bool command_send_descriptors(int link, const int descriptors[], unsigned count)
{
    for (unsigned done = 0; done < count; done += MOST_DESCRIPTORS) {
        if (!send_envelope(link, &descriptors[done], BASE_MIN(count - done, MOST_DESCRIPTORS)))
            return false;
    }
    return true;
}

bool command_receive_descriptors(int link, int descriptors[], unsigned count)
{
    for (unsigned done = 0; done < count; done += MOST_DESCRIPTORS) {
        if (!receive_envelope(link, &descriptors[done], BASE_MIN(count - done, MOST_DESCRIPTORS)))
            return false;
    }
    return true;
}
