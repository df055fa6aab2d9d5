/* taskloop and the task reductions. Any team size. With an argument, has an in_reduction without a partner.
 */
#include <limits.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "support/check.h"

#define MAX_COUNT 100

/* A task's private `rank` counts its iterations, so a rank of 0 marks where a task begins. */
struct visits {
    atomic_int times[MAX_COUNT];
    int rank[MAX_COUNT];
};

static void visit(struct visits *visits, long index, int rank)
{
    CHECK(index >= 0 && index < MAX_COUNT);
    visits->times[index]++;
    visits->rank[index] = rank;
}

/* The first `larger` tasks have one iteration more than `size`. */
static void check_split(struct visits *visits, int count, int size, int larger)
{
    for (int i = 0, rank = 0; i < MAX_COUNT; i++) {
        CHECK_EQUAL(atomic_exchange(&visits->times[i], 0), i < count);
        if (i < count)
            CHECK_EQUAL(visits->rank[i], rank);
        if (++rank >= size + (larger > 0)) {
            rank = 0;
            larger--;
        }
    }
}

static void check_taskloops(int count, int amount, long stride)
{
    struct visits visits = {0};
    int rank = 0;
    int size = omp_get_num_threads();
#ifdef __clang__
    size *= size > 1 ? 10 : 1; /* its programs get more tasks by default */
#endif
    int grains = count / amount ? count / amount : 1;
    unsigned long long top = ULLONG_MAX - 9;
    unsigned long long step = (unsigned long long)stride;
    unsigned long long length = (unsigned long long)count * step;

#pragma omp taskloop shared(visits) firstprivate(rank)
    for (long i = -7; i < count * stride - 7; i += stride)
        visit(&visits, (i + 7) / stride, rank++);
    check_split(&visits, count, count / size, count % size);

#pragma omp taskloop shared(visits) firstprivate(rank) num_tasks(amount) if (count % 2)
    for (long i = LONG_MAX; i > LONG_MAX - count * stride; i -= stride)
        visit(&visits, (LONG_MAX - i) / stride, rank++);
    check_split(&visits, count, count / amount, count % amount);

#pragma omp taskloop shared(visits) firstprivate(rank) grainsize(amount) nogroup priority(1)
    for (unsigned long long i = top - length; i < top; i += step)
        visit(&visits, (long)((i - (top - length)) / step), rank++);
#pragma omp taskwait
    check_split(&visits, count, count / grains, count % grains);

#ifndef __clang__
#pragma omp taskloop shared(visits) firstprivate(rank) grainsize(strict : amount) final(1)
    for (unsigned long long i = top; i > top - length; i -= step)
        visit(&visits, (long)((top - i) / step), rank++);
    check_split(&visits, count, amount, 0);
#endif
}

/* Enough tasks for several members to make them. */
static void check_long_taskloop(long count, int grain)
{
    long sum = 0;
    long tasks = 0;
    long last = -1;
    int rank = 0;
#pragma omp taskloop grainsize(grain) reduction(+ : sum, tasks) firstprivate(rank) lastprivate(last)
    for (long i = 0; i < count; i++) {
        sum += i;
        tasks += rank++ == 0;
        last = i;
    }
    CHECK_EQUAL(sum, count * (count - 1) / 2);
    CHECK_EQUAL(tasks, count / grain);
    CHECK_EQUAL(last, count - 1);
}

#ifdef __clang__
/* Clang passes a null address for in_reduction(+ : sum[0]). These are as many tasks, on the caller's `sum`.
 */
#define TAKE_PART _Pragma("omp task in_reduction(+ : sum)")
#define add_below(address, depth)                                                                            \
    do {                                                                                                     \
        for (int pair = 1; pair < 1 << (depth); pair++) {                                                    \
            TAKE_PART                                                                                        \
            {                                                                                                \
                sum++;                                                                                       \
                TAKE_PART sum++;                                                                             \
            }                                                                                                \
        }                                                                                                    \
    } while (0)
#else
static void add_below(long *sum, int depth)
{
    for (int i = 0; depth > 0 && i < 2; i++) {
#pragma omp task in_reduction(+ : sum[0])
        {
            sum[0]++;
            add_below(sum, depth - 1);
        }
    }
}
#endif

/* Its initialiser reads the original, which the runtime must find. */
struct scaled {
    long scale;
    long sum;
};

static void begin_scaled(struct scaled *copy, const struct scaled *original)
{
    *copy = (struct scaled){original->scale, 0};
}

#pragma omp declare reduction(add                                                                            \
                              : struct scaled                                                                \
                              : omp_out.sum += omp_in.sum) initializer(begin_scaled(&omp_priv, &omp_orig))

static void check_group_reductions(int count)
{
    long sum = 5;
    long array[40] = {0};
    struct scaled scaled = {3, 0};
#pragma omp taskgroup task_reduction(+ : sum, array) task_reduction(add : scaled)
    {
        add_below(&sum, 6);
#pragma omp taskgroup
        for (int i = 0; i < 80; i++) {
#pragma omp task in_reduction(+ : array) in_reduction(add : scaled)
            {
                array[i % 40] += i;
                scaled.sum += scaled.scale;
            }
        }
    }
    CHECK_EQUAL(sum, 5 + 126);
    CHECK_EQUAL(array[39], 39 + 79);
    CHECK_EQUAL(scaled.sum, 240);

#pragma omp taskloop reduction(+ : sum) grainsize(3)
    for (int i = 0; i < count; i++)
        add_below(&sum, 2);
    CHECK_EQUAL(sum, 131 + 6 * count);
}

static void check_team_reductions(void)
{
    long sum = 0;
    int size = 0;
#pragma omp parallel reduction(task, + : sum) reduction(+ : size)
    {
        size++;
        add_below(&sum, 5);
    }
    CHECK_EQUAL(sum, 62 * size);

    sum = 0;
#pragma omp parallel
    {
#pragma omp for reduction(task, + : sum) schedule(dynamic)
        for (int i = 0; i < 50; i++)
            add_below(&sum, 3);
        CHECK_EQUAL(sum, 700);
#pragma omp barrier
#pragma omp sections reduction(task, + : sum)
        {
            add_below(&sum, 1);
#pragma omp section
            add_below(&sum, 2);
        }
        CHECK_EQUAL(sum, 708);
#ifndef __clang__
#pragma omp barrier
#pragma omp scope reduction(task, + : sum)
        {
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < 10; i++)
                add_below(&sum, 1);
        }
        CHECK_EQUAL(sum, 728);
#endif
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    long sum = 0;
    if (argc > 1)
        add_below(&sum, 1);
#pragma omp parallel
#pragma omp for schedule(dynamic)
    for (int count = 0; count <= MAX_COUNT; count++)
        for (int amount = 1; amount < 200; amount = 2 * amount + count % 2)
            check_taskloops(count, amount, 1 + (count + amount) % 5);
    check_taskloops(10, 3, 2);
#pragma omp parallel
#pragma omp for
    for (int grain = 1; grain < 12; grain++)
        check_long_taskloop(10007, grain);

    check_group_reductions(20);
#pragma omp parallel
    {
        check_group_reductions(0);
        check_group_reductions(100);
    }
    for (int i = 0; i < 10; i++)
        check_team_reductions();
    return 0;
}
