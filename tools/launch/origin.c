#include "tools/launch/origin.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/features.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "tools/command/command.h"
#include "tools/launch/control.h"
#include "tools/launch/environment.h"
#include "tools/launch/handover.h"
#include "tools/launch/meeting.h"
#include "tools/launch/supervisor.h"
#include "tools/launch/wire.h"

/* How long the other nodes get to end their programs before the origin's keeper ends. */
#define PARTING_MS 2000
#define NS_PER_MS 1000000

static struct meeting meeting;
static struct origin_launcher launcher;
static struct meeting_report *reports;
static char **files;
static struct mesh_address own_address;
static int lifeline = -1; /* readable once the launcher is gone */
static pid_t keeper;      /* 0 once the nodes are dismissed */

/* A node may be stuck in sending its report. */
static void await_hang_up(int link, uint64_t deadline_ms)
{
    static char dropped[1 << 16];
    struct pollfd polled = {.fd = link, .events = POLLIN};
    for (uint64_t now_ms; link >= 0 && (now_ms = base_clock_ns() / NS_PER_MS) < deadline_ms;) {
        if (poll(&polled, 1, (int)(deadline_ms - now_ms)) <= 0 || read(link, dropped, sizeof dropped) <= 0)
            return;
    }
}

void origin_dismiss(void)
{
    if (getpid() != keeper)
        return;
    keeper = 0;
    for (unsigned node = 1; node < meeting.contact.node_count; node++)
        (void)wire_send(meeting.keepers[node], NULL, 0);
    uint64_t deadline_ms = base_clock_ns() / NS_PER_MS + PARTING_MS;
    for (unsigned node = 1; node < meeting.contact.node_count; node++)
        await_hang_up(meeting.keepers[node], deadline_ms);
    if (launcher.after_job)
        launcher.after_job();
}

static void require(bool done, unsigned node)
{
    if (done)
        return;
    int cause = errno;
    if (launcher.name_hosts)
        launcher.name_hosts();
    const char *name = ending_with_hosts(command_format("node %u", node));
    if (cause == EPIPE || cause == ECONNRESET)
        COMMAND_FAIL("%s has died before the program started", name);
    if (cause == EPROTO || cause == ECANCELED)
        COMMAND_FAIL("%s is refused: its messages are not those of this build of openpop", name);
    COMMAND_FAIL("%s was lost before the program started: %s", name, strerror(cause));
}

bool origin_gather(struct address *contact, int listener, struct origin_launcher given,
                   struct mesh_error *error)
{
    meeting.contact = *contact;
    mesh_forget_secret(&contact->secret);
    launcher = given;
    if (launcher.ends_with_parent)
        lifeline = (int)syscall(SYS_pidfd_open, getppid(), 0);
    own_address = address_near_end(listener);
    ending_set_host(0, address_host_name());
    /* A node that came after the failure could not be told that it has been reported. */
    struct mesh mesh = {.node_count = contact->node_count,
                        .secret = &meeting.contact.secret,
                        .listener = listener,
                        .timeout_ms = contact->join_timeout_s * 1000,
                        .lifelines = launcher.lifelines ? launcher.lifelines : meeting.keepers,
                        .linger_ms = launcher.ends_with_parent ? MEETING_DEFERENCE_MS : 0};
    bool whole = mesh_join(&mesh, meeting.keepers, error);
    for (unsigned node = 1; node < mesh.node_count; node++)
        address_limit_waits(meeting.keepers[node], contact->join_timeout_s);
    keeper = getpid();
    (void)atexit(origin_dismiss);
    for (unsigned node = 1; whole && launcher.admit && node < mesh.node_count; node++)
        require(launcher.admit(node, meeting.keepers[node]), node);
    return whole;
}

/* One node may take long over its files, and another die meanwhile. */
static void await_report(unsigned awaited)
{
    unsigned count = meeting.contact.node_count;
    struct pollfd polled[JOB_MAX_NODES];
    for (unsigned node = 0; node < count; node++)
        polled[node] =
            (struct pollfd){.fd = meeting.keepers[node], .events = node == awaited ? POLLIN : POLLRDHUP};
    int ready = poll(polled, count, (int)meeting.contact.join_timeout_s * 1000);
    errno = ready ? EPIPE : ETIMEDOUT;
    require(ready, awaited);
    for (unsigned node = 1; node < count; node++)
        require(node == awaited || !polled[node].revents, node);
}

static void collect_reports(const struct program *image)
{
    unsigned count = meeting.contact.node_count;
    struct arch_features features = arch_features_here();
    for (unsigned node = 1; node < count; node++) {
        int link = meeting.keepers[node];
        require(wire_send_start(link, image->path, image->argv) && wire_send_list(link, files) &&
                    wire_send(link, &features, sizeof features),
                node);
    }
    reports = base_alloc(count, sizeof *reports);
    survey_machine(&reports[0].survey, 0, count);
    meeting_listen(&meeting, own_address, &reports[0]);
    /* The keepers have their connections to this one already. */
    close(meeting.listeners[MEETING_KEEPERS]);
    for (unsigned node = 1; node < count; node++) {
        struct survey *survey = &reports[node].survey;
        await_report(node);
        require(wire_receive(meeting.keepers[node], &reports[node], sizeof *reports), node);
        errno = EPROTO;
        require(meeting_check_report(&reports[node], node, count), node);
        if (*survey->refusal)
            COMMAND_FAIL("node %u (%s) is refused: %s", node, survey->host, survey->refusal);
        ending_set_host(node, survey->host);
    }
}

static struct settings_cpus cpus_of(unsigned node)
{
    const struct survey *survey = &reports[node].survey;
    struct settings_cpus all = {0}, some = {0};
    for (unsigned i = 0; i < survey->domain_count; i++) {
        memcpy(some.words, survey->domains[i].cpus, sizeof survey->domains[i].cpus);
        settings_cpus_join(&all, &some);
    }
    return all;
}

/* Those of the other nodes on this one's machine. */
static struct settings_cpus neighbours_cpus(unsigned node)
{
    struct settings_cpus all = {0};
    for (unsigned other = 0; other < meeting.contact.node_count; other++) {
        struct settings_cpus some = cpus_of(other);
        if (other != node && strcmp(reports[other].survey.boot, reports[node].survey.boot) == 0)
            settings_cpus_join(&all, &some);
    }
    return all;
}

static void make_plan(const struct settings *settings)
{
    struct meeting_plan *plan = &meeting.plan;
    struct job_launch *job = &plan->job;
    const char *advice = launcher.binding_advice;
    node_describe_job(job, settings, meeting.contact.node_count);
    for (unsigned node = 0; node < job->node_count; node++) {
        const struct survey *survey = &reports[node].survey;
        memcpy(&job->domains[job->domain_count], survey->domains,
               survey->domain_count * sizeof *job->domains);
        job->domain_count += survey->domain_count;
        for (unsigned mesh = 0; mesh < MEETING_MESHES; mesh++)
            plan->addresses[mesh][node] = reports[node].addresses[mesh];

        struct settings_cpus own = cpus_of(node), used = neighbours_cpus(node);
        job->crowded |= settings_cpus_shared(&own, &used) > 0;
        settings_cpus_join(&used, &own);
        if (advice && survey->on_one_core && settings_cpus_count(&used) < survey->machine_cpus) {
            base_warn("node %u (%s) is bound to one core of a machine with %u CPUs: %s", node, survey->host,
                      survey->machine_cpus, advice);
            advice = NULL;
        }
    }
}

static struct ending hear(unsigned node)
{
    struct ending ending;
    if (wire_receive(meeting.keepers[node], &ending, sizeof ending)) {
        ending.words.text[sizeof ending.words.text - 1] = '\0';
        return ending;
    }
    char *text;
    if (errno == EPIPE)
        text = command_format("node %u has died; ending the job", node);
    else if (errno == EPROTO || errno == ECANCELED)
        text = command_format("node %u sent a malformed message; ending the job", node);
    else
        text = command_format("node %u has been silent for %u s (--link-timeout); ending the job", node,
                              meeting.contact.link_timeout_s);
    ending = ending_because(false, text);
    free(text);
    return ending;
}

/* Ends once every node has the plan. */
static void meet(const struct settings *settings, const struct program *program,
                 const struct inspection *inspection)
{
    unsigned count = meeting.contact.node_count;
    meeting.descriptors = node_reserve_descriptors(count);
    environment_prepare_job(meeting.descriptors.numbers[0], inspection);
    files = survey_files(inspection);
    const char *mpi = survey_mpi_library(files);
    if (mpi)
        COMMAND_FAIL("'%s' uses MPI itself (%s): give each rank its own runtime, with the plain preload "
                     "LD_PRELOAD=libopenpop.so or with 'openpop run -n 1'",
                     program->argv[0], mpi);
    collect_reports(&inspection->image);
    make_plan(settings);
    for (unsigned node = 1; node < count; node++) {
        require(wire_send(meeting.keepers[node], &meeting.plan, sizeof meeting.plan), node);
        meeting_probe(&meeting, node);
    }
}

static bool send_news(unsigned node, enum meeting_news news)
{
    return wire_send(meeting.keepers[node], &news, sizeof news);
}

/* A node that this does not reach is lost, which its connection soon shows. */
static void launch_second_job(int link)
{
    struct address contact = meeting.contact;
    struct mesh_address address = own_address;
    int listener = address_listen(&address);
    contact.port = address_port(&address);
    bool taken = wire_send(link, &contact, sizeof contact) && control_send_descriptors(link, &listener, 1);
    close(listener);
    for (unsigned node = 1; taken && node < contact.node_count; node++) {
        if (send_news(node, MEETING_SECOND_JOB))
            (void)wire_send(meeting.keepers[node], &contact.port, sizeof contact.port);
    }
}

unsigned origin_gather_again(int supervisor)
{
    struct address contact;
    struct mesh_error error;
    int listener;
    if (!wire_receive(supervisor, &contact, sizeof contact) ||
        !control_receive_descriptors(supervisor, &listener, 1))
        COMMAND_FAIL("cannot get the job's nodes from its supervisor: %s", strerror(errno));
    if (!origin_gather(&contact, listener, (struct origin_launcher){0}, &error))
        COMMAND_FAIL("%s", error.text);
    return contact.node_count;
}

static bool lend_meeting(int link)
{
    return wire_send(link, &meeting.contact, sizeof meeting.contact) &&
           wire_send(link, &own_address, sizeof own_address) &&
           control_send_descriptors(link, &meeting.keepers[1], meeting.contact.node_count - 1);
}

void origin_rejoin(const struct settings *settings, const struct program *program,
                   const struct inspection *inspection, int supervisor)
{
    ending_become(0);
    meeting.keepers[0] = -1;
    if (!wire_receive(supervisor, &meeting.contact, sizeof meeting.contact) ||
        !wire_receive(supervisor, &own_address, sizeof own_address) ||
        !control_receive_descriptors(supervisor, &meeting.keepers[1], meeting.contact.node_count - 1))
        COMMAND_FAIL("cannot pass the job on to '%s': %s", program->path, strerror(errno));
    for (unsigned node = 1; node < meeting.contact.node_count; node++)
        require(send_news(node, MEETING_NEXT_PROGRAM), node);
    meet(settings, program, inspection);
    handover_finish(supervisor);
    meeting_start_program(&meeting, program);
}

void origin_launch(const struct settings *settings, const struct program *program,
                   const struct inspection *inspection)
{
    unsigned count = meeting.contact.node_count;
    meet(settings, program, inspection);
    struct supervisor supervisor;
    supervisor_begin(&supervisor);
    if (supervisor_fork(&supervisor))
        meeting_start_program(&meeting, program);
    meeting_leave_to_program(&meeting);
    supervisor.links = (struct supervisor_links){.node_count = count,
                                                 .descriptors = {lifeline},
                                                 .hear = hear,
                                                 .lend = lend_meeting,
                                                 .launch = launch_second_job,
                                                 .dismiss = origin_dismiss,
                                                 .signal_becomes_status = launcher.behind_ssh};
    for (unsigned node = 1; node < count; node++)
        supervisor.links.descriptors[node] = meeting.keepers[node];
    supervisor_finish(&supervisor);
}
