#include "tools/launch/supervisor/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/process.h"

static int signals;
static sigset_t early;  /* sent before the origin existed, so it has no copy */
static int stop_signal; /* that the supervisor was sent and has not obeyed yet; or 0 */
static pid_t parent;
static pid_t group;     /* the process group that the caller knows, and that the origin is in */
static bool left_group; /* the supervisor has a group of its own */

int supervisor_signals_open(bool is_for_child)
{
    parent = getppid();
    group = getpgrp();
    /* Outside the wrapper's group, a signal to that group reaches the program only once. But a wrapper that
     * has put us in another group does job control, and must see us stop with that group. */
    left_group = is_for_child && getpgid(parent) == group && setpgid(0, 0) == 0;
    sigset_t all;
    sigfillset(&all);
    sigpending(&early);
    signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        COMMAND_FAIL("cannot wait for signals: %s", strerror(errno));
    return signals;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Whether a terminal sent this to its whole foreground group. */
static bool is_from_terminal(const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (info->ssi_code != SI_KERNEL)
        return false;
    /* A hang-up goes to the session's leader alone, and to the group only when the leader ends. */
    if (number == SIGHUP || number == SIGCONT)
        return getsid(0) != getpid();
    return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number);
}

/* Slurm signals all the processes of a task, and Open MPI the task's process group. */
static bool is_from_launcher(pid_t sender)
{
    static const char *const names[] = {"slurmstepd\n", "orterun\n", "orted\n", "prterun\n",
                                        "prted\n",      "prte\n",    "mpirun"};
    /* A batch script is no task, and Slurm may signal its first process alone. */
    if (!getenv("SLURM_STEP_NUM_TASKS") && !getenv("PMIX_RANK"))
        return false;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/comm", (int)sender);
    char *name = command_read_file(path);
    bool found = false;
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        found |= command_starts_with(name, names[i]);
    free(name);
    return found;
}

static void forward(pid_t origin, const struct signalfd_siginfo *info)
{
    pid_t sender = (pid_t)info->ssi_pid, receiver = origin;
    int number = (int)info->ssi_signo, code = info->ssi_code;
    bool from_process = code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
    /* A signal from the program is meant for its parent, the wrapper. While we share the program's group, it
     * may as well have gone to that whole group, and is dropped. */
    if (from_process && sender == origin)
        receiver = left_group && getppid() == parent ? parent : 0;
    if (!origin || !receiver || (!from_process && number == SIGCHLD))
        return;
    bool is_early = sigismember(&early, number) == 1 && code != SI_KERNEL;
    bool sent_to_both = from_process ? is_from_launcher(sender) : is_from_terminal(info);
    if (sent_to_both && !is_early && getpgid(origin) == group)
        return;
    if (code == SI_QUEUE)
        sigqueue(receiver, number, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(receiver, number);
}

void supervisor_signals_forward(pid_t origin)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    forward(origin, &info);
    sigdelset(&early, number);
    if (is_stop(number) || number == SIGCONT)
        stop_signal = number == SIGCONT ? 0 : number;
}

static void take_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The shell sees only the supervisor, so that must stop too. It does not if only the origin was told to stop,
 * since then only the origin will be told to continue. Nor does it while a SIGCONT is pending, which the stop
 * signal would discard. */
void supervisor_signals_follow_stop(void)
{
    sigset_t pending;
    if (stop_signal && sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
        take_default_action(stop_signal);
    stop_signal = 0;
}

void supervisor_signals_end_with(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    /* Our core dump would overwrite the program's. The limit alone does not stop a dump to a pipe. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0UL);
    take_default_action(WTERMSIG(status));
    /* The first process of a container cannot signal itself. */
    exit(128 + WTERMSIG(status));
}
