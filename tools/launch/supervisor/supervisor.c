#include "tools/launch/supervisor/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/launch/supervisor/children.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/handover.h"
#include "tools/launch/supervisor/job_file.h"
#include "tools/launch/supervisor/signals.h"

/* How long to wait, after a failure without a known cause, for a node that reports one. */
#define GRACE_NS (2 * BASE_NS_PER_SECOND)

bool supervisor_is_for_child;

static unsigned node_count;
static const struct supervisor_remote *remote;

static struct {
    bool has_ended, is_stopped;
    bool has_run_region; /* so its present program is no wrapper */
    struct supervisor_exit end;
} origin;

/* The first of the highest rank. */
static struct {
    unsigned node;
    struct supervisor_exit end;
    uint64_t deadline_ns; /* 0 while no node has failed */
    bool is_refusal;      /* the job cannot be spread, which counts whatever the origin's status is */
} failure;

/* After the origin's exec. */
static struct {
    int link; /* to `openpop rejoin`; or -1 */
    bool is_answered;
    unsigned started; /* the nodes that it has started so far */
} rejoin = {.link = -1};

static bool has_ended[JOB_MAX_NODES]; /* the nodes other than the origin, since the present program started */
static bool launcher_has_ended;
static bool has_seen_openmp; /* in any process that has called */

static void record_exit(unsigned node, struct supervisor_exit end)
{
    has_ended[node] = node != 0;
    if (supervisor_exit_rank(&end) <= supervisor_exit_rank(&failure.end))
        return;
    failure.node = node;
    failure.end = end;
    if (!failure.deadline_ns)
        failure.deadline_ns = base_clock_ns() + GRACE_NS;
}

static void reap(void)
{
    int status;
    while (!origin.has_ended &&
           waitpid(supervisor_children[0], &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
        origin.is_stopped = WIFSTOPPED(status);
        if (!WIFEXITED(status) && !WIFSIGNALED(status))
            continue;
        origin.has_ended = true;
        origin.end = supervisor_child_reaped(0, 0, status);
        if (origin.end.message.is_secondary)
            record_exit(0, origin.end);
    }
    /* A node that a handover has started is not reaped before that is over, since it resets `has_ended`. */
    for (unsigned node = 1; node < node_count && rejoin.started == 0; node++) {
        if (supervisor_children[node] && waitpid(supervisor_children[node], &status, WNOHANG) > 0)
            record_exit(node, supervisor_child_reaped(node, node, status));
    }
}

static bool origin_ended_by_itself(void)
{
    return origin.has_ended && !origin.end.message.is_secondary;
}

static bool is_over(void)
{
    enum supervisor_exit_rank enough = origin.has_ended ? SUPERVISOR_EXIT_STATUS_ONLY : SUPERVISOR_EXIT_CAUSE;
    return launcher_has_ended || origin_ended_by_itself() || supervisor_exit_rank(&failure.end) >= enough ||
           (failure.deadline_ns && base_clock_ns() >= failure.deadline_ns);
}

static void warn_of_one_node(const char *name, const char *cause)
{
    static bool has_warned;
    if (!has_warned)
        base_warn("running '%s' on one node instead of %u: %s", name, node_count, cause);
    has_warned = true;
}

/* The origin has executed a file that the job cannot follow. */
static void lose_program(const char *name)
{
    static const char cause[] =
        "the job cannot read it by its path as an ELF program or script for this machine";
    failure.is_refusal = command_settings()->placement == SETTINGS_PLACEMENT_SPREAD;
    if (failure.is_refusal)
        record_exit(0, supervisor_exit_failure(false, "cannot spread '%s' over %u nodes: %s", name,
                                               node_count, cause));
    else
        warn_of_one_node(name, cause);
}

/* If sending fails, the caller has died or will report it. */
static void hand_over(int link, bool is_for_child)
{
    struct supervisor_handover handover = {
        .node_count = node_count, .is_local = !remote, .is_for_child = is_for_child};
    if (supervisor_handover_send(link, handover) && remote)
        remote->hand_over(link, is_for_child);
}

/* Once the program has run a region it is no wrapper, and its children are ordinary processes. */
static void answer_child(int link, pid_t child, const struct job_launch_call *call)
{
    if (call->reason == JOB_LAUNCH_REJOIN) {
        hand_over(link, true);
    } else if (origin.has_run_region) {
        return;
    } else if (call->reason == JOB_LAUNCH_OFFER_CHILD) {
        supervisor_handover_admit_child(link, child, call->program, supervisor_children[0]);
    } else if (call->reason == JOB_LAUNCH_FIRST_REGION) {
        /* No error even under --placement spread: the program has begun, and may be one of many workers. */
        warn_of_one_node(call->program, "it is a child that cannot take the job over");
    }
}

static void answer_call(void)
{
    pid_t caller;
    struct job_launch_call call;
    int link = supervisor_control_accept(&caller, &call);
    if (link < 0)
        return;
    bool is_origin = caller == supervisor_children[0];
    has_seen_openmp |= call.reason != (is_origin ? JOB_LAUNCH_REJOIN : JOB_LAUNCH_OFFER_CHILD);
    if (!is_origin)
        answer_child(link, caller, &call);
    else if (call.reason == JOB_LAUNCH_REJOIN)
        rejoin.link = link;
    else
        origin.has_run_region |= call.reason == JOB_LAUNCH_FIRST_REGION;
    if (link != rejoin.link)
        close(link);
}

/* The origin's exec closes its connections, so the other nodes end. The handover waits for that. */
static void follow_exec(void)
{
    const struct job_launch_process *process = supervisor_file_process();
    bool others_ended = true;
    for (unsigned node = 1; node < node_count; node++)
        others_ended &= has_ended[node];
    if (failure.deadline_ns || !(others_ended || origin.has_ended))
        return;
    if (process->stage == JOB_LAUNCH_LEAVING)
        lose_program(process->program);
    if (rejoin.link < 0 || rejoin.is_answered || !others_ended)
        return;
    rejoin.is_answered = true;
    origin.has_run_region = false;
    hand_over(rejoin.link, false);
}

static void receive_from_rejoin(void)
{
    pid_t child;
    if (command_receive(rejoin.link, &child, sizeof child)) {
        if (++rejoin.started < node_count)
            supervisor_children[rejoin.started] = child;
        return;
    }
    if (errno == ECANCELED)
        memset(has_ended, 0, sizeof has_ended);
    close(rejoin.link);
    rejoin.link = -1;
    rejoin.is_answered = false;
    rejoin.started = 0;
}

static void handle_events(int signals)
{
    unsigned count = remote ? node_count : 0;
    struct pollfd polled[JOB_MAX_NODES + 2];
    for (unsigned node = 0; node < count; node++)
        polled[node] = (struct pollfd){.fd = has_ended[node] ? -1 : remote->links[node], .events = POLLIN};
    /* During a handover the origin uses the links to the other nodes, so other callers must wait. */
    struct pollfd *control = &polled[count];
    *control = (struct pollfd){.fd = rejoin.link >= 0 ? rejoin.link : supervisor_control_listener(),
                               .events = POLLIN};
    polled[count + 1] = (struct pollfd){.fd = signals, .events = POLLIN};
    if (poll(polled, count + 2, failure.deadline_ns ? command_ms_until(failure.deadline_ns) : -1) <= 0)
        return;
    supervisor_signals_forward(supervisor_children[0]);
    launcher_has_ended = remote && polled[0].revents;
    for (unsigned node = 1; remote && node < count; node++) {
        if (polled[node].revents)
            record_exit(node, remote->receive_exit(node));
    }
    if (control->revents && rejoin.link >= 0)
        receive_from_rejoin();
    else if (control->revents)
        answer_call();
}

/* A child that has not loaded our libraries cannot call, and has run on one node unnoticed. */
static bool may_have_missed_child(void)
{
    const struct job_launch_process *process = supervisor_file_process();
    return command_settings()->placement == SETTINGS_PLACEMENT_SPREAD && !supervisor_is_for_child &&
           process->has_children && !process->has_openmp && !has_seen_openmp;
}

/* Prints the job's one message, if it has one. Returns the status, as from waitpid. */
static int conclude(void)
{
    const struct job_launch_process *process = supervisor_file_process();
    int status = origin.end.status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (launcher_has_ended) {
        base_warn("%s", supervisor_with_hosts("the launcher of node 0 has died; ending the job"));
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    if (failure.is_refusal || !origin_ended_by_itself() || (status == 0 && WIFSIGNALED(failure.end.status))) {
        supervisor_exit_report(failure.node, &failure.end);
        return W_EXITCODE(COMMAND_FAILED, 0);
    }
    /* The loader and a failed exec end with these two statuses, and have printed their own messages. */
    bool has_run = WIFEXITED(status) && WEXITSTATUS(status) != COMMAND_NOT_FOUND &&
                   WEXITSTATUS(status) != COMMAND_CANNOT_RUN && !*origin.end.message.text;
    if (has_run && process->stage == JOB_LAUNCH_LOADING) {
        base_warn("the job did not form: '%s' has not loaded " JOB_LAUNCH_NODE_LIBRARY, process->program);
        return status ? status : W_EXITCODE(COMMAND_FAILED, 0);
    }
    if (status == 0 && may_have_missed_child())
        base_warn("no parallel region has run in the job: a child that is static, or is started with a "
                  "cleared environment, runs on one node");
    /* On one machine the shell reports a fatal signal, and a wrapper sees the one that killed its child. */
    bool was_killed = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGKILL;
    if (*origin.end.message.text || (was_killed && remote && !supervisor_is_for_child))
        supervisor_exit_report(0, &origin.end);
    return number && remote && remote->signal_becomes_status ? W_EXITCODE(128 + number, 0) : status;
}

void supervisor_run(unsigned nodes, const struct supervisor_remote *remote_nodes)
{
    node_count = nodes;
    remote = remote_nodes;
    /* Otherwise the other end of a pipe would not notice when the program closes it. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    int signals = supervisor_signals_open(supervisor_is_for_child);
    while (!is_over()) {
        handle_events(signals);
        reap();
        if (origin.is_stopped)
            supervisor_signals_follow_stop();
        follow_exec();
    }
    supervisor_children_kill();
    int status = conclude();
    if (remote)
        remote->dismiss();
    supervisor_signals_end_with(status);
}
