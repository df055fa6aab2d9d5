/* When a trace begins and ends, and which process writes it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/message.h"
#include "runtime/events/recorder.h"
#include "runtime/settings/settings.h"
#include "runtime/team/region.h"
#include "runtime/team/trace.h"
#include "runtime/team/wrapper.h"
#include "runtime/topo/topo.h"

#define VARIABLE "OPENPOP_TRACE"
#define COMMAND_SIZE 2048

_Static_assert(JOB_MAX_NODES <= TRACE_MAX_NODES && JOB_MAX_DOMAINS <= TRACE_MAX_DOMAINS &&
                   TEAM_MAX_THREADS <= TRACE_MAX_THREADS,
               "the format has room for any job");

_Atomic bool team_trace_has_begun;

static char *path;
static pid_t owner;
static struct timespec loaded;

/* A trace holds the command line and words of the stacks. */
static bool make_private(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 &&
           (!(status.st_mode & (S_IRWXG | S_IRWXO)) || fchmod(file, status.st_mode & S_IRWXU) == 0);
}

/* After a truncation, even of nothing, some file systems make the last close wait for the disk. */
static bool make_empty(int file)
{
    return lseek(file, 0, SEEK_END) == 0 || ftruncate(file, 0) == 0;
}

/* The lock tells other processes that the file is in use, until this one ends. -1 after a warning. */
static int take_file(void)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool regular = file >= 0 && !base_file_is_stream(path);
    bool busy = regular && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (file >= 0 && !busy && (!regular || (make_private(file) && make_empty(file))))
        return file;
    base_warn(VARIABLE ": cannot write '%s': %s; the program goes on without a trace", path,
              busy ? "another process is writing it" : strerror(errno));
    if (file >= 0)
        close(file);
    return -1;
}

static void read_command(char command[COMMAND_SIZE])
{
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, command, COMMAND_SIZE) : 0;
    if (file >= 0)
        close(file);
    length = BASE_MAX(length - 1, 0);
    for (ssize_t i = 0; i < length; i++)
        command[i] = (char)(command[i] ? command[i] : ' ');
    command[length] = '\0';
}

static void describe_run(const struct trace_recorder *recorder)
{
    const struct topo_domains *domains = topo_domains();
    char command[COMMAND_SIZE];
    struct trace_start start = {.head.kind = TRACE_START,
                                .wall_ns =
                                    (uint64_t)loaded.tv_sec * BASE_NS_PER_SECOND + (uint64_t)loaded.tv_nsec,
                                .fault_cost_ns = job_current ? job_current->fault_cost_ns : 0,
                                .node_count = job_current ? job_current->node_count : 1,
                                .domain_count = BASE_MIN(domains->count, TRACE_MAX_DOMAINS),
                                .page_size = (uint32_t)getpagesize(),
                                .process = (uint32_t)owner};
    read_command(command);
    team_trace_put_text(recorder, &start.head, sizeof start, command);
    for (uint32_t i = 0; i < start.domain_count; i++) {
        const struct topo_domain *item = &domains->items[i];
        struct trace_domain domain = {TRACE_HEAD(TRACE_DOMAIN, trace_domain), .domain = i, .node = item->node,
                                      .cpu_count = item->cpu_count, .numa_node = item->numa_node};
        recorder->put(&domain.head);
    }
    team_trace_modules(recorder);
}

static void begin_once(void)
{
    const struct trace_recorder *recorder = job_recorder();
    int saved = errno, file = take_file();
    /* Programs that this one starts must not replace its trace. */
    unsetenv(VARIABLE);
    if (file >= 0) {
        if (!job_current)
            describe_run(recorder);
        recorder->start(file);
        if (job_current && team_wrapper_is_possible())
            team_trace_modules(recorder);
    } else {
        job_trace_recorder = NULL;
    }
    team_trace_has_begun = true;
    errno = saved;
}

void team_trace_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin_once);
}

static void stop_in_child(void)
{
    job_trace_recorder = NULL;
    trace_local_abandon();
}

void team_trace_startup(void)
{
    policy_governor_observer = team_trace_placements;
    path = settings_claim_path(VARIABLE, settings_get()->trace_file);
    if (!path)
        return;
    owner = getpid();
    clock_gettime(CLOCK_REALTIME, &loaded);
    pthread_atfork(NULL, NULL, stop_in_child);
    job_trace_recorder = job_current && job_current->recorder ? job_current->recorder : trace_local_open();
    if (!job_current)
        return;
    describe_run(job_trace_recorder);
    /* A wrapper leaves the file to the program that it starts, so its records wait for its first region. */
    if (!team_wrapper_is_possible())
        team_trace_begin();
}

/* The cluster library ends a job's trace, at the last system call. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    struct stat status;
    if (!job_recorder() || getpid() != owner)
        return;
    /* A wrapper, such as a shell, exits after the program that it ran. */
    if (!team_trace_has_begun && stat(path, &status) == 0 &&
        (status.st_size > 0 || base_file_is_stream(path)))
        return;
    trace_local_note_exit();
    team_trace_begin();
    const struct trace_recorder *recorder = job_recorder();
    if (!recorder)
        return;
    team_trace_modules(recorder);
    team_trace_last_reasons(recorder);
    if (!job_current || !job_current->recorder)
        trace_local_finish();
}
