/* A preloaded library that migrates a job's threads to random nodes at arbitrary instructions. Each thread
 * has a timer, whose handler assigns it to another node. SHUFFLE_SEED seeds the nodes and the delays, and the
 * number of such migrations is written to the file SHUFFLE_COUNT. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/job/job.h"
#include "support/check.h"

#pragma weak openpop_cluster_job

#define SHUFFLE_SIGNAL SIGPWR
#define LEAST_SPAN_NS 100000
/* The delays are a multiple of what the handler takes, so a thread makes progress on any machine. */
#define SPAN_FACTOR 8

static const struct job *job;
static uint64_t seed;
static _Atomic unsigned threads, migrations;
static volatile char *node_local[JOB_MAX_NODES];

static _Thread_local struct {
    uint64_t random;
    unsigned node;
    timer_t timer;
} own __attribute__((tls_model("initial-exec")));

static uint64_t random_below(uint64_t limit)
{
    own.random = own.random * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (own.random >> 24) % limit;
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* It goes by way of a third node's node-local memory, which is the other way to migrate without a call. */
static void migrate(void)
{
    CHECK(job->node_count > 1);
    own.node = (own.node + 1 + (unsigned)random_below(job->node_count - 1)) % job->node_count;
    (void)*node_local[(own.node + 1) % job->node_count];
    job->migration.move(own.node);
}

static void set_timer(uint64_t span_ns)
{
    uint64_t ns = 1 + random_below(LEAST_SPAN_NS + span_ns);
    struct itimerspec once = {.it_value = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)}};
    CHECK_EQUAL(timer_settime(own.timer, 0, &once, NULL), 0);
}

static void on_timer(int signal)
{
    (void)signal;
    int error = errno;
    uint64_t began = now_ns();
    migrate();
    migrations += job->migration.node() == own.node;
    set_timer(SPAN_FACTOR * (now_ns() - began));
    errno = error;
}

static void begin_thread(void)
{
    own.random = seed << 32 | threads++;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SHUFFLE_SIGNAL};
    event._sigev_un._tid = gettid();
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &own.timer), 0);
    migrate();
    set_timer(0);
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *run_thread(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    begin_thread();
    return start.function(start.argument);
}

__attribute__((visibility("default"))) int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                                          void *(*function)(void *), void *argument)
{
    __typeof__(pthread_create) *create;
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    if (!job)
        return create(thread, attributes, function, argument);
    struct start *start = malloc(sizeof *start);
    CHECK(start);
    *start = (struct start){function, argument};
    return create(thread, attributes, run_thread, start);
}

/* This runs before the runtime's constructor, and so before getenv works. */
__attribute__((constructor)) static void begin(int count, char **arguments, char **environment)
{
    (void)count;
    (void)arguments;
    job = openpop_cluster_job ? openpop_cluster_job() : NULL;
    if (!job)
        return;
    for (const char name[] = "SHUFFLE_SEED="; *environment; environment++)
        if (strncmp(*environment, name, sizeof name - 1) == 0)
            seed = strtoull(*environment + sizeof name - 1, NULL, 10);
    for (unsigned node = 0; node < job->node_count; node++)
        node_local[node] = job->memory.allocate_local(node, 1);
    struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_RESTART};
    CHECK_EQUAL(sigaction(SHUFFLE_SIGNAL, &action, NULL), 0);
    begin_thread();
}

__attribute__((destructor)) static void end(void)
{
    const char *path = getenv("SHUFFLE_COUNT");
    FILE *file = job && path ? fopen(path, "w") : NULL;
    if (file)
        CHECK(fprintf(file, "%u\n", migrations) > 0 && fclose(file) == 0);
}
