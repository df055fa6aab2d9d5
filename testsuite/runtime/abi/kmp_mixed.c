/* Built once by GCC and once by clang, into one program: both halves have the same threads and teams. */
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/check.h"

#define SIZE 4

struct half {
    void (*fork)(void (*body)(const struct half *), const struct half *other);
    void (*share)(atomic_int *sum);
    void (*spawn)(atomic_int *value, int before);
};

extern const struct half by_gcc, by_clang;

static void fork_team(void (*body)(const struct half *), const struct half *other)
{
#pragma omp parallel num_threads(SIZE)
    body(other);
}

static void share(atomic_int *sum)
{
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 100; i++)
        *sum += i;
}

static void spawn(atomic_int *value, int before)
{
#pragma omp task depend(inout : value[0])
    CHECK_EQUAL((*value)++, before);
}

#ifndef __clang__
const struct half by_gcc = {fork_team, share, spawn};
#else
const struct half by_clang = {fork_team, share, spawn};

static pthread_t threads[SIZE];
static atomic_int sum;

static void member(const struct half *other)
{
    pthread_t *thread = &threads[omp_get_thread_num()];
    CHECK_EQUAL(omp_get_num_threads(), SIZE);
    if (!*thread)
        *thread = pthread_self();
    CHECK(pthread_equal(*thread, pthread_self()));
    other->share(&sum);
    atomic_int value = 0;
    for (int i = 0; i < 100; i++)
        (i % 2 ? &by_gcc : &by_clang)->spawn(&value, i);
#pragma omp taskwait
    CHECK_EQUAL(value, 100);
}

int main(void)
{
    by_gcc.fork(member, &by_clang);
    by_clang.fork(member, &by_gcc);
    CHECK_EQUAL(sum, 2 * 4950);
    return 0;
}
#endif
