/* Regions with shared variables and reductions, run often enough for the nodes to take turns at their pages.
 */
#include "common/job/job.h"
#include "support/await.h"
#include "support/nodes.h"

#include <pthread.h>
#include <sys/mman.h>

#pragma weak openpop_cluster_job

enum {
    ROUNDS = 20,
    TRIES = 100,
    CALM_ROUNDS = 12
};

static int threads;

static void sum_in_frame(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        double sum = 1;
#pragma omp parallel reduction(+ : sum)
        sum += round;
        CHECK(sum == 1 + round * threads);
    }
}

__attribute__((noinline)) static void read_through(const volatile int *pointer, int value)
{
#pragma omp parallel
    CHECK_EQUAL(*pointer, value);
}

/* As Fortran passes arguments, and as clang passes every variable. */
static void variable_in_outer_frame(void)
{
    volatile int round = 0;
    volatile char *gap = __builtin_alloca(8192 + (size_t)round);
    for (*gap = 0; round < ROUNDS; round++)
        read_through(&round, round);
}

/* GCC takes the runtime's lock for several variables. */
static void two_in_frame(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        long sum = 0, most = 0;
#pragma omp parallel reduction(+ : sum) reduction(max : most)
        {
            sum += round;
            most = round + omp_get_thread_num();
        }
        CHECK(sum == (long)round * threads && most == round + threads - 1);
    }
}

/* As in a conjugate gradient solver. Each round has three barriers. */
static void static_sum_in_long_region(void)
{
    static _Alignas(4096) double sum[512];
#pragma omp parallel firstprivate(threads)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp master
        sum[0] = 1;
#pragma omp barrier
#pragma omp for reduction(+ : sum[0])
        for (int i = 0; i < threads; i++)
            sum[0] += round;
        CHECK(sum[0] == 1 + round * threads);
#pragma omp barrier
    }
}

struct sent {
    double mean, most;
};

/* The writes for one round. */
static struct sent count_writes(void (*run)(void))
{
    const struct job *job = openpop_cluster_job();
    uint64_t before[64];
    struct job_counters counters;
    struct sent sent = {0};
    for (unsigned node = 0; node < job->node_count; node++) {
        job->metrics.counters(node, &counters);
        before[node] = counters.writes;
    }
    run();
    for (unsigned node = 0; node < job->node_count; node++) {
        job->metrics.counters(node, &counters);
        double writes = (double)(counters.writes - before[node]) / ROUNDS;
        sent.mean += writes / job->node_count;
        sent.most = writes > sent.most ? writes : sent.most;
    }
    return sent;
}

/* A busy machine may make the nodes give up their turns for a while. The counting itself sends a little. */
static void expect_writes(const char *name, void (*run)(void), int each_way)
{
    double nodes = openpop_get_num_nodes(), mean = 2 * each_way * (nodes - 1) / nodes;
    struct sent sent = {0};
    for (int tries = 0; tries < TRIES; tries++) {
        sent = count_writes(run);
        if (sent.mean <= mean + 0.25 && sent.most <= (1 + JOB_FAN_OUT) * each_way + 1)
            return;
    }
    (void)fprintf(stderr, "%s: %.2f writes a node, and %.2f at most\n", name, sent.mean, sent.most);
    exit(EXIT_FAILURE);
}

static void counted(void)
{
    expect_writes("one variable", sum_in_frame, 2);
    expect_writes("no reduction", variable_in_outer_frame, 1);
    expect_writes("two variables", two_in_frame, 2);
    expect_writes("a static variable", static_sum_in_long_region, 4);
}

enum surprise {
    NOTHING,
    WAIT_FOR_AN_UPDATE,
    WAIT_AFTER_UPDATE,
    ONLY_ONE_UPDATES,
    READ_AFTER_UPDATE,
    UNMAP,
    WAIT_FOR_A_TASK,
    MOVE,
    OUTSIDER,
    SURPRISES
};

struct shared {
    atomic_int updates, tasks, outsider, is_over;
};

static void *count_from_outside(void *argument)
{
    struct shared *shared = argument;
    intptr_t count = 0;
    for (; !shared->is_over; count++, usleep(50))
        shared->outsider++;
    return (void *)count;
}

static void act(enum surprise surprise, struct shared *shared, int special)
{
    bool is_special = omp_get_thread_num() == special;
    if (surprise == WAIT_FOR_AN_UPDATE && is_special)
        await_count(&shared->updates, threads - 1);
    if (surprise == UNMAP && is_special) {
        volatile char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = 1;
        CHECK(munmap((void *)page, 4096) == 0);
    }
    if (surprise == WAIT_FOR_A_TASK && is_special) {
#pragma omp task
        shared->tasks++;
        await_count(&shared->tasks, 1);
    }
    if (surprise == MOVE && is_special && special != 0)
        openpop_move_to_domain(nodes_first_domain((openpop_get_node_num() + 1) % openpop_get_num_nodes()));
    if (surprise != ONLY_ONE_UPDATES || is_special)
        shared->updates++;
    if (surprise == WAIT_AFTER_UPDATE && is_special)
        await_count(&shared->updates, threads);
    if (surprise == READ_AFTER_UPDATE)
        CHECK(shared->updates > 0);
}

/* The runtime tells regions apart by their depth on the stack, so each depth starts without a history. */
static void surprise_at_depth(enum surprise surprise, int special, int depth)
{
    volatile char *gap = __builtin_alloca(1 + (size_t)depth * 4096);
    *gap = 0;
    struct shared *shared = __builtin_alloca(sizeof *shared);
    *shared = (struct shared){0};
    for (int round = 0; round < CALM_ROUNDS + 2; round++) {
        enum surprise now = round == CALM_ROUNDS ? surprise : NOTHING;
        pthread_t outsider;
        void *count = NULL;
        shared->updates = 0;
        if (now == OUTSIDER) {
            CHECK(pthread_create(&outsider, NULL, count_from_outside, shared) == 0);
            await_count(&shared->outsider, 1);
        }
#pragma omp parallel
        act(now, shared, special);
        CHECK_EQUAL(shared->updates, now == ONLY_ONE_UPDATES ? 1 : threads);
        if (now == OUTSIDER) {
            shared->is_over = 1;
            CHECK(pthread_join(outsider, &count) == 0 && shared->outsider == (intptr_t)count);
        }
    }
}

/* The other nodes need not wait for a thread that sleeps after its update. */
static void sleep_in_turn(void)
{
    for (int round = 0, overtaken = 0; overtaken < CALM_ROUNDS; round++) {
        CHECK(round < 3 * TRIES);
        atomic_int updates = 0;
        int seen = 0;
#pragma omp parallel
        {
            updates++;
            if (omp_get_thread_num() == 0) {
                usleep(2000);
                seen = updates;
            }
        }
        overtaken += seen == threads;
    }
}

/* A region that has always ended with an update suddenly does something else. */
static void surprises(void)
{
    int depth = 0;
    for (enum surprise surprise = NOTHING + 1; surprise < SURPRISES; surprise++) {
        surprise_at_depth(surprise, 0, depth++);
        surprise_at_depth(surprise, threads - 1, depth++);
    }
}

int main(int count, char **arguments)
{
    threads = omp_get_max_threads();
    CHECK(count == 2 && openpop_cluster_job && openpop_cluster_job()->node_count <= 64);
#pragma omp parallel
    nodes_note();
    return nodes_main(
        arguments[1],
        (struct nodes_case[]){{"counted", counted}, {"surprises", surprises}, {"sleep", sleep_in_turn}, {0}});
}
