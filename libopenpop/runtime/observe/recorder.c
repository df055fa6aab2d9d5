#include "runtime/observe/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/caller.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/base/thread.h"
#include "common/trace/checksum.h"
#include "common/trace/collect.h"
#include "common/trace/timing.h"
#include "runtime/topo/topo.h"

/* Above the numbers that programs and shells choose for themselves, but within the kernel's first table: to
 * enlarge that takes milliseconds once there are threads. */
#define LOWEST_DESCRIPTOR 50

/* One thread's recording. When the thread ends, a new one takes it over. */
struct buffer {
    struct trace_timing timing;
    struct buffer *next_free;
    struct trace_log log;
};

static _Thread_local struct buffer *own_buffer;
static uint64_t zero_ns;
static pthread_key_t buffer_key;

static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER; /* of the variables below */
static struct buffer *free_buffers;
static unsigned users;
static bool started, has_writer, exiting, abandoned;

static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER; /* of the two below, and of collecting */
static int file = -1;
static struct stat file_identity;

uint64_t trace_host_now(void)
{
    return base_clock_ns() - zero_ns;
}

unsigned trace_host_domain(unsigned domain)
{
    return BASE_MIN(domain, TRACE_MAX_DOMAINS - 1);
}

static void *map(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        base_fatal("OPENPOP_TRACE: out of memory for %zu bytes of buffers", size);
    return memory;
}

static void give_up(const char *why)
{
    base_warn("OPENPOP_TRACE: cannot write the trace: %s; the program goes on without it", why);
    file = -1;
}

/* The program may have closed the descriptor, and opened a file of its own under that number. */
static bool is_still_ours(void)
{
    struct stat now;
    return fstat(file, &now) == 0 && now.st_dev == file_identity.st_dev && now.st_ino == file_identity.st_ino;
}

static void write_all(const void *bytes, size_t size)
{
    if (size > 0 && file >= 0 && !is_still_ours())
        give_up("the program has closed its descriptor");
    for (size_t done = 0; file >= 0 && done < size;) {
        ssize_t wrote = write(file, (const char *)bytes + done, size - done);
        if (wrote < 0 && errno != EINTR)
            give_up(strerror(errno));
        done += (size_t)BASE_MAX(wrote, 0);
    }
}

static void write_batch(struct trace_batch *batch)
{
    write_all(batch, trace_collect_finish(batch));
}

/* False once there is no file. */
static bool write_round(bool last)
{
    static struct trace_batch *batch;
    pthread_mutex_lock(&file_lock);
    if (!batch) {
        struct trace_header header = trace_make_header(TRACE_VERSION);
        write_all(&header, sizeof header);
        batch = map(sizeof *batch);
    }
    for (bool whole = false; !whole; write_batch(batch))
        whole = trace_collect(batch, last);
    if (last) {
        trace_collect_end(batch);
        write_batch(batch);
        file = -1;
    }
    bool open = file >= 0;
    pthread_mutex_unlock(&file_lock);
    return open;
}

/* A pipe without a reader, or a limit on the size of files, must not kill the program. */
static void write_round_in_program(bool last)
{
    sigset_t fatal, before, pending;
    int saved = errno;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    sigpending(&pending);
    if (!write_round(last) && !sigismember(&pending, SIGPIPE) && !sigismember(&pending, SIGXFSZ))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved;
}

/* The writer ends with the last thread that records. Otherwise a program whose threads have all called
 * pthread_exit would live on. */
static void *write_periodically(void *unused)
{
    topo_unbind();
    for (bool needed = true; needed;) {
        nanosleep(&(struct timespec){.tv_nsec = TRACE_TICK_NS}, NULL);
        trace_node.tick++;
        needed = write_round(false);
        pthread_mutex_lock(&buffers_lock);
        has_writer = needed = needed && users > 0;
        pthread_mutex_unlock(&buffers_lock);
    }
    return unused;
}

/* Call it with buffers_lock held. If no writer can be started, everything is written at the exit. */
static void provide_writer(void)
{
    if (!started || has_writer || exiting)
        return;
    BASE_CALLER_KEEP_FP;
    pthread_t writer;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    has_writer = base_thread_create(&writer, BASE_HELPER_STACK, write_periodically, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_writer)
        pthread_detach(writer);
}

static void leave_buffer(void *left)
{
    struct buffer *buffer = left;
    if (abandoned)
        return;
    trace_timing_suspend(&buffer->timing, &buffer->log, true);
    buffer->timing = (struct trace_timing){0};
    own_buffer = NULL;
    pthread_mutex_lock(&buffers_lock);
    buffer->next_free = free_buffers;
    free_buffers = buffer;
    users--;
    pthread_mutex_unlock(&buffers_lock);
}

__attribute__((noinline)) static struct buffer *take_buffer(void)
{
    pthread_mutex_lock(&buffers_lock);
    struct buffer *buffer = free_buffers;
    if (buffer) {
        free_buffers = buffer->next_free;
    } else {
        buffer = map(sizeof *buffer);
        trace_log_register(&buffer->log);
    }
    users++;
    provide_writer();
    pthread_mutex_unlock(&buffers_lock);
    pthread_setspecific(buffer_key, buffer);
    return own_buffer = buffer;
}

static struct buffer *my_buffer(void)
{
    return BASE_LIKELY(own_buffer) ? own_buffer : take_buffer();
}

static void start(int opened)
{
    file = fcntl(opened, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (file >= 0)
        close(opened);
    else
        file = opened;
    fstat(file, &file_identity);
    write_round_in_program(false);
    pthread_mutex_lock(&buffers_lock);
    started = true;
    provide_writer();
    pthread_mutex_unlock(&buffers_lock);
}

static void put(struct trace_head *record)
{
    trace_log_put(&my_buffer()->log, record, record->kind == TRACE_START ? 0 : trace_host_now());
}

static unsigned step(enum trace_step step, const struct trace_event *event)
{
    struct buffer *buffer = my_buffer();
    return trace_timing_steps[step](&buffer->timing, &buffer->log, event);
}

const struct trace_recorder *observe_recorder_open(void)
{
    static const struct trace_recorder recorder = {
        .start = start, .put = put, .step = step, .change_of = trace_change_of};
    zero_ns = base_clock_ns();
    trace_measure_clock();
    pthread_key_create(&buffer_key, leave_buffer);
    return &recorder;
}

void observe_recorder_note_exit(void)
{
    pthread_mutex_lock(&buffers_lock);
    exiting = true;
    pthread_mutex_unlock(&buffers_lock);
}

void observe_recorder_finish(void)
{
    write_round_in_program(true);
}

void observe_recorder_abandon(void)
{
    abandoned = true;
    if (file >= 0 && is_still_ours())
        close(file);
}

void observe_put_text(const struct trace_recorder *recorder, const struct trace_head *record, size_t size,
                      const char *text)
{
    size_t length = strnlen(text, TRACE_MAX_RECORD - size - 1);
    size_t words = (size + length) / sizeof(uint64_t) + 1;
    uint64_t whole[words];
    whole[words - 1] = 0;
    memcpy(whole, record, size);
    memcpy((char *)whole + size, text, length);
    memcpy((char *)whole + offsetof(struct trace_head, size), &(uint16_t){(uint16_t)sizeof whole},
           sizeof(uint16_t));
    recorder->put((struct trace_head *)whole);
}
