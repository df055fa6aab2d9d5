#include "tools/launch/member.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/arch/features.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/environment.h"
#include "tools/launch/meeting.h"
#include "tools/launch/supervisor.h"
#include "tools/launch/system.h"
#include "tools/launch/wire.h"

bool (*member_introduce)(int origin);

static struct meeting meeting;
static struct wire_start start;
static char **origin_files, **own_files;
static struct arch_features origin_features;
static struct meeting_report report;
static bool reported;
static int origin, own_complaints;
static pid_t program_process;
static const struct freestanding_words *program_words;

/* What the origin cannot be told. One node speaks for all that have only lost it. */
static void complain(bool second_hand, const char *text)
{
    if (!second_hand || meeting.node == 1)
        dprintf(own_complaints, "openpop: %s\n", text);
}

static void end_program(void)
{
    if (!program_process)
        return;
    kill(program_process, SIGKILL);
    waitpid(program_process, NULL, 0);
}

/* After a receive has failed. An origin that has dismissed this node has said why. */
static _Noreturn void leave(void)
{
    int cause = errno;
    end_program();
    if (cause == ECANCELED)
        exit(EXIT_SUCCESS);
    /* Then only the job's link is cut, and the origin has said so. */
    if (cause != EPIPE && cause != EPROTO && meeting.node == 1 && address_host_answers(&meeting.contact))
        exit(COMMAND_FAILED);
    command_failure_handler = complain;
    const char *host = meeting.contact.host;
    if (cause == EPROTO)
        COMMAND_FAIL_SECONDARY("node 0 (%s) sent a message that is not of this build of openpop", host);
    COMMAND_FAIL_SECONDARY("node 0 (%s) has died or its connection was lost; ending the job", host);
}

static void require(bool received)
{
    if (!received)
        leave();
}

/* The origin may have begun to send before it read of a failure. */
static _Noreturn void await_dismissal(void)
{
    while (wire_skip(origin)) {
    }
    leave();
}

static void tell_origin(bool second_hand, const char *text)
{
    struct ending ending = ending_because(second_hand, text);
    (void)snprintf(report.survey.refusal, sizeof report.survey.refusal, "%s", text);
    (void)snprintf(report.survey.host, sizeof report.survey.host, "%s", address_host_name());
    (void)(reported ? wire_send(origin, &ending, sizeof ending) : wire_send(origin, &report, sizeof report));
    await_dismissal();
}

static const char *find_refusal(const struct program *program)
{
    const char *lack = arch_features_difference(arch_features_here(), origin_features);
    if (lack)
        return lack;
    if (chdir(start.folder) != 0 && *program->path != '/')
        return command_format("it cannot enter '%s': %s", start.folder, strerror(errno));
    if (eaccess(program->path, X_OK) != 0)
        return command_format("it cannot run '%s': %s", program->path, strerror(errno));
    struct inspection inspection = inspection_make(program);
    if (!inspection.is_loadable)
        return command_format("its '%s' differs from the origin's: %s",
                              inspection.executable ? inspection.executable : program->path,
                              inspection.obstacle->phrase);
    own_files = survey_files(&inspection);
    const char *difference = survey_difference(own_files, origin_files);
    return difference ? difference : system_obstacle();
}

static void report_to_origin(const struct program *program)
{
    const char *refusal = wire_adopt(&start);
    command_settings();
    if (!refusal)
        refusal = find_refusal(program);
    if (refusal)
        COMMAND_FAIL("%s", refusal);
    survey_machine(&report.survey, meeting.node, meeting.contact.node_count);
    meeting_listen(&meeting, address_near_end(origin), &report);
    /* If this fails, the next receive tells why. */
    (void)wire_send(origin, &report, sizeof report);
    reported = true;
}

static void receive_plan(void)
{
    struct meeting_plan *plan = &meeting.plan;
    require(wire_receive(origin, plan, sizeof *plan));
    errno = EPROTO;
    require(meeting_check_plan(plan, meeting.contact.node_count));
    /* The origin listens on all its addresses, and this one is known to work. */
    struct mesh_address *address = &plan->addresses[MEETING_PROGRAMS][0];
    unsigned port = address_port(address);
    *address = address_far_end(origin);
    address_set_port(address, port);
}

/* srun copies its input to every task, and has only so much room for what one of them has not read. */
static void discard_input(struct pollfd *input)
{
    static char block[1 << 16];
    if (input->revents && read(input->fd, block, sizeof block) <= 0)
        input->fd = -1;
}

/* A peer that hangs up is the origin's to notice. */
static void hear_peer(unsigned peer)
{
    char byte;
    if (wire_receive(meeting.keepers[peer], &byte, sizeof byte) || errno == EPIPE)
        return;
    char *text = command_format("node %u has lost its link to node %u; ending the job", meeting.node, peer);
    struct ending ending = ending_because(false, text);
    (void)wire_send(origin, &ending, sizeof ending);
    free(text);
}

static void reap_program(void)
{
    int status = 0;
    waitpid(program_process, &status, 0);
    program_process = 0;
    struct ending ending = ending_of(meeting.node, status, program_words);
    (void)wire_send(origin, &ending, sizeof ending);
}

/* Tells the origin when the program ends, or a peer falls silent. Returns once the origin has news. */
static void keep(void)
{
    struct pollfd polled[JOB_MAX_NODES + 2];
    unsigned count = meeting.contact.node_count;
    for (unsigned peer = 0; peer < count; peer++)
        polled[peer] = (struct pollfd){.fd = meeting.keepers[peer], .events = POLLIN};
    struct pollfd *input = &polled[count], *program = input + 1;
    *input = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    *program = (struct pollfd){.fd = program_process ? (int)syscall(SYS_pidfd_open, program_process, 0) : -1,
                               .events = POLLIN};
    if (program_process && program->fd < 0)
        COMMAND_FAIL("cannot watch the program: %s", strerror(errno));
    while (poll(polled, count + 2, -1) < 0 || !polled[0].revents) {
        discard_input(input);
        if (program->revents) {
            reap_program();
            close(program->fd);
            program->fd = -1;
        }
        for (unsigned peer = 1; peer < count; peer++) {
            if (polled[peer].revents) {
                hear_peer(peer);
                polled[peer].fd = -1;
            }
        }
    }
    close(program->fd);
}

static void agree_on_program(struct program *program)
{
    require(wire_receive_start(origin, &start) && wire_receive_list(origin, &origin_files) &&
            wire_receive(origin, &origin_features, sizeof origin_features));
    *program = (struct program){start.path, start.argv};
    reported = false;
    report_to_origin(program);
    receive_plan();
    environment_set_job(meeting.descriptors.numbers[0]);
}

static void start_program(struct supervisor *supervisor, const struct program *program)
{
    supervisor->node_count = 0;
    if (supervisor_fork(supervisor)) {
        setpgid(0, 0);
        meeting_start_program(&meeting, program);
    }
    program_process = supervisor->nodes[0];
    program_words = supervisor->words[0];
    meeting_leave_to_program(&meeting);
}

/* Returns true in a new process, which is no child of this one and has nothing of its job but the contact. */
static bool fork_second_keeper(struct address *contact)
{
    *contact = meeting.contact;
    require(wire_receive(origin, &contact->port, sizeof contact->port));
    pid_t child = fork();
    if (child < 0)
        COMMAND_FAIL("cannot start a process on %s: %s", address_host_name(), strerror(errno));
    if (child > 0) {
        waitpid(child, NULL, 0);
        return false;
    }
    if (fork() != 0)
        _exit(EXIT_SUCCESS);
    for (unsigned peer = 0; peer < contact->node_count; peer++) {
        close(meeting.keepers[peer]);
        close(meeting.descriptors.numbers[peer]);
    }
    ending_forget();
    program_process = 0;
    reported = false;
    member_introduce = NULL;
    return true;
}

/* Returns only in a new process, which is to serve a second job. */
static void serve(struct address *contact, unsigned node)
{
    meeting.node = node;
    command_failure_handler = complain;
    origin = meeting.keepers[0] = address_call(contact, node);
    meeting.contact = *contact;
    mesh_forget_secret(&contact->secret);
    /* The origin itself waits for the last node, and then for each report. */
    address_limit_waits(origin, 2 * meeting.contact.join_timeout_s + MEETING_DEFERENCE_MS / 1000);
    command_failure_handler = tell_origin;
    require(!member_introduce || member_introduce(origin));

    meeting.descriptors = node_reserve_descriptors(meeting.contact.node_count);
    struct program program;
    agree_on_program(&program);
    meeting_probe(&meeting, 0);
    struct mesh_error error;
    if (!meeting_join_keepers(&meeting, &error))
        COMMAND_FAIL_SECONDARY("%s", error.text);

    /* Signals stay blocked here. Launchers send them to every task, and the origin's copy is the program's.
     */
    struct supervisor supervisor;
    supervisor_begin(&supervisor);
    start_program(&supervisor, &program);
    for (enum meeting_news news;;) {
        keep();
        require(wire_receive(origin, &news, sizeof news));
        if (news == MEETING_SECOND_JOB) {
            if (fork_second_keeper(contact))
                return;
            continue;
        }
        errno = EPROTO;
        require(news == MEETING_NEXT_PROGRAM && !program_process);
        agree_on_program(&program);
        close(meeting.listeners[MEETING_KEEPERS]);
        start_program(&supervisor, &program);
    }
}

void member_serve(struct address *contact, unsigned node, int complaints)
{
    own_complaints = complaints;
    for (;;)
        serve(contact, node);
}
