#include "tools/launch/supervisor.h"

#include <errno.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/control.h"
#include "tools/launch/handover.h"
#include "tools/launch/tasks.h"
#include "tools/launch/wire.h"

/* How long a failure that does not explain itself waits for one that does. */
#define GRACE_NS (2 * BASE_NS_PER_SECOND)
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
    uint64_t deadline_ns;      /* once a node has failed */
    unsigned others_ended;     /* nodes but the origin, since the program started */
    int rejoining;             /* the origin's connection during a handover; or -1 */
    bool handed_over;          /* on that connection */
    unsigned adopted;          /* nodes that it has started */
    bool heard[JOB_MAX_NODES]; /* whose endings came over the links */
    bool refused;              /* the job cannot be spread */
    bool had_region;           /* the origin's program has */
    bool heard_of_openmp;      /* from any process */
    bool told_of_one_node;
    pid_t parent;
    pid_t group;     /* the process group that the caller knows */
    bool left_group; /* the origin stays in it */
};

bool supervisor_is_for_child;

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

static void become_child(pid_t parent, unsigned node)
{
    ending_become(node);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        COMMAND_FAIL("node %u cannot tie its life to the launcher's", node);
    /* The terminal's signals are for the program, whose handlers run on the origin. */
    if (node != 0)
        setpgid(0, 0);
}

bool supervisor_fork(struct supervisor *supervisor)
{
    unsigned node = supervisor->node_count;
    pid_t parent = getpid();
    supervisor->words[node] = ending_prepare(node);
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
    become_child(parent, node);
    sigaction(SIGCHLD, &supervisor->caller_child_action, NULL);
    sigprocmask(SIG_SETMASK, &supervisor->caller_mask, NULL);
    return true;
}

bool supervisor_fork_sibling(int link, unsigned node)
{
    pid_t parent = getppid(), sibling = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0L, 0L, 0L, 0L);
    if (sibling < 0 || (sibling > 0 && !wire_send(link, &sibling, sizeof sibling)))
        COMMAND_FAIL("cannot start node %u: %s", node, strerror(errno));
    if (sibling > 0)
        return false;
    become_child(parent, node);
    /* The other end of a pipe that the last program made must notice when the next one closes it. */
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    return true;
}

static void note_ending(struct watch *watch, unsigned node, struct ending ending)
{
    watch->others_ended += node != 0;
    if (ending_weigh(&ending) <= ending_weigh(&watch->failure))
        return;
    watch->failed_node = node;
    watch->failure = ending;
    if (!watch->deadline_ns)
        watch->deadline_ns = base_clock_ns() + GRACE_NS;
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
           (watch->deadline_ns && base_clock_ns() >= watch->deadline_ns);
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

static void forward(const struct supervisor *supervisor, const struct watch *watch,
                    const struct signalfd_siginfo *info)
{
    pid_t origin = supervisor->nodes[0], sender = (pid_t)info->ssi_pid, receiver = origin;
    int number = (int)info->ssi_signo, code = info->ssi_code;
    bool from_process = code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
    /* The program takes us for its parent, unless it has signalled its whole group. */
    if (from_process && sender == origin)
        receiver = watch->left_group && getppid() == watch->parent ? watch->parent : 0;
    if (!origin || !receiver || (!from_process && number == SIGCHLD))
        return;
    bool early = sigismember(&watch->early_signals, number) == 1 && code != SI_KERNEL;
    bool sent_to_both = from_process ? tasks_is_launcher(sender) : is_from_terminal(info);
    if (sent_to_both && !early && getpgid(origin) == watch->group)
        return;
    if (code == SI_QUEUE)
        sigqueue(receiver, number, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(receiver, number);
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
    forward(supervisor, watch, &info);
    sigdelset(&watch->early_signals, number);
    if (is_stop(number) || number == SIGCONT)
        watch->stop_signal = number == SIGCONT ? 0 : number;
}

static unsigned count_nodes(const struct supervisor *supervisor)
{
    return supervisor->links.node_count ? supervisor->links.node_count : supervisor->node_count;
}

static void tell_of_one_node(const struct supervisor *supervisor, struct watch *watch, const char *name,
                             const char *cause)
{
    if (!watch->told_of_one_node)
        base_warn("running '%s' on one node instead of %u: %s", name, count_nodes(supervisor), cause);
    watch->told_of_one_node = true;
}

/* The origin has executed a file that the job cannot follow. */
static void lose_program(const struct supervisor *supervisor, struct watch *watch, const char *name)
{
    static const char cause[] =
        "the job cannot read it by its path as an ELF program or script for this machine";
    if (command_settings()->placement != SETTINGS_PLACEMENT_SPREAD) {
        tell_of_one_node(supervisor, watch, name, cause);
        return;
    }
    char *text = command_format("cannot spread '%s' over %u nodes: %s", name, count_nodes(supervisor), cause);
    note_ending(watch, 0, ending_because(false, text));
    free(text);
    watch->refused = true;
}

static bool send_handover(const struct supervisor *supervisor, int link, bool is_for_child)
{
    return handover_send(link, (struct handover){.node_count = count_nodes(supervisor),
                                                 .is_local = !supervisor->links.node_count,
                                                 .is_for_child = is_for_child});
}

/* Once the program has run a region it is no wrapper, and its children are ordinary processes. */
static void answer_child(const struct supervisor *supervisor, struct watch *watch, int link, pid_t child,
                         const struct job_launch_call *call)
{
    if (call->reason == JOB_LAUNCH_REJOIN) {
        if (send_handover(supervisor, link, true) && supervisor->links.launch)
            supervisor->links.launch(link);
    } else if (watch->had_region) {
        return;
    } else if (call->reason == JOB_LAUNCH_OFFER_CHILD) {
        handover_admit_child(link, child, call->program, supervisor->nodes[0]);
    } else if (call->reason == JOB_LAUNCH_FIRST_REGION) {
        /* No error even under --placement spread: the program has begun, and may be one of many workers. */
        tell_of_one_node(supervisor, watch, call->program, "it is a child that cannot take the job over");
    }
}

static void take_call(const struct supervisor *supervisor, struct watch *watch)
{
    pid_t caller;
    struct job_launch_call call;
    int link = control_accept(&caller, &call);
    if (link < 0)
        return;
    watch->heard_of_openmp |=
        call.reason != (caller == supervisor->nodes[0] ? JOB_LAUNCH_REJOIN : JOB_LAUNCH_OFFER_CHILD);
    if (caller != supervisor->nodes[0])
        answer_child(supervisor, watch, link, caller, &call);
    else if (call.reason == JOB_LAUNCH_REJOIN)
        watch->rejoining = link;
    else
        watch->had_region |= call.reason == JOB_LAUNCH_FIRST_REGION;
    if (link != watch->rejoining)
        close(link);
}

/* The other nodes end by themselves when the origin's exec closes its connections. */
static void follow_exec(const struct supervisor *supervisor, struct watch *watch)
{
    struct job_launch_process *process = ending_process();
    bool others_left = watch->others_ended == count_nodes(supervisor) - 1;
    if (watch->deadline_ns || !(others_left || watch->origin_ended))
        return;
    if (process->stage == JOB_LAUNCH_LEAVING)
        lose_program(supervisor, watch, process->program);
    if (watch->rejoining < 0 || watch->handed_over || !others_left)
        return;
    watch->handed_over = true;
    watch->had_region = false;
    /* If this fails the origin has died, or soon says why. */
    if (send_handover(supervisor, watch->rejoining, false) && supervisor->links.lend)
        supervisor->links.lend(watch->rejoining);
}

static void hear_rejoining(struct supervisor *supervisor, struct watch *watch)
{
    pid_t child;
    if (wire_receive(watch->rejoining, &child, sizeof child)) {
        if (++watch->adopted < supervisor->node_count)
            supervisor->nodes[watch->adopted] = child;
        return;
    }
    if (errno == ECANCELED) {
        memset(watch->heard, 0, sizeof watch->heard);
        watch->others_ended -= count_nodes(supervisor) - 1;
    }
    close(watch->rejoining);
    watch->rejoining = -1;
    watch->handed_over = false;
    watch->adopted = 0;
}

static void await_news(struct supervisor *supervisor, struct watch *watch, int signals)
{
    struct supervisor_links *links = &supervisor->links;
    struct pollfd polled[JOB_MAX_NODES + 3];
    for (unsigned node = 0; node < links->node_count; node++)
        polled[node] =
            (struct pollfd){.fd = watch->heard[node] ? -1 : links->descriptors[node], .events = POLLIN};
    struct pollfd *signalled = &polled[links->node_count], *called = signalled + 1, *rejoining = called + 1;
    *signalled = (struct pollfd){.fd = signals, .events = POLLIN};
    /* During a handover the links are the origin's, so other callers wait. */
    *called = (struct pollfd){.fd = watch->rejoining < 0 ? control_listener() : -1, .events = POLLIN};
    *rejoining = (struct pollfd){.fd = watch->rejoining, .events = POLLIN};
    uint64_t now = base_clock_ns();
    int left_ms = watch->deadline_ns > now ? (int)((watch->deadline_ns - now) / NS_PER_MS) + 1 : 0;
    if (poll(polled, links->node_count + 3, watch->deadline_ns ? left_ms : -1) <= 0)
        return;
    take_signal(supervisor, watch, signals);
    watch->launcher_ended = links->node_count && polled[0].revents;
    for (unsigned node = 1; node < links->node_count; node++) {
        if (polled[node].revents) {
            note_ending(watch, node, links->hear(node));
            watch->heard[node] = true;
        }
    }
    if (rejoining->revents)
        hear_rejoining(supervisor, watch);
    else if (called->revents)
        take_call(supervisor, watch);
}

/* A child that has not loaded our libraries cannot call. */
static bool may_have_missed_child(const struct watch *watch)
{
    const struct job_launch_process *process = ending_process();
    return command_settings()->placement == SETTINGS_PLACEMENT_SPREAD && !supervisor_is_for_child &&
           process->has_children && !process->has_openmp && !watch->heard_of_openmp;
}

/* Prints the job's one message, if it has one. Returns the status, as from waitpid. */
static int conclude(const struct supervisor *supervisor, const struct watch *watch)
{
    int status = watch->origin.status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (watch->launcher_ended) {
        base_warn("%s", ending_with_hosts("the launcher of node 0 has died; ending the job"));
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    if (watch->refused || !origin_ended_by_itself(watch) ||
        (status == 0 && WIFSIGNALED(watch->failure.status))) {
        ending_report(watch->failed_node, &watch->failure);
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    /* These two are the loader's statuses, and exec's, after their own messages. */
    bool was_loaded = WIFEXITED(status) && WEXITSTATUS(status) != COMMAND_NOT_FOUND &&
                      WEXITSTATUS(status) != COMMAND_CANNOT_RUN && !*watch->origin.words.text;
    if (was_loaded && ending_process()->stage == JOB_LAUNCH_LOADING) {
        base_warn("the job did not form: '%s' has not loaded " JOB_LAUNCH_CLUSTER_LIBRARY,
                  ending_process()->program);
        return status ? status : W_EXITCODE(COMMAND_FAILED, 0);
    }
    if (status == 0 && may_have_missed_child(watch))
        base_warn(
            "no parallel region has run in the job: a child that is static, or is started with a cleared "
            "environment, runs on one node");
    /* On one machine the shell tells of a signal, and a wrapper hears of its child's. */
    bool was_ended = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGKILL;
    if (*watch->origin.words.text || (was_ended && supervisor->links.node_count && !supervisor_is_for_child))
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

    struct watch watch = {.rejoining = -1, .parent = getppid(), .group = getpgrp()};
    /* A signal to the wrapper's group then reaches the program once. A parent that has given us another group
     * does job control, and must see us stop with that group. */
    watch.left_group = supervisor_is_for_child && getpgid(watch.parent) == watch.group && setpgid(0, 0) == 0;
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
        follow_exec(supervisor, &watch);
    }
    end_nodes(supervisor);
    int status = conclude(supervisor, &watch);
    if (supervisor->links.dismiss)
        supervisor->links.dismiss();
    end_like(status);
}
