#include "tools/launch/bootstrap/start.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/message.h"

bool bootstrap_start_send(int fd, char *path, char **argv)
{
    struct rlimit stack = {0};
    (void)getrlimit(RLIMIT_STACK, &stack);
    uint64_t limit = stack.rlim_cur;
    char *folder = getcwd(NULL, 0);
    char *places[] = {folder ? folder : "/", path, NULL};
    bool sent = command_send(fd, &limit, sizeof limit) && command_send_list(fd, places) &&
                command_send_list(fd, argv) && command_send_list(fd, environ ? environ : &places[2]);
    free(folder);
    return sent;
}

bool bootstrap_start_receive(int fd, struct bootstrap_start *start)
{
    static char **places;
    if (!command_receive(fd, &start->stack_limit, sizeof start->stack_limit) ||
        !command_receive_list(fd, &places) || !command_receive_list(fd, &start->argv) ||
        !command_receive_list(fd, &start->environment))
        return false;
    errno = EPROTO;
    if (!places[0] || !places[1] || !start->argv[0])
        return false;
    start->folder = places[0];
    start->path = places[1];
    return true;
}

const char *bootstrap_start_adopt(const struct bootstrap_start *start)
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
