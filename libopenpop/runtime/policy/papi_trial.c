#include "runtime/policy/papi_trial.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"

#define HELPER "openpop-try-papi"
#define STACK_SIZE (256 << 10)

/* ThreadSanitizer takes every call of `clone` for a fork, and does not know this name of it. */
extern __typeof__(clone) unseen_clone __asm__("__clone");

struct trial {
    char *argv[2];
    char **environment;
    posix_spawn_file_actions_t actions;
};

static char helper[PATH_MAX];
static bool tried, passed;

void policy_papi_trial_set_folder(const char *folder)
{
    (void)snprintf(helper, sizeof helper, "%s/" HELPER, folder);
}

void policy_papi_trial_waive(void)
{
    tried = passed = true;
}

static void find_helper(void)
{
    Dl_info self;
    const char *slash = dladdr(helper, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (slash)
        (void)snprintf(helper, sizeof helper, "%.*s/" HELPER, (int)(slash - self.dli_fname), self.dli_fname);
}

/* A preloaded runtime would write the program's statistics and trace. */
static char **environment_without_preloads(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **environment = base_alloc(count + 1, sizeof *environment);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            environment[kept++] = environ[i];
    return environment;
}

/* Runs in an intermediate process, which shares our memory but has its own descriptors. */
static int supervise(void *argument)
{
    struct trial *trial = argument;
    int ends[2];
    pid_t child;
    for (int fd = 0; fd <= POLICY_PAPI_TRIAL_DESCRIPTOR; fd++)
        close(fd);
    /* The lowest numbers are taken first, so the end for writing is the helper's descriptor. */
    if (open("/dev/null", O_RDWR) != 0 || dup(0) != 1 || pipe(ends) != 0 ||
        posix_spawn(&child, helper, &trial->actions, NULL, trial->argv, trial->environment) != 0)
        return 0;
    close(ends[1]);
    char byte;
    passed =
        poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, POLICY_PAPI_TRIAL_SECONDS * 1000) > 0 &&
        read(ends[0], &byte, 1) == 1;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return 0;
}

/* A process that has called exec always sends SIGCHLD to its parent. The intermediate one sends none. */
static void run_helper(void)
{
    struct trial trial = {.argv = {helper}, .environment = environment_without_preloads()};
    posix_spawn_file_actions_init(&trial.actions);
    posix_spawn_file_actions_adddup2(&trial.actions, STDOUT_FILENO, STDERR_FILENO);
    char *stack = base_alloc(STACK_SIZE, 1);
    sigset_t all, before;
    int cancellation;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = unseen_clone(supervise, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &trial);
    if (between > 0)
        waitpid(between, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancellation, NULL);
    free(stack);
    posix_spawn_file_actions_destroy(&trial.actions);
    free(trial.environment);
}

bool policy_papi_trial_passes(void)
{
    if (!tried && !*helper)
        find_helper();
    if (!tried)
        run_helper();
    tried = true;
    return passed;
}
