#include "tools/command/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"

#define NS_PER_MS 1000000

pid_t command_fork(void)
{
    pid_t child = fork();
    if (child < 0)
        COMMAND_FAIL("cannot start a process on %s: %s", command_host_name(), strerror(errno));
    return child;
}

bool command_fork_detached(void)
{
    pid_t child = command_fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    else if (fork() != 0)
        _exit(EXIT_SUCCESS);
    return child == 0;
}

bool command_die_with(pid_t parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

/* Closes the stream, which may be NULL. */
static char *read_text(FILE *stream)
{
    char *text = NULL;
    size_t room = 0;
    bool has_text = stream && getdelim(&text, &room, '\0', stream) > 0;
    if (stream)
        (void)fclose(stream);
    if (has_text)
        return text;
    free(text);
    return command_format("%s", "");
}

char *command_read_file(const char *path)
{
    return read_text(fopen(path, "re"));
}

struct command_output command_capture(const char *path, char *const argv[], void (*prepare)(void))
{
    sigset_t pending, child_signal;
    sigpending(&pending);
    int ends[2], status = -1;
    FILE *stream = pipe2(ends, O_CLOEXEC) == 0 ? fdopen(ends[0], "r") : NULL;
    if (!stream)
        COMMAND_FAIL("cannot make a pipe for '%s': %s", path, strerror(errno));
    pid_t child = command_fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        prepare();
        execv(path, argv);
        base_warn("cannot run '%s': %s", path, strerror(errno));
        _exit(COMMAND_FAILED);
    }
    close(ends[1]);
    char *text = read_text(stream);
    waitpid(child, &status, 0);
    /* If SIGCHLD is blocked, this child's would still be pending when the user's program starts. */
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    if (!sigismember(&pending, SIGCHLD))
        sigtimedwait(&child_signal, NULL, &(struct timespec){0});
    struct command_output output = {
        status == 0, command_format("%s%s", text, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "")};
    free(text);
    return output;
}

void command_catch_termination(void (*handler)(int number))
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND}, before;
    for (size_t i = 0; i < BASE_COUNT(signals); i++) {
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

int command_ms_until(uint64_t deadline_ns)
{
    uint64_t now = base_clock_ns();
    return now >= deadline_ns ? 0 : (int)BASE_MIN((deadline_ns - now) / NS_PER_MS + 1, INT32_MAX);
}

/* The soft limit before and after it was raised. */
static rlim_t users_limit, raised_limit;

/* A limit that was set since, as for a node over ssh, is the user's. */
static struct rlimit users_limits(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur == raised_limit)
        limit.rlim_cur = users_limit;
    return limit;
}

unsigned command_allow_descriptors(unsigned node_count)
{
    /* For each node, an origin has two for ssh, a link to its supervisor, a connection and its reserved
     * number. */
    unsigned needed = 5 * node_count + 16;
    struct rlimit limit = users_limits();
    if (limit.rlim_cur < needed) {
        users_limit = limit.rlim_cur;
        limit.rlim_cur = raised_limit = needed < limit.rlim_max ? needed : limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
    return needed;
}

rlim_t command_users_descriptor_limit(void)
{
    return users_limits().rlim_cur;
}

void command_restore_descriptor_limit(void)
{
    struct rlimit limit = users_limits();
    if (raised_limit)
        (void)setrlimit(RLIMIT_NOFILE, &limit);
}
