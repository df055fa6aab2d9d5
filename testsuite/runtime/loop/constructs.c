/* Sections, single, scans, combined loops, and the entry points of older compilers. */
#include <omp.h>
#include <stdbool.h>

#include "support/check.h"

enum {
    ROUNDS = 40,
    COUNT = 200
};

static int runs[COUNT];
static volatile unsigned long long count = COUNT;

static void run(long i)
{
#pragma omp atomic
    runs[i]++;
}

static void check_runs(int first, int times)
{
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQUAL(runs[i], i < first ? times : 0);
        runs[i] = 0;
    }
}

static void orphaned_sections(void)
{
#pragma omp sections nowait
    {
        run(0);
#pragma omp section
        run(1);
#pragma omp section
        run(2);
    }
}

static void sections_run_once(void)
{
#pragma omp parallel
    for (int round = 0; round < ROUNDS; round++)
        orphaned_sections();
    orphaned_sections();
    check_runs(3, ROUNDS + 1);

#pragma omp parallel sections
    {
        run(0);
#pragma omp section
        run(1);
    }
    check_runs(2, 1);
}

static void singles_run_once(void)
{
#pragma omp parallel
    for (int i = 0; i < COUNT; i++) {
#pragma omp single nowait
        run(i);
    }
    check_runs(COUNT, 1);

#pragma omp parallel
    for (int i = 0; i < ROUNDS; i++) {
        int copied = -1;
#pragma omp single copyprivate(copied)
        {
            run(i);
            copied = 7 * i;
        }
        CHECK_EQUAL(copied, 7 * i);
    }
    check_runs(ROUNDS, 1);
}

#define PRAGMA(text) _Pragma(#text)

/* With constant bounds the loop is combined with its region; with the others it is not. */
#define CHECK_LOOP(...)                                                                                      \
    do {                                                                                                     \
        PRAGMA(omp parallel for schedule(__VA_ARGS__))                                                       \
        for (long i = COUNT - 1; i >= 0; i--)                                                                \
            run(i);                                                                                          \
        PRAGMA(omp parallel for schedule(__VA_ARGS__))                                                       \
        for (long i = 0; i < (long)count; i++)                                                               \
            run(i);                                                                                          \
        PRAGMA(omp parallel for schedule(__VA_ARGS__))                                                       \
        for (unsigned long long i = count; i > 0; i--)                                                       \
            run((long)i - 1);                                                                                \
        check_runs(COUNT, 3);                                                                                \
    } while (0)

static void each_spelling_of_a_schedule(void)
{
    CHECK_LOOP(auto);
    CHECK_LOOP(dynamic, 3);
    CHECK_LOOP(monotonic : dynamic);
    CHECK_LOOP(guided, 2);
    CHECK_LOOP(monotonic : guided);
    CHECK_LOOP(runtime);
    CHECK_LOOP(monotonic : runtime);
    CHECK_LOOP(nonmonotonic : runtime);
}

static int last_multiple;
static int total;
static int sums[COUNT];

/* Orphaned, so that the runtime must provide the memory. */
static void use_scratch_memory(int divisor)
{
#pragma omp for lastprivate(conditional : last_multiple) schedule(dynamic)
    for (int i = 0; i < COUNT; i++)
        if (i % divisor == 0)
            last_multiple = i;
    CHECK_EQUAL(last_multiple, (COUNT - 1) / divisor * divisor);
#pragma omp single
    total = 0;
#pragma omp for reduction(inscan, + : total)
    for (int i = 0; i < COUNT; i++) {
        total += i + divisor;
#pragma omp scan inclusive(total)
        sums[i] = total;
    }
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(sums[i], i * (i + 1) / 2 + (i + 1) * divisor);
#pragma omp sections firstprivate(last_multiple) lastprivate(conditional : last_multiple)
    {
        last_multiple = -divisor;
#pragma omp section
        if (divisor < 0)
            last_multiple = 0;
    }
    CHECK_EQUAL(last_multiple, -divisor);
#pragma omp barrier
}

static void scratch_memory_is_shared_and_zeroed(void)
{
#pragma omp parallel
    for (int divisor = 1; divisor <= ROUNDS / 2; divisor++)
        use_scratch_memory(divisor);
    use_scratch_memory(3);
}

typedef void body(void *);
typedef bool chunk_source(long *, long *);
typedef void chunked_start(body *, void *, unsigned, long, long, long, long);

void GOMP_parallel_start(body *, void *, unsigned);
void GOMP_parallel_end(void);
chunked_start GOMP_parallel_loop_static_start, GOMP_parallel_loop_dynamic_start,
    GOMP_parallel_loop_guided_start;
void GOMP_parallel_loop_runtime_start(body *, void *, unsigned, long, long, long);
void GOMP_parallel_sections_start(body *, void *, unsigned, unsigned);
chunk_source GOMP_loop_static_next, GOMP_loop_dynamic_next, GOMP_loop_guided_next, GOMP_loop_runtime_next;
bool GOMP_loop_static_start(long, long, long, long, long *, long *);
unsigned GOMP_sections_next(void);
void GOMP_loop_end_nowait(void);
void GOMP_sections_end_nowait(void);

static void old_loop(void *next)
{
    for (long begin, end; (*(chunk_source **)next)(&begin, &end);)
        for (long i = begin; i < end; i++)
            run(i);
    GOMP_loop_end_nowait();
}

static void old_region(void *next)
{
    long begin, end;
    if (GOMP_loop_static_start(0, COUNT, 1, 1, &begin, &end))
        run(begin);
    old_loop(next);
}

static void old_sections(void *unused)
{
    (void)unused;
    for (unsigned section; (section = GOMP_sections_next());)
        run(section - 1);
    GOMP_sections_end_nowait();
}

static void finish_old(body *share, void *data)
{
    share(data);
    GOMP_parallel_end();
    check_runs(COUNT, 1);
}

static void old_entry_points(void)
{
    chunked_start *starts[] = {GOMP_parallel_loop_static_start, GOMP_parallel_loop_dynamic_start,
                               GOMP_parallel_loop_guided_start};
    chunk_source *nexts[] = {GOMP_loop_static_next, GOMP_loop_dynamic_next, GOMP_loop_guided_next,
                             GOMP_loop_runtime_next};
    for (int i = 0; i < 3; i++) {
        starts[i](old_loop, &nexts[i], 0, 0, COUNT, 1, 3);
        finish_old(old_loop, &nexts[i]);
    }
    GOMP_parallel_loop_runtime_start(old_loop, &nexts[3], 0, 0, COUNT, 1);
    finish_old(old_loop, &nexts[3]);
    GOMP_parallel_sections_start(old_sections, NULL, 0, COUNT);
    finish_old(old_sections, NULL);
    GOMP_parallel_start(old_region, &nexts[0], 0);
    finish_old(old_region, &nexts[0]);
}

int main(void)
{
    sections_run_once();
    singles_run_once();
    each_spelling_of_a_schedule();
#ifndef __clang__ /* it asks the runtime for none, and gets these orphaned forms wrong by itself */
    scratch_memory_is_shared_and_zeroed();
#endif
    old_entry_points();
    return 0;
}
