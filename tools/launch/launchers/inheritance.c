#include "tools/launch/launchers/inheritance.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/compiler.h"

struct launcher_inheritance launcher_inheritance_here(void)
{
    struct launcher_inheritance here = {.umask = umask(0), .niceness = getpriority(PRIO_PROCESS, 0)};
    umask(here.umask);
    for (int resource = 0; resource < LAUNCHER_INHERITANCE_LIMITS; resource++)
        (void)getrlimit(resource, &here.limits[resource]);
    sigprocmask(SIG_BLOCK, NULL, &here.blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&here.ignored, number);
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        here.closed_streams |= (unsigned)(fcntl(fd, F_GETFD) < 0) << fd;
    return here;
}

void launcher_inheritance_adopt_niceness(const struct launcher_inheritance *inheritance)
{
    (void)setpriority(PRIO_PROCESS, 0, inheritance->niceness);
}

static void adopt_limit(int resource, struct rlimit wanted)
{
    struct rlimit own;
    if (setrlimit(resource, &wanted) == 0 || getrlimit(resource, &own) != 0)
        return;
    own.rlim_cur = BASE_MIN(wanted.rlim_cur, own.rlim_max);
    (void)setrlimit(resource, &own);
}

void launcher_inheritance_adopt(const struct launcher_inheritance *inheritance)
{
    umask(inheritance->umask);
    for (int resource = 0; resource < LAUNCHER_INHERITANCE_LIMITS; resource++)
        if (resource != RLIMIT_MEMLOCK)
            adopt_limit(resource, inheritance->limits[resource]);
    for (int number = 1; number < NSIG; number++) {
        bool ignored = sigismember(&inheritance->ignored, number) == 1;
        sigaction(number, &(struct sigaction){.sa_handler = ignored ? SIG_IGN : SIG_DFL}, NULL);
    }
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    /* The streams stay open until the exec, so that no connection gets their numbers. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (inheritance->closed_streams >> fd & 1)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
}
