#include "origin.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "command.h"
#include "environment.h"
#include "meeting.h"
#include "supervisor.h"
#include "wire.h"

/* How long the other nodes get to end their programs before the origin's keeper ends. */
#define PARTING_MS 2000

static struct meeting meeting;
static struct origin_launcher launcher;
static struct meeting_report *reports;
static char **files;
static struct net_address own_address;
static int callers[SPAN_MAX_NODES];
static int *connections; /* to the other nodes: the callers, then the keepers; NULL once they are dismissed */
static struct pollfd lifeline = {.fd = -1}; /* has an event once the launcher is gone */
static pid_t keeper;
static pid_t program_process;
static atomic_flag ending = ATOMIC_FLAG_INIT; /* set by the one thread that may end the job */

static void say_farewell(void)
{
    for (unsigned node = 1; node < meeting.contact.node_count; node++)
        (void)wire_send(connections[node], NULL, 0);
}

void origin_dismiss(void)
{
    if (!connections || getpid() != keeper)
        return;
    say_farewell();
    for (unsigned node = 1; node < meeting.contact.node_count; node++) {
        if (poll(&(struct pollfd){.fd = connections[node], .events = POLLRDHUP}, 1, PARTING_MS) <= 0)
            break;
    }
    connections = NULL;
    if (launcher.after_job)
        launcher.after_job();
}

void origin_gather(struct contact *contact, int listener, struct origin_launcher given)
{
    meeting.contact = *contact;
    net_mesh_forget_secret(&contact->secret);
    launcher = given;
    if (launcher.ends_with_parent)
        lifeline = (struct pollfd){.fd = (int)syscall(SYS_pidfd_open, getppid(), 0), .events = POLLIN};
    own_address = contact_near_end(listener);
    struct net_mesh mesh = {.node_count = contact->node_count,
                            .secret = &meeting.contact.secret,
                            .listener = listener,
                            .timeout_ms = contact->join_timeout_s * 1000};
    struct net_mesh_error error;
    if (!net_mesh_join(&mesh, callers, &error))
        COMMAND_FAIL("%s (--join-timeout is %u s)", error.text, contact->join_timeout_s);
    for (unsigned node = 1; node < mesh.node_count; node++)
        contact_limit_waits(callers[node], contact->join_timeout_s);
    connections = callers;
    keeper = getpid();
    (void)atexit(origin_dismiss);
}

static void require(bool done, unsigned node)
{
    if (!done)
        COMMAND_FAIL("node %u was lost before the program started: %s", node, strerror(errno));
}

static void collect_reports(const struct program *program)
{
    unsigned count = meeting.contact.node_count;
    for (unsigned node = 1; node < count; node++)
        require(wire_send_start(callers[node], program->path, program->argv) &&
                    wire_send_list(callers[node], files),
                node);
    reports = base_alloc(count, sizeof *reports);
    survey_machine(&reports[0].survey, 0, count);
    meeting_listen(&meeting, own_address, &reports[0]);
    for (unsigned node = 1; node < count; node++) {
        struct survey *survey = &reports[node].survey;
        require(wire_receive(callers[node], &reports[node], sizeof *reports), node);
        errno = EPROTO;
        require(survey_check(survey, node, count), node);
        if (*survey->refusal)
            COMMAND_FAIL("node %u (%s) is refused: %s", node, survey->host, survey->refusal);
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
    struct net_job *job = &plan->job;
    const char *advice = launcher.binding_advice;
    node_describe_job(job, settings, meeting.contact.node_count);
    memcpy(plan->origin_host, reports[0].survey.host, sizeof plan->origin_host);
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

/* Says why and returns true if the job must end. A node that hangs up is the program's to report. */
static bool hears_of_loss(unsigned node)
{
    uint32_t peer = 0;
    bool told = wire_receive(meeting.keepers[node], &peer, sizeof peer) && peer < meeting.contact.node_count;
    if ((!told && errno == EPIPE) || atomic_flag_test_and_set(&ending))
        return false;
    const char *host = reports[node].survey.host;
    if (told)
        base_warn("node %u (%s) has lost its link to node %u (%s); ending the job", node, host, peer,
                  reports[peer].survey.host);
    else
        base_warn("node %u (%s) has been silent for %u s (--link-timeout); ending the job", node, host,
                  meeting.contact.link_timeout_s);
    return true;
}

static void *watch_links(void *unused)
{
    unsigned count = meeting.contact.node_count;
    struct pollfd polled[SPAN_MAX_NODES] = {lifeline};
    for (unsigned node = 1; node < count; node++)
        polled[node] = (struct pollfd){.fd = meeting.keepers[node], .events = POLLIN};
    for (bool lost = false; !lost;) {
        if (poll(polled, count, -1) < 0)
            continue;
        if (polled[0].revents && atomic_flag_test_and_set(&ending))
            return unused;
        lost = polled[0].revents;
        for (unsigned node = 1; node < count && !lost; node++) {
            if (polled[node].revents) {
                lost = hears_of_loss(node);
                polled[node].fd = -1;
            }
        }
    }
    kill(program_process, SIGKILL);
    waitpid(program_process, NULL, 0);
    say_farewell();
    _exit(COMMAND_FAILED);
}

static void after_program(int status)
{
    if (atomic_flag_test_and_set(&ending)) {
        for (;;)
            pause();
    }
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGKILL)
        base_warn("node 0 (%s) got signal %d (%s); ending the job", contact_host_name(), number,
                  strsignal(number));
    origin_dismiss();
    /* ssh would turn any signal into status 255. */
    if (number && launcher.behind_ssh)
        exit(128 + number);
}

void origin_launch(const struct settings *settings, const struct program *program)
{
    unsigned count = meeting.contact.node_count;
    meeting.descriptors = node_reserve_descriptors(count);
    environment_prepare_job(meeting.descriptors.numbers[0]);
    files = survey_files(program);
    const char *mpi = survey_mpi_library(files);
    if (mpi)
        COMMAND_FAIL("'%s' uses MPI itself (%s): give each rank its own runtime, with the plain preload "
                     "LD_PRELOAD=libopenpop.so or with 'openpop run -n 1'",
                     program->argv[0], mpi);
    collect_reports(program);
    make_plan(settings);
    for (unsigned node = 1; node < count; node++)
        require(wire_send(callers[node], &meeting.plan, sizeof meeting.plan), node);
    struct net_mesh_error error;
    if (!meeting_join_keepers(&meeting, &error))
        COMMAND_FAIL("%s", error.text);
    connections = meeting.keepers;
    for (unsigned node = 1; node < count; node++)
        close(callers[node]);

    struct supervisor supervisor;
    supervisor_begin(&supervisor);
    supervisor.after_nodes = after_program;
    if (supervisor_fork(&supervisor))
        meeting_start_program(&meeting, program);
    meeting_leave_to_program(&meeting);
    program_process = supervisor.nodes[0];
    pthread_t watcher;
    int cause = pthread_create(&watcher, NULL, watch_links, NULL);
    if (cause)
        COMMAND_FAIL("cannot start a thread: %s", strerror(cause));
    pthread_detach(watcher);
    supervisor_finish(&supervisor);
}
