#include "runtime/team/wrapper.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/job/launch.h"
#include "runtime/settings/settings.h"

/* If the supervisor has ended, another user may have taken its socket name, so the peer is checked. */
static void call_supervisor(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct job_launch_call call = {.reason = JOB_LAUNCH_FIRST_REGION};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    (void)snprintf(call.program, sizeof call.program, "%s", program_invocation_name);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct ucred peer;
    if (connect(link, (struct sockaddr *)&address, (socklen_t)size) == 0 &&
        getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == geteuid() && send(link, &call, sizeof call, MSG_NOSIGNAL) == sizeof call)
        (void)TEMP_FAILURE_RETRY(recv(link, &call, 1, 0));
    close(link);
}

bool team_wrapper_is_possible(void)
{
    return settings_get()->supervisor;
}

void team_wrapper_note_region(void)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    const char *name = settings_get()->supervisor;
    if (!name || atomic_flag_test_and_set(&told))
        return;
    int saved = errno;
    call_supervisor(name);
    errno = saved;
}
