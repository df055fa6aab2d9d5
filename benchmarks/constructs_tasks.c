/* Fine tasks. A count is one of tasks. */
#include <string.h>

#include "constructs.h"

#define FIBONACCI_N 20
#define FIBONACCI_RESULT 6765
#define SIDE 256
#define CHAINS 16
#define BATCH 8

_Static_assert(ARRAY_TASKS == SIDE * SIDE, "a wavefront is a square");

static int cells[(SIDE + 1) * (SIDE + 1)];

static bool cells_count_up(void)
{
    int wrong = 0;
    for (int i = 0; i < ARRAY_TASKS; i++)
        wrong |= cells[i] ^ (i + 1);
    return !wrong;
}

static long fibonacci(int n)
{
    long a = 0;
    long b = 0;
    if (n < 2)
        return body(n);
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return body(a + b);
}

static bool recursive(void)
{
    return fibonacci(FIBONACCI_N) == FIBONACCI_RESULT;
}

static bool producer(void)
{
    for (int i = 0; i < ARRAY_TASKS; i++) {
#pragma omp task
        cells[i] = (int)body(i + 1);
    }
#pragma omp taskwait
    return cells_count_up();
}

static bool batches(void)
{
    for (int i = 0; i < ARRAY_TASKS; i++) {
#pragma omp task
        cells[i] = (int)body(i + 1);
        if (i % BATCH == BATCH - 1) {
#pragma omp taskwait
        }
    }
    return cells_count_up();
}

static bool loop(void)
{
#pragma omp taskloop grainsize(1)
    for (unsigned i = 0; i < ARRAY_TASKS; i++)
        cells[i] = (int)body(i + 1);
    return cells_count_up();
}

static bool chains(void)
{
    for (long i = 0; i < ARRAY_TASKS; i++) {
        int *cell = &cells[i % CHAINS * LINE];
#pragma omp task depend(inout : cell[0])
        *cell = (int)body(*cell + 1);
    }
#pragma omp taskwait
    bool right = true;
    for (long chain = 0; chain < CHAINS; chain++)
        right &= cells[chain * LINE] == ARRAY_TASKS / CHAINS;
    return right;
}

/* Each cell of a square follows its upper and left neighbours. */
static bool wavefront(void)
{
    for (long i = 1; i <= SIDE; i++) {
        for (long j = 1; j <= SIDE; j++) {
            int *cell = &cells[i * (SIDE + 1) + j];
            int *up = cell - (SIDE + 1);
            int *left = cell - 1;
#pragma omp task depend(in : up[0], left[0]) depend(out : cell[0])
            *cell = (int)body((*up > *left ? *up : *left) + 1);
        }
    }
#pragma omp taskwait
    return cells[SIDE * (SIDE + 1) + SIDE] == 2 * SIDE - 1;
}

/* Each round is a region. The same thread makes the tasks in each, or the rounds would even out the split. */
static bool in_rounds(bool (*make_tasks)(void), long rounds)
{
    bool right = true;
    for (long round = 0; round < rounds && right; round++) {
        if (make_tasks != recursive)
            memset(cells, 0, sizeof cells);
#pragma omp parallel
#pragma omp master
        right = make_tasks();
    }
    return right;
}

bool run_tasks_recursive(long count)
{
    return in_rounds(recursive, count / FIBONACCI_TASKS);
}

bool run_tasks_producer(long count)
{
    return in_rounds(producer, count / ARRAY_TASKS);
}

bool run_tasks_depend(long count)
{
    return in_rounds(wavefront, count / ARRAY_TASKS);
}

bool run_tasks_batches(long count)
{
    return in_rounds(batches, count / ARRAY_TASKS);
}

bool run_tasks_chains(long count)
{
    return in_rounds(chains, count / ARRAY_TASKS);
}

bool run_tasks_loop(long count)
{
    return in_rounds(loop, count / ARRAY_TASKS);
}
