#include "supervisor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "os/clock.h"

/* How long a failure that does not explain itself waits for one that does. */
#define GRACE_NS (2 * OS_NS_PER_SECOND)
#define NS_PER_MS 1000000

struct watch {
    bool origin_ended;
    bool origin_stopped;
    bool launcher_ended;
    struct ending origin;
    int stop_signal;        /* that the supervisor was sent and has not obeyed yet; or 0 */
    sigset_t early_signals; /* sent before the origin was there to get its own copy */
    unsigned failed_node;   /* the first with the weightiest failure */
    struct ending failure;
    uint64_t deadline_ns; /* once a node has failed */
};

void supervisor_begin(struct supervisor *supervisor)
{
    sigset_t all;
    sigfillset(&all);
    *supervisor = (struct supervisor){0};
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
    supervisor->words[node] = ending_prepare();
    pid_t child = fork();
    if (child < 0) {
        int cause = errno;
        end_nodes(supervisor);
        COMMAND_FAIL("cannot start node %u: %s", node, strerror(cause));
    }
    ending_forked(child == 0);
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

static void note_ending(struct watch *watch, unsigned node, struct ending ending)
{
    if (ending_weigh(&ending) <= ending_weigh(&watch->failure))
        return;
    watch->failed_node = node;
    watch->failure = ending;
    if (!watch->deadline_ns)
        watch->deadline_ns = os_clock_ns() + GRACE_NS;
}

static void reap(struct supervisor *supervisor, struct watch *watch)
{
    int status;
    while (!watch->origin_ended &&
           waitpid(supervisor->nodes[0], &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
        watch->origin_stopped = WIFSTOPPED(status);
        if (!WIFEXITED(status) && !WIFSIGNALED(status))
            continue;
        supervisor->nodes[0] = 0;
        watch->origin_ended = true;
        watch->origin = ending_of(0, status, supervisor->words[0]);
        if (watch->origin.words.second_hand)
            note_ending(watch, 0, watch->origin);
    }
    for (unsigned node = 1; node < supervisor->node_count; node++) {
        if (!supervisor->nodes[node] || waitpid(supervisor->nodes[node], &status, WNOHANG) <= 0)
            continue;
        supervisor->nodes[node] = 0;
        note_ending(watch, node, ending_of(node, status, supervisor->words[node]));
    }
}

static bool origin_ended_by_itself(const struct watch *watch)
{
    return watch->origin_ended && !watch->origin.words.second_hand;
}

static bool is_over(const struct watch *watch)
{
    return watch->launcher_ended || origin_ended_by_itself(watch) ||
           ending_weigh(&watch->failure) >= (watch->origin_ended ? ENDING_BARE_STATUS : ENDING_CAUSE) ||
           (watch->deadline_ns && os_clock_ns() >= watch->deadline_ns);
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

static void forward(const struct supervisor *supervisor, const struct signalfd_siginfo *info, bool early)
{
    pid_t origin = supervisor->nodes[0], sender = (pid_t)info->ssi_pid;
    int number = (int)info->ssi_signo, code = info->ssi_code;
    bool from_process = code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
    if (!origin || (from_process ? sender == origin : number == SIGCHLD))
        return;
    bool (*signals_every_process)(pid_t) = supervisor->links.signals_every_process;
    bool sent_to_both =
        from_process ? signals_every_process && signals_every_process(sender) : is_from_terminal(info);
    if (sent_to_both && !early && getpgid(origin) == getpgrp())
        return;
    if (code == SI_QUEUE)
        sigqueue(origin, number, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(origin, number);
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

static void take_signal(const struct supervisor *supervisor, struct watch *watch, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    forward(supervisor, &info, sigismember(&watch->early_signals, number) == 1 && info.ssi_code != SI_KERNEL);
    sigdelset(&watch->early_signals, number);
    if (is_stop(number) || number == SIGCONT)
        watch->stop_signal = number == SIGCONT ? 0 : number;
}

static void await_news(struct supervisor *supervisor, struct watch *watch, int signals)
{
    struct supervisor_links *links = &supervisor->links;
    struct pollfd polled[SPAN_MAX_NODES + 1];
    for (unsigned node = 0; node < links->node_count; node++)
        polled[node] = (struct pollfd){.fd = links->descriptors[node], .events = POLLIN};
    polled[links->node_count] = (struct pollfd){.fd = signals, .events = POLLIN};
    uint64_t now = os_clock_ns();
    int left_ms = watch->deadline_ns > now ? (int)((watch->deadline_ns - now) / NS_PER_MS) + 1 : 0;
    if (poll(polled, links->node_count + 1, watch->deadline_ns ? left_ms : -1) <= 0)
        return;
    take_signal(supervisor, watch, signals);
    watch->launcher_ended = links->node_count && polled[0].revents;
    for (unsigned node = 1; node < links->node_count; node++) {
        if (polled[node].revents) {
            note_ending(watch, node, links->hear(node));
            links->descriptors[node] = -1;
        }
    }
}

/* Prints the job's one message, if it has one. Returns the status, as from waitpid. */
static int conclude(const struct supervisor *supervisor, const struct watch *watch)
{
    int status = watch->origin.status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (watch->launcher_ended) {
        base_warn("%s", ending_with_hosts("the launcher of node 0 has died; ending the job"));
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    if (!origin_ended_by_itself(watch) || (status == 0 && WIFSIGNALED(watch->failure.status))) {
        ending_report(watch->failed_node, &watch->failure);
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    /* On one machine the shell tells of a signal. */
    bool was_ended = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGKILL;
    if (*watch->origin.words.text || (was_ended && supervisor->links.node_count))
        ending_report(0, &watch->origin);
    return number && supervisor->links.signal_becomes_status ? W_EXITCODE(128 + number, 0) : status;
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
    sigset_t all;
    sigfillset(&all);
    sigpending(&watch.early_signals);
    int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        COMMAND_FAIL("cannot wait for signals: %s", strerror(errno));
    while (!is_over(&watch)) {
        await_news(supervisor, &watch, signals);
        reap(supervisor, &watch);
        follow_stop(&watch);
    }
    end_nodes(supervisor);
    int status = conclude(supervisor, &watch);
    if (supervisor->links.dismiss)
        supervisor->links.dismiss();
    end_like(status);
}
