#include "tools/launch/bootstrap/peer.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/arch/features.h"
#include "tools/command/message.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/files.h"
#include "tools/launch/bootstrap/invocation.h"
#include "tools/launch/bootstrap/protocol.h"
#include "tools/launch/bootstrap/start.h"
#include "tools/launch/bootstrap/system.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/supervisor/children.h"
#include "tools/launch/supervisor/job_file.h"

static struct bootstrap self;
static int origin, error_output;
static struct bootstrap_start start;
static struct program program;
static char **origin_files, **own_files;
static struct arch_features origin_features;
static struct bootstrap_report report;
static bool has_reported;

/* For failures that the origin cannot be told of. If all nodes have lost it, only node 1 says so. */
static void print_failure(bool secondary, const char *text)
{
    if (!secondary || self.node == 1)
        dprintf(error_output, "openpop: %s\n", text);
}

/* After a receive from the origin has failed. */
static _Noreturn void leave(void)
{
    int cause = errno;
    supervisor_children_kill();
    /* The origin has dismissed this node, and has printed any message. */
    if (cause == ECANCELED)
        exit(EXIT_SUCCESS);
    /* If the origin's machine still answers, only the job's network has failed, which the origin reports. */
    if (cause != EPIPE && cause != EPROTO && self.node == 1 && bootstrap_address_host_answers(&self.address))
        exit(COMMAND_FAILED);
    command_failure_handler = print_failure;
    if (cause == EPROTO)
        COMMAND_FAIL_SECONDARY("node 0 (%s) sent a message that is not of this build of openpop",
                               self.address.host);
    COMMAND_FAIL_SECONDARY("node 0 (%s) has died or its connection was lost; ending the job",
                           self.address.host);
}

static void require(bool received)
{
    if (!received)
        leave();
}

/* If this fails, so does the next receive, which handles it. */
static void send_exit(struct supervisor_exit end)
{
    (void)command_send(origin, &end, sizeof end);
}

static void send_failure(bool secondary, const char *text)
{
    if (has_reported) {
        send_exit(supervisor_exit_failure(secondary, "%s", text));
    } else {
        (void)snprintf(report.refusal, sizeof report.refusal, "%s", text);
        (void)snprintf(report.host, sizeof report.host, "%s", command_host_name());
        (void)command_send(origin, &report, sizeof report);
    }
    /* The origin may send other messages before it reads this one and dismisses the node. */
    while (command_skip(origin)) {
    }
    leave();
}

static const char *find_refusal(void)
{
    const char *lack = arch_features_difference(arch_features_here(), origin_features);
    if (lack)
        return lack;
    if (chdir(start.folder) != 0 && *program.path != '/')
        return command_format("it cannot enter '%s': %s", start.folder, strerror(errno));
    if (eaccess(program.path, X_OK) != 0)
        return command_format("it cannot run '%s': %s", program.path, strerror(errno));
    struct program_inspection inspection = program_inspect(&program);
    if (!inspection.is_loadable)
        return command_format("its '%s' differs from the origin's: %s",
                              inspection.executable ? inspection.executable : program.path,
                              inspection.obstacle->phrase);
    own_files = bootstrap_files_list(&inspection);
    const char *difference = bootstrap_files_difference(own_files, origin_files);
    return difference ? difference : bootstrap_system_obstacle();
}

static void send_report(void)
{
    has_reported = false;
    const char *refusal = bootstrap_start_adopt(&start);
    command_settings();
    if (!refusal)
        refusal = find_refusal();
    if (refusal)
        COMMAND_FAIL("%s", refusal);
    bootstrap_make_report(&self, mesh_address_local(origin), &report);
    (void)command_send(origin, &report, sizeof report);
    has_reported = true;
}

static void receive_plan(void)
{
    require(command_receive(origin, &self.plan, sizeof self.plan));
    errno = EPROTO;
    require(bootstrap_check_plan(&self.plan, self.address.node_count));
    /* The origin listens on all its addresses, and the one that this node has reached is known to work. */
    struct mesh_address *address = &self.plan.addresses[BOOTSTRAP_PROGRAMS][0];
    unsigned port = mesh_address_port(address);
    *address = mesh_address_peer(origin);
    mesh_address_set_port(address, port);
}

static void agree_on_program(void)
{
    require(bootstrap_start_receive(origin, &start) && command_receive_list(origin, &origin_files) &&
            command_receive(origin, &origin_features, sizeof origin_features));
    program = (struct program){start.path, start.argv};
    send_report();
    receive_plan();
    program_preload_set_job(self.descriptors.numbers[0]);
}

/* Connects this supervisor to those of the other peers. */
static void join_supervisors(void)
{
    bootstrap_keep_alive(&self, 0);
    int liveness[JOB_MAX_NODES];
    for (unsigned peer = 0; peer < JOB_MAX_NODES; peer++)
        liveness[peer] = peer == 0 ? origin : -1;
    struct mesh mesh = bootstrap_mesh(&self, BOOTSTRAP_SUPERVISORS);
    mesh.first_node = 1;
    mesh.liveness = liveness;
    struct mesh_error error;
    if (!mesh_join(&mesh, self.links, &error))
        COMMAND_FAIL_SECONDARY("%s", error.text);
    self.links[0] = origin;
    for (unsigned peer = 1; peer < mesh.node_count; peer++) {
        if (peer != self.node)
            bootstrap_keep_alive(&self, peer);
    }
}

/* srun copies its input to every task, and stalls if one of them does not read it. */
static void discard_input(struct pollfd *input)
{
    static char block[1 << 16];
    if (input->revents && read(input->fd, block, sizeof block) <= 0)
        input->fd = -1;
}

/* A peer that has closed its end is left for the origin to notice. */
static void check_link(unsigned peer)
{
    char byte;
    if (!command_receive(self.links[peer], &byte, sizeof byte) && errno != EPIPE)
        send_exit(supervisor_exit_failure(false, "node %u has lost its link to node %u; ending the job",
                                          self.node, peer));
}

/* Tells the origin when the program ends, or a peer falls silent. Returns when the origin sends something. */
static void supervise(void)
{
    struct pollfd polled[JOB_MAX_NODES + 2];
    unsigned count = self.address.node_count;
    for (unsigned peer = 0; peer < count; peer++)
        polled[peer] = (struct pollfd){.fd = self.links[peer], .events = POLLIN};
    struct pollfd *input = &polled[count], *ended = input + 1;
    pid_t child = supervisor_children[0];
    *input = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    *ended = (struct pollfd){.fd = child ? (int)syscall(SYS_pidfd_open, child, 0) : -1, .events = POLLIN};
    if (child && ended->fd < 0)
        COMMAND_FAIL("cannot watch the program: %s", strerror(errno));
    while (poll(polled, count + 2, -1) < 0 || !polled[0].revents) {
        discard_input(input);
        if (ended->revents) {
            int status = 0;
            waitpid(child, &status, 0);
            send_exit(supervisor_child_reaped(0, self.node, status));
            close(ended->fd);
            ended->fd = -1;
        }
        for (unsigned peer = 1; peer < count; peer++) {
            if (polled[peer].revents) {
                check_link(peer);
                polled[peer].fd = -1;
            }
        }
    }
    close(ended->fd);
}

/* Returns true in a new process, which keeps nothing of the first job but the address, with the new port. */
static bool fork_second_supervisor(void)
{
    uint32_t port;
    require(command_receive(origin, &port, sizeof port));
    if (!command_fork_detached())
        return false;
    for (unsigned peer = 0; peer < self.address.node_count; peer++) {
        close(self.links[peer]);
        close(self.descriptors.numbers[peer]);
    }
    supervisor_file_close_all();
    supervisor_children[0] = 0;
    has_reported = false;
    self.address.port = port;
    return true;
}

/* Returns only in a new process, which is to serve a second job. */
static void serve(char **argv)
{
    command_failure_handler = print_failure;
    origin = self.links[0] = bootstrap_address_connect(&self.address, self.node);
    /* The origin may wait one time-out for the last node to connect, and another for the reports. */
    command_set_timeout(origin, 2 * self.address.join_timeout_s + BOOTSTRAP_PEER_DELAY_S);
    command_failure_handler = send_failure;
    require(!argv || bootstrap_invocation_answer(origin, argv));

    self.descriptors = bootstrap_node_reserve_descriptors(self.address.node_count);
    agree_on_program();
    join_supervisors();
    /* Signals stay blocked from here on. A launcher sends them to every task, and the origin handles them. */
    bootstrap_fork_program(&self, &program);
    for (enum bootstrap_request request;;) {
        supervise();
        require(command_receive(origin, &request, sizeof request));
        if (request == BOOTSTRAP_SECOND_JOB) {
            if (fork_second_supervisor())
                return;
            continue;
        }
        errno = EPROTO;
        require(request == BOOTSTRAP_NEXT_PROGRAM && !supervisor_children[0]);
        agree_on_program();
        /* The supervisors are still connected. */
        close(self.listeners[BOOTSTRAP_SUPERVISORS]);
        bootstrap_fork_program(&self, &program);
    }
}

void bootstrap_peer_serve(struct bootstrap_address *address, unsigned node, char **argv, int errors)
{
    self.address = *address;
    mesh_forget_secret(&address->secret);
    self.node = node;
    error_output = errors;
    for (;; argv = NULL)
        serve(argv);
}
