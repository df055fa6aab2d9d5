#include "tools/launch/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"

/* Linux takes 6 MiB of arguments and environment at most. */
#define MAX_LIST_SIZE (16 << 20)

static bool fail(int cause)
{
    errno = cause;
    return false;
}

bool wire_write(int fd, const void *bytes, size_t size)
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

bool wire_send(int fd, const void *message, size_t size)
{
    uint64_t length = size;
    return wire_write(fd, &length, sizeof length) && wire_write(fd, message, size);
}

static bool receive_length(int fd, uint64_t *length)
{
    return read_all(fd, length, sizeof *length) && (*length > 0 || fail(ECANCELED));
}

bool wire_receive(int fd, void *message, size_t size)
{
    uint64_t length = 0;
    return receive_length(fd, &length) && (length == size || fail(EPROTO)) && read_all(fd, message, size);
}

bool wire_skip(int fd)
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
bool wire_send_list(int fd, char *const *list)
{
    size_t size = 1;
    for (char *const *item = list; *item; item++)
        size += strlen(*item) + 1;
    char *bytes = base_alloc(size, 1);
    for (char *end = bytes; *list; list++)
        end = stpcpy(end, *list) + 1;
    bool sent = wire_send(fd, bytes, size);
    free(bytes);
    return sent;
}

bool wire_receive_list(int fd, char ***list)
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

bool wire_send_start(int fd, char *path, char **argv)
{
    struct rlimit stack = {0};
    (void)getrlimit(RLIMIT_STACK, &stack);
    uint64_t limit = stack.rlim_cur;
    char *folder = getcwd(NULL, 0);
    char *places[] = {folder ? folder : "/", path, NULL};
    bool sent = wire_send(fd, &limit, sizeof limit) && wire_send_list(fd, places) &&
                wire_send_list(fd, argv) && wire_send_list(fd, environ ? environ : &places[2]);
    free(folder);
    return sent;
}

bool wire_receive_start(int fd, struct wire_start *start)
{
    static char **places;
    if (!wire_receive(fd, &start->stack_limit, sizeof start->stack_limit) ||
        !wire_receive_list(fd, &places) || !wire_receive_list(fd, &start->argv) ||
        !wire_receive_list(fd, &start->environment))
        return false;
    if (!places[0] || !places[1] || !start->argv[0])
        return fail(EPROTO);
    start->folder = places[0];
    start->path = places[1];
    return true;
}

const char *wire_adopt(const struct wire_start *start)
{
    environ = start->environment;
    struct rlimit stack = {0};
    (void)getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = start->stack_limit;
    if (setrlimit(RLIMIT_STACK, &stack) == 0)
        return NULL;
    return command_format("its stack is limited to %ju KiB, below the job's: lower 'ulimit -s' to that",
                          (uintmax_t)stack.rlim_max / 1024);
}
