#include "tools/launch/supervisor/control.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/message.h"

/* A caller that is stopped must not block the supervisor for ever. */
#define TIMEOUT_S 5

static int listener = -1;
static struct sockaddr_un address = {.sun_family = AF_UNIX};

static socklen_t set_name(const char *name)
{
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(supervisor_control_name()));
}

void supervisor_control_listen(void)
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

int supervisor_control_listener(void)
{
    return listener;
}

const char *supervisor_control_name(void)
{
    return address.sun_path + 1;
}

/* The process at the other end, or 0 if that is another user's. */
static pid_t peer_of(int link)
{
    struct ucred peer;
    bool known = getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    return known && peer.uid == geteuid() ? peer.pid : 0;
}

int supervisor_control_accept(pid_t *caller, struct job_launch_call *call)
{
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (link < 0)
        return -1;
    command_set_timeout(link, TIMEOUT_S);
    *caller = peer_of(link);
    if (*caller && recv(link, call, sizeof *call, MSG_WAITALL) == sizeof *call) {
        call->program[sizeof call->program - 1] = '\0';
        return link;
    }
    close(link);
    return -1;
}

int supervisor_control_call(const char *name, unsigned reason)
{
    struct job_launch_call call = {.reason = reason};
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0 || (connect(link, (struct sockaddr *)&address, set_name(name)) == 0 && peer_of(link) &&
                     send(link, &call, sizeof call, MSG_NOSIGNAL) == sizeof call))
        return link;
    close(link);
    return -1;
}
