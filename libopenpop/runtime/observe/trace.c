#include "runtime/observe/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/caller.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/observe/recorder.h"
#include "runtime/observe/trace_decisions.h"
#include "runtime/observe/trace_heap.h"
#include "runtime/observe/trace_modules.h"
#include "runtime/settings/settings.h"
#include "runtime/team/layout.h"
#include "runtime/team/region.h"
#include "runtime/team/wrapper.h"
#include "runtime/topo/topo.h"

#define VARIABLE "OPENPOP_TRACE"
#define COMMAND_SIZE 2048

_Static_assert(JOB_MAX_NODES <= TRACE_MAX_NODES && JOB_MAX_DOMAINS <= TRACE_MAX_DOMAINS &&
                   TEAM_MAX_THREADS <= TRACE_MAX_THREADS,
               "the format has room for any job");

/* Every node reads this at every event, so it has a page of its own. */
static struct {
    _Alignas(4096) const struct trace_recorder *_Atomic recorder; /* NULL once the trace is given up */
    _Atomic bool has_begun;
} trace;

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
    observe_put_text(recorder, &start.head, sizeof start, command);
    for (uint32_t i = 0; i < start.domain_count; i++) {
        const struct topo_domain *item = &domains->items[i];
        struct trace_domain domain = {TRACE_HEAD(TRACE_DOMAIN, trace_domain), .domain = i, .node = item->node,
                                      .cpu_count = item->cpu_count, .numa_node = item->numa_node};
        recorder->put(&domain.head);
    }
    observe_trace_modules(recorder);
}

static void begin_once(void)
{
    const struct trace_recorder *recorder = trace.recorder;
    int saved = errno, file = take_file();
    /* Programs that this one starts must not replace its trace. */
    unsetenv(VARIABLE);
    if (file >= 0) {
        if (!job_current)
            describe_run(recorder);
        recorder->start(file);
        if (job_current && team_wrapper_is_possible())
            observe_trace_modules(recorder);
    } else {
        trace.recorder = NULL;
    }
    trace.has_begun = true;
    errno = saved;
}

/* On one machine the file is taken at the first region, so that a shell or another wrapper leaves it to the
 * program. */
static void begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin_once);
}

static uint64_t nodes_of(const struct team *team)
{
    const struct team_layout *layout = team->layout;
    uint64_t nodes = layout ? 0 : trace_node_bit(job_current->migration.node());
    for (unsigned site = 0; layout && site < layout->site_count; site++)
        nodes |= trace_node_bit(layout->sites[site].node);
    return nodes;
}

/* `step` is a constant, so each copy computes only what its step reads. */
__attribute__((always_inline)) static inline void
record_step(const struct trace_recorder *recorder, const struct events_event *event, enum trace_step step)
{
    const struct team_thread *self = event->self;
    bool begins = step == TRACE_FORK || step == TRACE_ENTER, leads = step == TRACE_FORK || step == TRACE_JOIN;
    if (step == TRACE_FORK && !trace.has_begun)
        begin();
    /* At a fork, the primary thread has yet to count the region's first phase. */
    struct trace_event state = {.code = (uintptr_t)event->code,
                                .nodes = leads && job_current ? nodes_of(self->team) : 1,
                                .member = trace_member(begins ? team_ancestor(self, 1)->number : 0,
                                                       (uint16_t)team_domain(self),
                                                       begins ? (uint16_t)team_level(self) : 0),
                                .team_size = self->size,
                                .phase = (uint32_t)self->phase + (step == TRACE_FORK)};
    unsigned wants = recorder->step(step, &state);
    if (leads && (wants & TRACE_WANTS_MODULES))
        observe_trace_modules(recorder);
    if (leads && (wants & TRACE_WANTS_REASON))
        observe_trace_region_reason(recorder, self);
}

static void on_event(const struct events_event *event)
{
    const struct trace_recorder *recorder = trace.recorder;
    const union events_detail *detail = event->detail;
    if (!recorder)
        return;
    switch (event->kind) {
    case EVENTS_REGION_BEGIN:
        record_step(recorder, event, TRACE_FORK);
        break;
    case EVENTS_SHARE_BEGIN:
        record_step(recorder, event, TRACE_ENTER);
        break;
    case EVENTS_SHARE_END:
        record_step(recorder, event, TRACE_LEAVE);
        break;
    case EVENTS_REGION_END:
        record_step(recorder, event, TRACE_JOIN);
        break;
    case EVENTS_BARRIER_BEGIN:
        record_step(recorder, event, TRACE_ARRIVE);
        break;
    case EVENTS_BARRIER_END:
        record_step(recorder, event, TRACE_PASS);
        break;
    case EVENTS_SINGLE:
        record_step(recorder, event, TRACE_SINGLE);
        break;
    case EVENTS_TASKS_BEGIN:
    case EVENTS_TASKS_END:
        recorder->step(event->kind == EVENTS_TASKS_BEGIN ? TRACE_TASKS_BEGIN : TRACE_TASKS_END,
                       &(struct trace_event){0});
        break;
    case EVENTS_LOOP_DECIDED:
        observe_trace_loop(recorder, event);
        break;
    case EVENTS_PLACEMENT:
        observe_trace_placements(recorder);
        break;
    case EVENTS_ALLOCATE:
        if (recorder->wants_block((uintptr_t)detail->block.start, detail->block.size))
            observe_trace_block(recorder, detail->block.start, detail->block.size, event->code);
        break;
    case EVENTS_FREE:
        recorder->release_block((uintptr_t)detail->block.start);
        break;
    default:
        break;
    }
}

static void stop_in_child(void)
{
    trace.recorder = NULL;
    observe_recorder_abandon();
}

void observe_trace_startup(void)
{
    path = settings_claim_path(VARIABLE, settings_get()->trace_file);
    if (!path)
        return;
    owner = getpid();
    clock_gettime(CLOCK_REALTIME, &loaded);
    pthread_atfork(NULL, NULL, stop_in_child);
    trace.recorder = job_current && job_current->recorder ? job_current->recorder : observe_recorder_open();
    bool wants_heap = trace.recorder->wants_block;
    if (wants_heap)
        observe_trace_heap_startup();
    events_subscribe(~(EVENTS_LOOP_END | (wants_heap ? 0U : EVENTS_ALLOCATE | EVENTS_FREE)), on_event);
    if (!job_current)
        return;
    describe_run(trace.recorder);
    /* A wrapper leaves the file to the program that it starts, so its records wait for its first region. */
    if (!team_wrapper_is_possible())
        begin();
}

/* The node library ends a job's trace, at the last system call. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    struct stat status;
    if (!trace.recorder || getpid() != owner)
        return;
    BASE_CALLER_KEEP_FP;
    /* A wrapper, such as a shell, exits after the program that it ran. */
    if (!trace.has_begun && stat(path, &status) == 0 && (status.st_size > 0 || base_file_is_stream(path)))
        return;
    observe_recorder_note_exit();
    begin();
    const struct trace_recorder *recorder = trace.recorder;
    if (!recorder)
        return;
    observe_trace_modules(recorder);
    observe_trace_last_reasons(recorder);
    if (!job_current || !job_current->recorder)
        observe_recorder_finish();
}
