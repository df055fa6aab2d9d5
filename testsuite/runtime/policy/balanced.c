/* For balancer.sh. Prints one number for each thread of the default team:
 *     domains    its domain
 *     cpus       its CPU, or -1 if it may run on several of one machine; a job hides its binding
 *     relay      the laps that it ran, in a race where each spins until it has the baton
 *     trial      the CPU on which all were gathered for a while, in a region full of barriers
 *     weights    the iterations that it gets of a static loop of clang's
 * With `sizes` it runs short regions until they have had 3, 2 and 1 threads. */
#include <omp.h>
#include <openpop.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "support/check.h"

#define MAX_THREADS 4096
#define COUNT 1200
#define LAPS 300
#define STATIC 34

void __kmpc_for_static_init_4(void *, int32_t, int32_t, int32_t *, int32_t *, int32_t *, int32_t *, int32_t,
                              int32_t);

static int own_cpu(void)
{
    cpu_set_t cpus;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return CPU_COUNT(&cpus) == 1 || openpop_get_num_nodes() > 1 ? sched_getcpu() : -1;
}

static int relay(void)
{
    static atomic_int baton;
    int size = omp_get_num_threads();
    int laps = 0;
    for (int turn = omp_get_thread_num(); turn < LAPS * size; turn += size, laps++) {
        while (baton != turn)
            continue;
        baton++;
    }
    return laps;
}

static int static_block(int count, int *first)
{
    int32_t has_last = 0;
    int32_t last = count - 1;
    int32_t stride = 1;
    *first = 0;
    __kmpc_for_static_init_4(NULL, 0, STATIC, &has_last, first, &last, &stride, 1, 1);
    CHECK_EQUAL(!!has_last, *first <= last && last == count - 1);
    return last - *first + 1;
}

/* The split must outlast a move to another domain. */
static int weight(void)
{
    static atomic_int runs[COUNT];
    int first;
    int again;
    CHECK_EQUAL(static_block(omp_get_num_threads(), &first), 1);
    int size = static_block(COUNT, &first);
    for (int i = first; i < first + size; i++)
        runs[i]++;
    if (openpop_get_num_nodes() == 1)
        CHECK_EQUAL(openpop_move_to_domain(0), 0);
#pragma omp barrier
    CHECK_EQUAL(static_block(COUNT, &again), size);
    CHECK_EQUAL(again, first);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(runs[i], 1);
    return size;
}

static int trial(void)
{
    static atomic_int cpus[MAX_THREADS];
    int size = omp_get_num_threads(), gathered = 0;
    for (int changes = 0; changes < 2;) {
        cpus[omp_get_thread_num()] = own_cpu();
#pragma omp barrier
        int together = cpus[0] == cpus[size - 1];
        gathered = together ? cpus[0] : gathered;
        changes += together == (changes == 0);
#pragma omp barrier
    }
    return gathered;
}

/* Under OMP_DYNAMIC. */
static void await_sizes(void)
{
    for (int wanted = 3; wanted > 0;) {
        int size = 0;
#pragma omp parallel reduction(+ : size)
        size++;
        wanted -= size == wanted;
    }
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    if (strcmp(argv[1], "sizes") == 0) {
        await_sizes();
        return 0;
    }
    int (*ask)(void) = strcmp(argv[1], "domains") == 0 ? openpop_get_domain_num
                       : strcmp(argv[1], "cpus") == 0  ? own_cpu
                       : strcmp(argv[1], "relay") == 0 ? relay
                       : strcmp(argv[1], "trial") == 0 ? trial
                                                       : weight;
    static int found[MAX_THREADS];
    int promised = omp_get_max_threads();
    CHECK(promised <= MAX_THREADS);
#pragma omp parallel
    {
        CHECK_EQUAL(omp_get_num_threads(), promised);
        found[omp_get_thread_num()] = ask();
    }
    /* No signal of the runtime's may cut it short. */
    CHECK_EQUAL(nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL), 0);
    for (int thread = 0; thread < promised; thread++)
        printf("%s%d", thread ? " " : "", found[thread]);
    puts("");
    return 0;
}
