/* known NAME: runs one way of using memory or regions, good or bad, on two threads. The tests find the lines
 * that a report must name by the comments that begin with '@'. Rounds end in barriers, so that pages change
 * hands however the threads are scheduled. */
#include <fcntl.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE 4096
#define ROUNDS 60
/* With one fault each. */
#define PAGE_ROUNDS 600
#define REPEATS 1000
#define CALLS 300
#define TABLE_PAGES 8192
#define STRIDE (9 * PAGE + 1000)
#define LENGTH (32 * PAGE / (int)sizeof(double))
#define ON_PAGES _Alignas(PAGE)

static ON_PAGES volatile long counts[PAGE / sizeof(long)];
static ON_PAGES long total[PAGE / sizeof(long)];
static ON_PAGES double field[LENGTH], result[LENGTH];

/* Alone in their section, and so side by side. */
__attribute__((section(".neighbours"))) static _Alignas(64) volatile int hits = 1, misses = 1;

/* Hidden from the optimiser, which would otherwise expand memset in place. */
static volatile size_t half_of_field = sizeof field / 2;

static double compute(long steps)
{
    volatile double value = 1;
    for (long i = 0; i < steps; i++)
        value = value * 0.999 + 0.001;
    return value;
}

static void false_sharing(void)
{
#pragma omp parallel
    for (int round = 0, thread = omp_get_thread_num(); round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 20000; i++)
            counts[thread]++; /* @false */
#pragma omp barrier
    }
}

static void false_sharing_on_heap(void)
{
    volatile long *sums = aligned_alloc(PAGE, PAGE); /* @allocation */
#pragma omp parallel
    for (int round = 0, thread = omp_get_thread_num(); round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 20000; i++)
            sums[16 * thread] = i; /* @heap */
#pragma omp barrier
    }
    free((void *)sums);
}

static void true_sharing(void)
{
#pragma omp parallel
    for (int round = 0; round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 5000; i++)
            __atomic_fetch_add(&total[0], 1, __ATOMIC_RELAXED); /* @true */
#pragma omp barrier
    }
}

static void different_splits(void)
{
#pragma omp parallel
    for (int round = 0; round < ROUNDS / 2; round++) {
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            field[i] += round; /* @first-split */
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            field[(i + LENGTH / 2) % LENGTH] *= 0.5; /* @second-split */
    }
}

static void exchange(void)
{
#pragma omp parallel
    for (int round = 0; round < ROUNDS / 2; round++) {
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            field[i] = round + i; /* @producer */
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            result[i] = field[(i + LENGTH / 2) % LENGTH]; /* @consumer */
    }
}

/* Two splits as above, in a region that also has a dynamic loop. The threads take turns to run all of that
 * loop. */
static void mixed_schedules(void)
{
    static _Atomic int finished;
#pragma omp parallel
    for (int round = 0; round < ROUNDS / 2; round++) {
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            field[i] += round;
#pragma omp for schedule(static)
        for (int i = 0; i < LENGTH; i++)
            field[(i + LENGTH / 2) % LENGTH] *= 0.5;
        while (omp_get_thread_num() != round % 2 && finished <= round)
            continue;
#pragma omp for schedule(dynamic, LENGTH) nowait
        for (int i = 0; i < LENGTH; i++)
            result[i * 5633 % LENGTH] = round; /* out of order, so that read-ahead does not hide the faults */
        finished = round + 1;
#pragma omp barrier
    }
}

static void reduction(void)
{
#pragma omp parallel
    for (int round = 0; round < PAGE_ROUNDS; round++) {
#pragma omp for reduction(+ : total[:1]) /* @reduction */
        for (int i = 0; i < 100; i++)
            total[0] += i;
    }
}

static inline __attribute__((always_inline)) char *allocate(size_t size)
{
    char *block = aligned_alloc(PAGE, size);
    if (!block)
        abort();
    return memset(block, 1, size);
}

/* The threads read a table that serial code has filled, in one order or another. */
static void read_table(int at_random)
{
    volatile char *table = allocate((size_t)TABLE_PAGES * PAGE); /* @table */
#pragma omp parallel for
    for (unsigned i = 0; i < TABLE_PAGES * PAGE / STRIDE; i++)
        (void)table[at_random ? i * i * 2654435761U / 7 % (TABLE_PAGES * PAGE) : i * STRIDE];
    free((void *)table);
}

static void random_reads(void)
{
    read_table(1);
}

static void sweep(void)
{
    read_table(0);
}

static void in_libc(void)
{
#pragma omp parallel
    for (int round = 0, thread = omp_get_thread_num(); round < ROUNDS; round++) {
        memset(field + (thread + round) % 2 * LENGTH / 2, round, half_of_field); /* @memset */
#pragma omp barrier
    }
}

static void serial_access(void)
{
    for (int round = 0; round < ROUNDS / 2; round++) {
#pragma omp parallel for
        for (int i = 0; i < LENGTH; i++)
            field[i] += round;
        for (int i = 0; i < LENGTH; i++)
            field[i] *= 0.5; /* @serial */
    }
}

static void tiny_regions(void)
{
    for (int round = 0; round < REPEATS; round++) {
#pragma omp parallel /* @tiny */
        compute(10);
    }
}

static void single(void)
{
#pragma omp parallel
    for (int round = 0; round < REPEATS; round++) {
#pragma omp single
        total[0] += round; /* @single */
        compute(10);
    }
}

static void master(void)
{
#pragma omp parallel
    for (int round = 0; round < REPEATS; round++) {
#pragma omp master
        total[0] += round;
        compute(10);
    }
}

static void system_calls(void)
{
#pragma omp parallel /* @calls */
    for (int round = 0; round < CALLS; round++)
        (void)getppid();
}

static void printing(void)
{
    int nowhere = open("/dev/null", O_WRONLY);
#pragma omp parallel
    for (int round = 0; round < CALLS && omp_get_thread_num() == 1; round++) {
        field[0] = round; /* @printing */
        if (write(nowhere, field, sizeof *field) < 0)
            abort();
    }
}

/* The threads take turns, so that the lock has to change hands. */
static void lock(void)
{
#pragma omp parallel /* @lock */
    for (int turns = 0; turns < ROUNDS * 2;) {
#pragma omp critical
        if (total[0] % 2 == omp_get_thread_num()) {
            total[0]++;
            turns++;
        }
    }
}

static void neighbours(void)
{
#pragma omp parallel
    for (int round = 0; round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 20000; i++)
            *(omp_get_thread_num() ? &hits : &misses) = i;
#pragma omp barrier
    }
}

/* Much like the bad ones, but each thread keeps to its own pages and has work between meetings. */
static void clean(void)
{
    for (int call = 0; call < 3; call++) {
#pragma omp parallel
        for (int round = 0; round < 10; round++) {
#pragma omp for
            for (int i = 0; i < LENGTH; i++)
                field[i] += compute(20);
#pragma omp for
            for (int i = 0; i < LENGTH; i++)
                field[i] *= 0.5;
#pragma omp single
            total[0]++;
        }
    }
}

static void probed(void)
{
    static _Atomic int begun;
    int has_begun = 0;
#pragma omp parallel for schedule(runtime) firstprivate(has_begun) /* @probed */
    for (int i = 0; i < 400; i++) {
        /* So that no thread takes a late one's probe. */
        if (!has_begun++)
            begun++;
        while (begun < 2)
            usleep(20);
        compute(1000);
    }
}

static void uneven(void)
{
    static _Atomic int first_is_done;
#pragma omp parallel /* @uneven */
    if (omp_get_thread_num() == 0) {
        first_is_done = 1;
    } else {
        while (!first_is_done)
            continue;
        for (double end = omp_get_wtime() + 0.02; omp_get_wtime() < end;)
            compute(1000);
    }
}

static __attribute__((noinline)) void create_task(void)
{
#pragma omp task
    compute(10);
}

static void tasks(void)
{
#pragma omp parallel
    create_task();
}

static inline __attribute__((always_inline)) void count_in_header(int thread);

static void inlined(void)
{
#pragma omp parallel
    for (int round = 0, thread = omp_get_thread_num(); round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 20000; i++)
            count_in_header(thread); /* @inlined */
#pragma omp barrier
    }
}

static void crash(void)
{
    false_sharing();
    abort();
}

static void in_odd_file(void);

static void nothing(void)
{
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"false", false_sharing},
                {"heap", false_sharing_on_heap},
                {"true", true_sharing},
                {"splits", different_splits},
                {"exchange", exchange},
                {"mixed", mixed_schedules},
                {"reduction", reduction},
                {"random", random_reads},
                {"sweep", sweep},
                {"tasks", tasks},
                {"inlined", inlined},
                {"libc", in_libc},
                {"serial", serial_access},
                {"tiny", tiny_regions},
                {"single", single},
                {"master", master},
                {"calls", system_calls},
                {"printing", printing},
                {"lock", lock},
                {"neighbours", neighbours},
                {"clean", clean},
                {"probed", probed},
                {"uneven", uneven},
                {"crash", crash},
                {"odd", in_odd_file},
                {"nothing", nothing}};
    omp_set_num_threads(2);
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return printf("%g\n", field[1] + result[1]) < 0;
        }
    }
    (void)fputs("usage: known NAME\n", stderr);
    return 2;
}

/* Last, since a name holds for the rest of the file. */
#line 1 "header.h"
static inline void count_in_header(int thread)
{
    counts[thread]--;
}

#line 1 "</script><img src=x onerror=alert(1)> \"'&amp;\033[31m.c"
static void in_odd_file(void)
{
#pragma omp parallel
    for (int round = 0, thread = omp_get_thread_num(); round < PAGE_ROUNDS; round++) {
        for (int i = 0; i < 20000; i++)
            counts[thread] = round;
#pragma omp barrier
    }
}
