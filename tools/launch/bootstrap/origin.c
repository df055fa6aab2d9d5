#include "tools/launch/bootstrap/origin.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/features.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/files.h"
#include "tools/launch/bootstrap/invocation.h"
#include "tools/launch/bootstrap/protocol.h"
#include "tools/launch/bootstrap/start.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/handover.h"
#include "tools/launch/supervisor/job_file.h"
#include "tools/launch/supervisor/supervisor.h"

/* How long the other nodes get to end their programs when they are dismissed. */
#define DISMISSAL_NS (2 * BASE_NS_PER_SECOND)

static struct bootstrap self;
static struct bootstrap_launcher launcher;
static struct bootstrap_report *reports;
static char **files;
static struct mesh_address own_address;
static int parent = -1; /* a pidfd of the launcher, if the job must end with it */
static pid_t gatherer;  /* the process that must dismiss the nodes; 0 once it has */

/* Reads while it waits, since a node may be blocked in sending its report. */
static void await_hang_up(int link, uint64_t deadline_ns)
{
    static char dropped[1 << 16];
    struct pollfd polled = {.fd = link, .events = POLLIN};
    for (int left_ms; link >= 0 && (left_ms = command_ms_until(deadline_ns)) > 0;) {
        if (poll(&polled, 1, left_ms) <= 0 || read(link, dropped, sizeof dropped) <= 0)
            return;
    }
}

void bootstrap_origin_dismiss(void)
{
    if (getpid() != gatherer)
        return;
    gatherer = 0;
    for (unsigned node = 1; node < self.address.node_count; node++)
        (void)command_send(self.links[node], NULL, 0);
    uint64_t deadline_ns = base_clock_ns() + DISMISSAL_NS;
    for (unsigned node = 1; node < self.address.node_count; node++)
        await_hang_up(self.links[node], deadline_ns);
    if (launcher.after_job)
        launcher.after_job();
}

static void require(bool done, unsigned node)
{
    if (done)
        return;
    int cause = errno;

    const char *name = supervisor_with_hosts(command_format("node %u", node));
    if (cause == EPIPE || cause == ECONNRESET)
        COMMAND_FAIL("%s has died before the program started", name);
    if (cause == EPROTO || cause == ECANCELED)
        COMMAND_FAIL("%s is refused: its messages are not those of this build of openpop", name);
    COMMAND_FAIL("%s was lost before the program started: %s", name, strerror(cause));
}

bool bootstrap_origin_gather(struct bootstrap_address *address, int listener, struct bootstrap_launcher given,
                             struct mesh_error *error)
{
    self.address = *address;
    command_allow_descriptors(address->node_count);
    mesh_forget_secret(&address->secret);
    launcher = given;
    parent = launcher.ends_with_parent ? (int)syscall(SYS_pidfd_open, getppid(), 0) : -1;
    own_address = mesh_address_local(listener);
    supervisor_set_host(0, command_host_name());
    /* After a failure the origin waits a little for the other tasks. One that came later could not be
     * dismissed, and would print a second message. */
    struct mesh mesh = {.node_count = address->node_count,
                        .secret = &self.address.secret,
                        .listener = listener,
                        .timeout_ms = address->join_timeout_s * 1000,
                        .liveness = launcher.liveness ? launcher.liveness : self.links,
                        .linger_ms = launcher.ends_with_parent ? BOOTSTRAP_PEER_DELAY_S * 1000 : 0};
    bool whole = mesh_join(&mesh, self.links, error);
    for (unsigned node = 1; node < mesh.node_count; node++)
        command_set_timeout(self.links[node], address->join_timeout_s);
    gatherer = getpid();
    (void)atexit(bootstrap_origin_dismiss);
    return whole;
}

const char *bootstrap_origin_compare(char **argv)
{
    const char *first = NULL, *difference = NULL;
    for (unsigned node = 1; node < self.address.node_count; node++) {
        require(bootstrap_invocation_ask(self.links[node], argv, &difference), node);
        if (difference && !first)
            first = command_format("node %u %s", node, difference);
    }
    return first;
}

/* Watches all the nodes, since one may die while another is still hashing its files. */
static void await_report(unsigned awaited)
{
    unsigned count = self.address.node_count;
    struct pollfd polled[JOB_MAX_NODES];
    for (unsigned node = 0; node < count; node++)
        polled[node] =
            (struct pollfd){.fd = self.links[node], .events = node == awaited ? POLLIN : POLLRDHUP};
    int ready = poll(polled, count, (int)self.address.join_timeout_s * 1000);
    errno = ready ? EPIPE : ETIMEDOUT;
    require(ready, awaited);
    for (unsigned node = 1; node < count; node++)
        require(node == awaited || !polled[node].revents, node);
}

static void collect_reports(const struct program *image)
{
    unsigned count = self.address.node_count;
    struct arch_features features = arch_features_here();
    for (unsigned node = 1; node < count; node++) {
        int link = self.links[node];
        require(bootstrap_start_send(link, image->path, image->argv) && command_send_list(link, files) &&
                    command_send(link, &features, sizeof features),
                node);
    }
    reports = base_alloc(count, sizeof *reports);
    bootstrap_make_report(&self, own_address, &reports[0]);
    /* The other supervisors are connected to this one already. */
    close(self.listeners[BOOTSTRAP_SUPERVISORS]);
    for (unsigned node = 1; node < count; node++) {
        struct bootstrap_report *report = &reports[node];
        await_report(node);
        require(command_receive(self.links[node], report, sizeof *report), node);
        errno = EPROTO;
        require(bootstrap_check_report(report, node, count), node);
        if (*report->refusal)
            COMMAND_FAIL("node %u (%s) is refused: %s", node, report->host, report->refusal);
        supervisor_set_host(node, report->host);
    }
}

static struct settings_cpus cpus_of(unsigned node)
{
    const struct bootstrap_report *report = &reports[node];
    struct settings_cpus all = {0}, some = {0};
    for (unsigned i = 0; i < report->domain_count; i++) {
        memcpy(some.words, report->domains[i].cpus, sizeof report->domains[i].cpus);
        settings_cpus_join(&all, &some);
    }
    return all;
}

/* The CPUs of the other nodes on the same machine. */
static struct settings_cpus neighbours_cpus(unsigned node)
{
    struct settings_cpus all = {0};
    for (unsigned other = 0; other < self.address.node_count; other++) {
        struct settings_cpus some = cpus_of(other);
        if (other != node && strcmp(reports[other].boot_id, reports[node].boot_id) == 0)
            settings_cpus_join(&all, &some);
    }
    return all;
}

static void make_plan(const struct settings *settings)
{
    struct bootstrap_plan *plan = &self.plan;
    struct job_launch *job = &plan->job;
    const char *advice = launcher.binding_advice;
    uint64_t descriptor_limit = UINT64_MAX;
    bootstrap_node_describe_job(job, settings, self.address.node_count);
    for (unsigned node = 0; node < job->node_count; node++) {
        const struct bootstrap_report *report = &reports[node];
        memcpy(&job->domains[job->domain_count], report->domains,
               report->domain_count * sizeof *job->domains);
        job->domain_count += report->domain_count;
        descriptor_limit = BASE_MIN(descriptor_limit, report->descriptor_limit);
        for (unsigned mesh = 0; mesh < BOOTSTRAP_MESHES; mesh++)
            plan->addresses[mesh][node] = report->addresses[mesh];

        struct settings_cpus own = cpus_of(node), used = neighbours_cpus(node);
        job->crowded |= settings_cpus_shared(&own, &used) > 0;
        settings_cpus_join(&used, &own);
        if (advice && report->on_one_core && settings_cpus_count(&used) < report->machine_cpus) {
            base_warn("node %u (%s) is bound to one core of a machine with %u CPUs: %s", node, report->host,
                      report->machine_cpus, advice);
            advice = NULL;
        }
    }
    bootstrap_node_choose_shards(job, settings, descriptor_limit);
}

static struct supervisor_exit receive_exit(unsigned node)
{
    struct supervisor_exit end;
    if (command_receive(self.links[node], &end, sizeof end)) {
        end.message.text[sizeof end.message.text - 1] = '\0';
        return end;
    }
    if (errno == EPIPE)
        return supervisor_exit_failure(false, "node %u has died; ending the job", node);
    if (errno == EPROTO || errno == ECANCELED)
        return supervisor_exit_failure(false, "node %u sent a malformed message; ending the job", node);
    return supervisor_exit_failure(false, "node %u has been silent for %u s (--link-timeout); ending the job",
                                   node, self.address.link_timeout_s);
}

/* Returns once every node has the plan. */
static void agree_on_program(const struct settings *settings, const struct program *program,
                             const struct program_inspection *inspection)
{
    unsigned count = self.address.node_count;
    self.descriptors = bootstrap_node_reserve_descriptors(count);
    program_preload_job(inspection, self.descriptors.numbers[0], supervisor_control_name());
    if (inspection->mpi)
        COMMAND_FAIL("'%s' uses MPI itself (%s): give each rank its own runtime, with the plain preload "
                     "LD_PRELOAD=libopenpop.so or with 'openpop run -n 1'",
                     program->argv[0], inspection->mpi);
    files = bootstrap_files_list(inspection);
    collect_reports(&inspection->image);
    make_plan(settings);
    for (unsigned node = 1; node < count; node++) {
        require(command_send(self.links[node], &self.plan, sizeof self.plan), node);
        bootstrap_keep_alive(&self, node);
    }
}

static bool send_request(unsigned node, enum bootstrap_request request)
{
    return command_send(self.links[node], &request, sizeof request);
}

/* Errors are ignored: a node that this does not reach is lost, which the supervisor soon sees. */
static void launch_second_job(int link)
{
    struct bootstrap_address address = self.address;
    struct mesh_address own = own_address;
    int listener = bootstrap_address_listen(&own);
    address.port = mesh_address_port(&own);
    bool taken = command_send(link, &address, sizeof address) && command_send_descriptors(link, &listener, 1);
    close(listener);
    for (unsigned node = 1; taken && node < address.node_count; node++) {
        if (send_request(node, BOOTSTRAP_SECOND_JOB))
            (void)command_send(self.links[node], &address.port, sizeof address.port);
    }
}

void bootstrap_origin_gather_for_child(int supervisor)
{
    struct bootstrap_address address;
    struct mesh_error error;
    int listener;
    if (!command_receive(supervisor, &address, sizeof address) ||
        !command_receive_descriptors(supervisor, &listener, 1))
        COMMAND_FAIL("cannot get the job's nodes from its supervisor: %s", strerror(errno));
    if (!bootstrap_origin_gather(&address, listener, (struct bootstrap_launcher){0}, &error))
        COMMAND_FAIL("%s", error.text);
}

static void hand_over(int link, bool is_for_child)
{
    if (is_for_child)
        launch_second_job(link);
    else if (command_send(link, &self.address, sizeof self.address) &&
             command_send(link, &own_address, sizeof own_address))
        (void)command_send_descriptors(link, &self.links[1], self.address.node_count - 1);
}

void bootstrap_origin_rejoin(const struct settings *settings, const struct program *program,
                             const struct program_inspection *inspection, int supervisor)
{
    supervisor_file_select(0);
    self.links[0] = -1;
    if (!command_receive(supervisor, &self.address, sizeof self.address) ||
        !command_receive(supervisor, &own_address, sizeof own_address) ||
        !command_receive_descriptors(supervisor, &self.links[1], self.address.node_count - 1))
        COMMAND_FAIL("cannot pass the job on to '%s': %s", program->path, strerror(errno));
    for (unsigned node = 1; node < self.address.node_count; node++)
        require(send_request(node, BOOTSTRAP_NEXT_PROGRAM), node);
    agree_on_program(settings, program, inspection);
    supervisor_handover_finish(supervisor);
    bootstrap_become_program(&self, program);
}

void bootstrap_origin_run(const struct settings *settings, const struct program *program,
                          const struct program_inspection *inspection)
{
    agree_on_program(settings, program, inspection);
    bootstrap_fork_program(&self, program);
    self.links[0] = parent;
    supervisor_run(self.address.node_count,
                   &(struct supervisor_remote){.links = self.links,
                                               .receive_exit = receive_exit,
                                               .hand_over = hand_over,
                                               .dismiss = bootstrap_origin_dismiss,
                                               .signal_becomes_status = launcher.behind_ssh});
}
