#include "supervisor.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "os/clock.h"

/* How long the origin has to report a lost node itself. */
#define GRACE_NS (2 * OS_NS_PER_SECOND)

struct watch {
    bool origin_ended;
    bool origin_stopped;
    int origin_status;
    int stop_signal;    /* that the supervisor was sent and has not obeyed yet; or 0 */
    unsigned lost_node; /* the first to fail; or 0 */
    int lost_status;
    uint64_t deadline_ns; /* once a node is lost */
};

void supervisor_begin(struct supervisor *supervisor)
{
    sigset_t all;
    sigfillset(&all);
    supervisor->node_count = 0;
    supervisor->after_nodes = NULL;
    sigprocmask(SIG_SETMASK, &all, &supervisor->caller_mask);
    /* If the caller ignores SIGCHLD, the kernel would discard the nodes' statuses. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &supervisor->caller_child_action);
}

static void end_nodes(struct supervisor *supervisor)
{
    /* Stopped first, so that none sees another die and reports that. */
    static const int signals[] = {SIGSTOP, SIGKILL};
    for (unsigned step = 0; step < 2; step++) {
        for (unsigned node = 0; node < supervisor->node_count; node++) {
            if (supervisor->nodes[node])
                kill(supervisor->nodes[node], signals[step]);
        }
    }
    for (unsigned node = 0; node < supervisor->node_count; node++) {
        if (supervisor->nodes[node])
            waitpid(supervisor->nodes[node], NULL, 0);
    }
}

bool supervisor_fork(struct supervisor *supervisor)
{
    unsigned node = supervisor->node_count;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0) {
        int cause = errno;
        end_nodes(supervisor);
        COMMAND_FAIL("cannot start node %u: %s", node, strerror(cause));
    }
    if (child > 0) {
        supervisor->nodes[supervisor->node_count++] = child;
        return false;
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        COMMAND_FAIL("node %u cannot tie its life to the launcher's", node);
    /* The terminal's signals are for the program, whose handlers run on the origin. */
    if (node != 0)
        setpgid(0, 0);
    sigaction(SIGCHLD, &supervisor->caller_child_action, NULL);
    sigprocmask(SIG_SETMASK, &supervisor->caller_mask, NULL);
    return true;
}

static void reap(struct supervisor *supervisor, struct watch *watch)
{
    int status;
    while (!watch->origin_ended &&
           waitpid(supervisor->nodes[0], &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
        watch->origin_stopped = WIFSTOPPED(status);
        watch->origin_ended = WIFEXITED(status) || WIFSIGNALED(status);
        watch->origin_status = status;
    }
    if (watch->origin_ended)
        supervisor->nodes[0] = 0;
    for (unsigned node = 1; node < supervisor->node_count; node++) {
        if (!supervisor->nodes[node] || waitpid(supervisor->nodes[node], &status, WNOHANG) <= 0)
            continue;
        supervisor->nodes[node] = 0;
        /* Status 0 means that the origin let it go, as when the program executes another. */
        if (status != 0 && !watch->lost_node) {
            watch->lost_node = node;
            watch->lost_status = status;
            watch->deadline_ns = os_clock_ns() + GRACE_NS;
        }
    }
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Whether a terminal sent this to its whole foreground group. */
static bool is_from_terminal(const siginfo_t *info)
{
    int number = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return false;
    /* A hang-up goes to the session's leader alone, and to the group only when the leader ends. */
    if (number == SIGHUP || number == SIGCONT)
        return getsid(0) != getpid();
    return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number);
}

static void forward(pid_t origin, const siginfo_t *info)
{
    bool from_process = info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL;
    if (from_process ? info->si_pid == origin : info->si_signo == SIGCHLD)
        return;
    if (is_from_terminal(info) && getpgid(origin) == getpgrp())
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(origin, info->si_signo, info->si_value);
    else
        kill(origin, info->si_signo);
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

/* The shell sees only us, so we stop when the program does. Not if it alone was told to stop: then it alone
 * would be told to go on. Nor with a SIGCONT waiting, which a stop signal would discard. */
static void follow_stop(struct watch *watch)
{
    sigset_t pending;
    if (!watch->origin_stopped || !watch->stop_signal)
        return;
    if (sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
        take_default_action(watch->stop_signal);
    watch->stop_signal = 0;
}

/* Returns false once the origin's time to report a lost node is up. */
static bool await_signal(pid_t origin, struct watch *watch)
{
    struct timespec left = {0};
    if (watch->lost_node) {
        uint64_t now = os_clock_ns();
        if (now >= watch->deadline_ns)
            return false;
        left.tv_sec = (time_t)((watch->deadline_ns - now) / OS_NS_PER_SECOND);
        left.tv_nsec = (long)((watch->deadline_ns - now) % OS_NS_PER_SECOND);
    }
    sigset_t all;
    siginfo_t info;
    sigfillset(&all);
    int number = sigtimedwait(&all, &info, watch->lost_node ? &left : NULL);
    if (number > 0)
        forward(origin, &info);
    if (is_stop(number) || number == SIGCONT)
        watch->stop_signal = number == SIGCONT ? 0 : number;
    return true;
}

static _Noreturn void report_lost_node(const struct watch *watch)
{
    int status = watch->lost_status;
    if (WIFSIGNALED(status))
        COMMAND_FAIL("node %u died of signal %d (%s)", watch->lost_node, WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
    COMMAND_FAIL("node %u ended with status %d", watch->lost_node, WEXITSTATUS(status));
}

static _Noreturn void end_like(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    /* A core of ours would overwrite the program's. The limit alone does not stop one sent to a pipe. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0UL);
    take_default_action(WTERMSIG(status));
    /* The first process of a container cannot signal itself. */
    exit(128 + WTERMSIG(status));
}

void supervisor_finish(struct supervisor *supervisor)
{
    /* The other end of a pipe must notice when the program closes its own. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);

    struct watch watch = {0};
    while (!watch.origin_ended && await_signal(supervisor->nodes[0], &watch)) {
        reap(supervisor, &watch);
        follow_stop(&watch);
    }
    end_nodes(supervisor);
    if (supervisor->after_nodes)
        supervisor->after_nodes(watch.origin_status);
    bool unnoticed = watch.lost_node && WIFSIGNALED(watch.lost_status) && watch.origin_status == 0;
    if (!watch.origin_ended || unnoticed)
        report_lost_node(&watch);
    end_like(watch.origin_status);
}
