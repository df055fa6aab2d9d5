#include "tools/launch/control.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tools/command/command.h"

/* A caller that is stopped must not hold the supervisor up for good. */
#define PATIENCE_S 5

static int listener = -1;
static struct sockaddr_un address = {.sun_family = AF_UNIX};

static socklen_t set_name(const char *name)
{
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(control_name()));
}

void control_listen(void)
{
    if (sodium_init() < 0)
        COMMAND_FAIL("libsodium cannot start");
    char *name = command_format("openpop-%08x%08x", randombytes_random(), randombytes_random());
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, set_name(name)) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        COMMAND_FAIL("cannot listen on the supervisor's socket: %s", strerror(errno));
    free(name);
}

int control_listener(void)
{
    return listener;
}

const char *control_name(void)
{
    return address.sun_path + 1;
}

/* 0 if it is another user's. */
static pid_t peer_of(int link)
{
    struct ucred peer;
    bool known = getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    return known && peer.uid == geteuid() ? peer.pid : 0;
}

int control_accept(pid_t *caller, struct job_launch_call *call)
{
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (link < 0)
        return -1;
    struct timeval patience = {.tv_sec = PATIENCE_S};
    *caller = peer_of(link);
    if (*caller && setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        recv(link, call, sizeof *call, MSG_WAITALL) == sizeof *call) {
        call->program[sizeof call->program - 1] = '\0';
        return link;
    }
    close(link);
    return -1;
}

int control_call(const char *name, unsigned reason)
{
    struct job_launch_call call = {.reason = reason};
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0 || (connect(link, (struct sockaddr *)&address, set_name(name)) == 0 && peer_of(link) &&
                     send(link, &call, sizeof call, MSG_NOSIGNAL) == sizeof call))
        return link;
    close(link);
    return -1;
}

struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(JOB_MAX_NODES * sizeof(int))];
};

static struct cmsghdr *lay_out(struct parcel *parcel, unsigned count)
{
    parcel->part = (struct iovec){&parcel->byte, 1};
    parcel->message = (struct msghdr){.msg_iov = &parcel->part,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    return (struct cmsghdr *)parcel->control;
}

bool control_send_descriptors(int link, const int descriptors[], unsigned count)
{
    struct parcel parcel = {0};
    struct cmsghdr *header = lay_out(&parcel, count);
    header->cmsg_len = CMSG_LEN(count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), descriptors, count * sizeof(int));
    return sendmsg(link, &parcel.message, MSG_NOSIGNAL) == 1;
}

bool control_receive_descriptors(int link, int descriptors[], unsigned count)
{
    struct parcel parcel = {0};
    struct cmsghdr *header = lay_out(&parcel, count);
    if (recvmsg(link, &parcel.message, MSG_CMSG_CLOEXEC) != 1)
        return false;
    /* The kernel drops those that it has no number for. */
    errno = EMFILE;
    if (header->cmsg_len != CMSG_LEN(count * sizeof(int)))
        return false;
    memcpy(descriptors, CMSG_DATA(header), count * sizeof(int));
    return true;
}
