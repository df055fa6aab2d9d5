#include "tools/calibrate/measure.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/job/job.h"
#include "runtime/sync/wait.h"
#include "runtime/topo/topo.h"
#include "tools/command/command.h"

#define LANES 8
#define OPERATIONS_A_STEP (2 * LANES)
#define OPERATIONS_A_CLOCK_READ 65536
#define STRIDE 3 /* pages */
#define FAULT_SAMPLES 512
#define STREAM_BYTES (32 << 20)
/* Long enough for a core to fall idle. */
#define PAUSE_NS 300000

/* One measuring thread. It copies what it needs before the clock starts, since the workers share a page. */
struct worker {
    pthread_t thread;
    unsigned domain;
    void (*run)(struct worker *worker);
    pthread_barrier_t *start;
    void *task;
    double rate; /* operations a second */
    uint64_t work_ns;
    uint64_t faults;
};

static void move_to_domain(unsigned domain)
{
    if (job_current)
        job_current->migration.move(topo_domains()->items[domain].node);
    topo_bind_to_domain(domain);
}

static void *enter(void *argument)
{
    struct worker *worker = argument;
    move_to_domain(worker->domain);
    worker->run(worker);
    return NULL;
}

static void run_workers(struct worker *workers, unsigned count)
{
    pthread_barrier_t start;
    int error = pthread_barrier_init(&start, NULL, count);
    for (unsigned i = 0; !error && i < count; i++) {
        workers[i].start = &start;
        error = pthread_create(&workers[i].thread, NULL, enter, &workers[i]);
    }
    if (error)
        COMMAND_FAIL("cannot start %u threads: %s", count, strerror(error));
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

/* Runs a copy of `model` on each CPU of the domains from `first` up to `end`, and sums their results. */
static struct worker run_on_domains(struct worker model, unsigned first, unsigned end)
{
    struct worker *workers = NULL;
    unsigned count = 0;
    for (model.domain = first; model.domain < end; model.domain++)
        for (unsigned cpu = 0; cpu < topo_domains()->items[model.domain].cpu_count; cpu++) {
            workers = base_resize(workers, count + 1, sizeof *workers);
            workers[count++] = model;
        }
    run_workers(workers, count);
    for (unsigned i = 0; i < count; i++) {
        model.rate += workers[i].rate;
        model.work_ns += workers[i].work_ns;
        model.faults += workers[i].faults;
    }
    free(workers);
    return model;
}

__attribute__((noinline)) static void compute(volatile double *value, uint64_t operations)
{
    double first = *value;
    double lanes[LANES];
    for (unsigned lane = 0; lane < LANES; lane++)
        lanes[lane] = first + lane;
    for (uint64_t step = 0; step < operations / OPERATIONS_A_STEP; step++)
        for (unsigned lane = 0; lane < LANES; lane++)
            lanes[lane] = lanes[lane] * 0.5 + 1;
    double sum = 0;
    for (unsigned lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    *value = sum / LANES;
}

static double per_second(uint64_t amount, uint64_t ns)
{
    return (double)amount * BASE_NS_PER_SECOND / (double)BASE_MAX(ns, 1);
}

static void compute_for_a_while(struct worker *worker)
{
    uint64_t ns = *(const uint64_t *)worker->task;
    volatile double value = 1;
    pthread_barrier_wait(worker->start);
    uint64_t began = base_clock_ns();
    uint64_t operations = 0;
    uint64_t took = 0;
    for (; took < ns; took = base_clock_ns() - began) {
        compute(&value, OPERATIONS_A_CLOCK_READ);
        operations += OPERATIONS_A_CLOCK_READ;
    }
    worker->rate = per_second(operations, took);
}

double calibrate_measure_speed(unsigned domain, uint64_t ns)
{
    struct worker sum =
        run_on_domains((struct worker){.run = compute_for_a_while, .task = &ns}, domain, domain + 1);
    return sum.rate / topo_domains()->items[domain].cpu_count;
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct wakeups {
    _Atomic uint32_t signals;
    _Atomic unsigned answered;
    uint64_t signalled_at;
    uint64_t *ns;
    uint64_t deadline;
    _Atomic unsigned count; /* lowered before the last signal if time is up */
};

static void sleep_and_answer(struct worker *worker)
{
    struct wakeups *wakeups = worker->task;
    for (unsigned i = 0; i < wakeups->count; i++) {
        while (wakeups->signals == i)
            sync_sleep(&wakeups->signals, i);
        wakeups->ns[i] = base_clock_ns() - wakeups->signalled_at;
        wakeups->answered++;
    }
}

static void pause_and_signal(struct worker *worker)
{
    struct wakeups *wakeups = worker->task;
    for (unsigned i = 0; i < wakeups->count; i++) {
        do
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        while (wakeups->answered < i);
        wakeups->signalled_at = base_clock_ns();
        if (wakeups->signalled_at > wakeups->deadline)
            wakeups->count = i + 1;
        wakeups->signals++;
        sync_wake(&wakeups->signals, 1);
    }
}

unsigned calibrate_measure_wakeups(uint64_t *ns, unsigned most, uint64_t limit_ns)
{
    struct wakeups wakeups = {.ns = ns, .deadline = base_clock_ns() + limit_ns, .count = most};
    struct worker pair[] = {{.run = sleep_and_answer, .task = &wakeups},
                            {.run = pause_and_signal, .task = &wakeups}};
    run_workers(pair, BASE_COUNT(pair));
    qsort(ns, wakeups.count, sizeof *ns, by_value);
    return wakeups.count;
}

/* Fresh memory, in which the node of `domain` has written every `step` bytes. Leaves the thread there. */
static char *written_by(unsigned domain, size_t size, size_t step)
{
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        COMMAND_FAIL("cannot map %zu bytes: %s", size, strerror(errno));
    move_to_domain(domain);
    for (size_t at = 0; at < size; at += step)
        *(volatile double *)(bytes + at) = 1;
    return bytes;
}

/* Read-ahead follows sweeps, even strides and scattered reads. Writes to these places take a fault each. */
static volatile double *place_in(char *bytes, size_t index, size_t step)
{
    return (double *)(bytes + index * step) + index % 2;
}

static uint64_t time_single_pages(unsigned domain, uint64_t limit_ns)
{
    size_t step = STRIDE * job_current->page_size;
    char *bytes = written_by(0, FAULT_SAMPLES * step, step);
    move_to_domain(domain);
    uint64_t ns[FAULT_SAMPLES] = {0};
    size_t count = 0;
    for (uint64_t spent = 0; count < FAULT_SAMPLES && spent < limit_ns; spent += ns[count++]) {
        uint64_t began = base_clock_ns();
        *place_in(bytes, count, step) = 1;
        ns[count] = base_clock_ns() - began;
    }
    munmap(bytes, FAULT_SAMPLES * step);
    qsort(ns, count, sizeof *ns, by_value);
    return ns[count / 2];
}

static uint64_t time_a_stream(unsigned domain, uint64_t limit_ns)
{
    size_t step = job_current->page_size;
    char *bytes = written_by(0, STREAM_BYTES, step);
    move_to_domain(domain);
    uint64_t began = base_clock_ns();
    uint64_t took = 0;
    size_t at = 0;
    for (; at < STREAM_BYTES && took < limit_ns; at += step, took = base_clock_ns() - began)
        (void)*(volatile char *)(bytes + at);
    munmap(bytes, STREAM_BYTES);
    return (uint64_t)per_second(at, took);
}

struct link_task {
    uint64_t ns;
    struct calibrate_measure_link found;
};

static void time_link(struct worker *worker)
{
    struct link_task *task = worker->task;
    task->found.fault_cost_ns = time_single_pages(worker->domain, task->ns / 2);
    task->found.bytes_per_second = time_a_stream(worker->domain, task->ns / 2);
}

struct calibrate_measure_link calibrate_measure_link(unsigned domain, uint64_t ns)
{
    struct link_task task = {.ns = ns};
    run_workers(&(struct worker){.domain = domain, .run = time_link, .task = &task}, 1);
    return task.found;
}

struct point_task {
    uint64_t operations; /* on each page */
    unsigned pages;
};

static unsigned domain_of_next_node(unsigned domain)
{
    const struct topo_domains *all = topo_domains();
    unsigned next = domain;
    while (all->items[next].node == all->items[domain].node)
        next = (next + 1) % all->count;
    return next;
}

static void work_on_remote_pages(struct worker *worker)
{
    struct point_task task = *(const struct point_task *)worker->task;
    size_t step = STRIDE * job_current->page_size;
    char *bytes = written_by(domain_of_next_node(worker->domain), task.pages * step, step);
    move_to_domain(worker->domain);
    pthread_barrier_wait(worker->start);

    uint64_t faults[2];
    uint64_t fault_ns[2];
    job_current->metrics.thread_faults(&faults[0], &fault_ns[0]);
    uint64_t began = base_clock_ns();
    for (size_t page = 0; page < task.pages; page++) {
        /* A read first would take a second fault, for the right to write. */
        volatile double *value = place_in(bytes, page, step);
        *value = 1;
        compute(value, task.operations);
    }
    uint64_t took = base_clock_ns() - began;
    job_current->metrics.thread_faults(&faults[1], &fault_ns[1]);

    pthread_barrier_wait(worker->start);
    munmap(bytes, task.pages * step);
    worker->rate = per_second(task.pages * task.operations, took);
    worker->work_ns = took - BASE_MIN(fault_ns[1] - fault_ns[0], took);
    worker->faults = faults[1] - faults[0];
}

struct calibrate_measure_point calibrate_measure_point(unsigned operations_per_byte, unsigned pages)
{
    struct point_task task = {(uint64_t)operations_per_byte * job_current->page_size, pages};
    struct worker sum =
        run_on_domains((struct worker){.run = work_on_remote_pages, .task = &task}, 0, topo_domains()->count);
    return (struct calibrate_measure_point){sum.rate, (double)sum.work_ns / (double)BASE_MAX(sum.faults, 1),
                                            sum.faults};
}
