#include "member.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "environment.h"
#include "meeting.h"
#include "options.h"
#include "supervisor.h"
#include "system.h"
#include "wire.h"

static struct meeting meeting;
static struct wire_start start;
static char **origin_files, **own_files;
static int origin;

void member_arrive(struct contact *contact, unsigned node)
{
    origin = contact_call(contact, node);
    meeting.contact = *contact;
    meeting.node = node;
    net_mesh_forget_secret(&contact->secret);
    /* The origin itself waits for the last node, and then for each report. */
    contact_limit_waits(origin, 2 * meeting.contact.join_timeout_s);
}

/* An origin that hangs up has said why, and fails. */
static void require(bool done)
{
    if (done)
        return;
    if (errno == EPIPE || errno == ECONNRESET)
        exit(EXIT_SUCCESS);
    COMMAND_FAIL("node %u (%s) lost the origin: %s", meeting.node, contact_host_name(), strerror(errno));
}

static const char *find_refusal(const struct program *program)
{
    if (chdir(start.folder) != 0 && *program->path != '/')
        return command_format("it cannot enter '%s': %s", start.folder, strerror(errno));
    if (eaccess(program->path, X_OK) != 0)
        return command_format("it cannot run '%s': %s", program->path, strerror(errno));
    /* Listing the libraries of anything else would run it. */
    const struct program_obstacle *obstacle = program_obstacle(program);
    if (obstacle)
        return command_format("its '%s' differs from the origin's: %s", program->path, obstacle->phrase);
    own_files = survey_files(program);
    const char *difference = survey_difference(own_files, origin_files);
    return difference ? difference : system_obstacle();
}

static void report_to_origin(const struct program *program)
{
    static struct meeting_report report;
    const char *refusal = wire_adopt(&start);
    options_settings();
    if (!refusal)
        refusal = find_refusal(program);
    if (refusal)
        (void)snprintf(report.survey.refusal, sizeof report.survey.refusal, "%s", refusal);
    survey_machine(&report.survey, meeting.node, meeting.contact.node_count);
    meeting_listen(&meeting, contact_near_end(origin), &report);
    require(wire_send(origin, &report, sizeof report));
}

static void receive_plan(void)
{
    struct meeting_plan *plan = &meeting.plan;
    require(wire_receive(origin, plan, sizeof *plan));
    plan->origin_host[sizeof plan->origin_host - 1] = '\0';
    errno = EPROTO;
    require(plan->job.node_count == meeting.contact.node_count);
    for (unsigned mesh = 0; mesh < MEETING_MESHES; mesh++) {
        /* The origin listens on all its addresses, and this one is known to work. */
        unsigned port = contact_port(&plan->addresses[mesh][0]);
        plan->addresses[mesh][0] = contact_far_end(origin);
        contact_set_port(&plan->addresses[mesh][0], port);
        for (unsigned node = 1; node < plan->job.node_count; node++)
            require(plan->addresses[mesh][node].size <= sizeof(struct sockaddr_storage));
    }
}

static void join_keepers(void)
{
    struct net_mesh_error error;
    char farewell;
    if (!meeting_join_keepers(&meeting, &error)) {
        if (poll(&(struct pollfd){.fd = origin, .events = POLLIN}, 1, MEETING_DEFERENCE_MS) > 0 &&
            read(origin, &farewell, 1) > 0)
            exit(EXIT_SUCCESS);
        COMMAND_FAIL("%s", error.text);
    }
    close(origin);
}

/* srun copies its input to every task, and has only so much room for what one of them has not read. */
static void discard_input(struct pollfd *input)
{
    static char block[1 << 16];
    if (input->revents && read(input->fd, block, sizeof block) <= 0)
        input->fd = -1;
}

/* Tells the origin of peers that fall silent. Returns whether the origin ended the job itself. */
static bool await_end(void)
{
    struct pollfd polled[SPAN_MAX_NODES + 1];
    unsigned count = meeting.contact.node_count;
    for (unsigned peer = 0; peer < count; peer++)
        polled[peer] = (struct pollfd){.fd = meeting.keepers[peer], .events = POLLIN};
    polled[count] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    uint64_t word;
    while (poll(polled, count + 1, -1) < 0 || !polled[0].revents) {
        discard_input(&polled[count]);
        for (uint32_t peer = 1; peer < count; peer++) {
            if (!polled[peer].revents)
                continue;
            if (!wire_receive(polled[peer].fd, &word, sizeof word) && errno != EPIPE)
                (void)wire_send(meeting.keepers[0], &peer, sizeof peer);
            polled[peer].fd = -1;
        }
    }
    return read(meeting.keepers[0], &word, sizeof word) > 0;
}

void member_serve(void)
{
    require(wire_receive_start(origin, &start) && wire_receive_list(origin, &origin_files));
    struct program program = {start.path, start.argv};
    meeting.descriptors = node_reserve_descriptors(meeting.contact.node_count);
    report_to_origin(&program);
    receive_plan();
    environment_set_job(meeting.descriptors.numbers[0]);
    join_keepers();

    /* Signals stay blocked here. Launchers send them to every task, and the origin's copy is the program's.
     */
    struct supervisor supervisor;
    supervisor_begin(&supervisor);
    if (supervisor_fork(&supervisor)) {
        setpgid(0, 0);
        meeting_start_program(&meeting, &program);
    }
    meeting_leave_to_program(&meeting);
    bool dismissed = await_end();
    kill(supervisor.nodes[0], SIGKILL);
    waitpid(supervisor.nodes[0], NULL, 0);
    if (dismissed)
        exit(EXIT_SUCCESS);
    if (meeting.node == 1)
        COMMAND_FAIL("node 0 (%s) has died or its connection was lost; ending the job",
                     meeting.plan.origin_host);
    exit(COMMAND_FAILED);
}
