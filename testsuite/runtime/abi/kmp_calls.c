/* Calls clang's entry points as its code would, so any compiler can build this. Any team size. */
#include <limits.h>
#include <omp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "support/check.h"

#define MAX_WORDS 13
#define MAX_COUNT 40

enum schedule {
    STATIC_CHUNKED = 33,
    STATIC,
    DYNAMIC,
    GUIDED,
    RUNTIME,
    AUTO,
    STATIC_SIMD = 45,
    RUNTIME_SIMD = 47,
    TO_ORDERED = 32,
};

void __kmpc_fork_call(void *, int32_t, void *, ...);
void __kmpc_fork_call_if(void *, int32_t, void *, int32_t, void *);
void __kmpc_push_num_threads(void *, int32_t, int32_t);
void __kmpc_barrier(void *, int32_t);
int32_t __kmpc_reduce_nowait(void *, int32_t, int32_t, size_t, void *, void (*)(void *, void *), void *);
void __kmpc_end_reduce_nowait(void *, int32_t, void *);

static atomic_int runs;

/* Both processors pass these as they would named arguments. */
static void take_words(const int32_t *global, const int32_t *number, long count, ...)
{
    (void)global;
    CHECK_EQUAL(*number, omp_get_thread_num());
    CHECK_EQUAL((uintptr_t)__builtin_frame_address(0) % 16, 0);
    va_list words;
    va_start(words, count);
    for (long i = 1; i < count; i++)
        CHECK_EQUAL(va_arg(words, long), -i);
    va_end(words);
    runs++;
}

static void count_run(const int32_t *global, const int32_t *number, atomic_int *counter)
{
    (void)global;
    (void)number;
    ++*counter;
}

static void forks_pass_every_word(void)
{
    for (long count = 1; count <= MAX_WORDS; count++) {
        __kmpc_fork_call(NULL, (int32_t)count, take_words, count, -1L, -2L, -3L, -4L, -5L, -6L, -7L, -8L, -9L,
                         -10L, -11L, -12L);
        CHECK_EQUAL(atomic_exchange(&runs, 0), omp_get_max_threads());
    }
    for (int condition = 0; condition < 2; condition++) {
        __kmpc_push_num_threads(NULL, 0, 3);
        __kmpc_fork_call_if(NULL, 1, count_run, condition, &runs);
        CHECK_EQUAL(atomic_exchange(&runs, 0), condition ? 3 : 1);
    }
}

static atomic_int visits[MAX_COUNT];
static atomic_int lasts;

static void check_visits(int count, bool ran_last, int32_t has_last)
{
    CHECK_EQUAL(has_last, ran_last);
    lasts += has_last;
    __kmpc_barrier(NULL, 0);
    if (omp_get_thread_num() == 0) {
        for (int i = 0; i < MAX_COUNT; i++)
            CHECK_EQUAL(atomic_exchange(&visits[i], 0), i < count);
        CHECK_EQUAL(atomic_exchange(&lasts, 0), count > 0);
    }
    __kmpc_barrier(NULL, 0);
}

static bool visit(uint64_t index, int count)
{
    CHECK(index < (uint64_t)count);
    visits[index]++;
    return index + 1 == (uint64_t)count;
}

static long simd_block(int count, long width)
{
    long round = width * omp_get_num_threads();
    return (count + round - 1) / round * width;
}

/* clang-format off */
#define FAMILY(suffix, type, step_type)                                                                      \
    void __kmpc_for_static_init_##suffix(void *, int32_t, int32_t, int32_t *, type *, type *, step_type *,   \
                                         step_type, step_type);                                              \
    void __kmpc_dispatch_init_##suffix(void *, int32_t, int32_t, type, type, step_type, step_type);          \
    int32_t __kmpc_dispatch_next_##suffix(void *, int32_t, int32_t *, type *, type *, step_type *);          \
    void __kmpc_dispatch_fini_##suffix(void *, int32_t);                                                     \
    static void static_##suffix(int code, type first, int count, int chunk)                                  \
    {                                                                                                        \
        type last = first + count - 1, lower = first, upper = last;                                          \
        step_type step = 1;                                                                                  \
        int32_t has_last = 0;                                                                                \
        bool ran_last = false;                                                                               \
        long block = code == STATIC_SIMD ? simd_block(count, chunk) : chunk;                                 \
        __kmpc_for_static_init_##suffix(NULL, 0, code, &has_last, &lower, &upper, &step, 1, chunk);          \
        for (; lower <= (upper = upper < last ? upper : last); lower += step, upper += step)                 \
            for (type i = lower; i <= upper; i++) {                                                          \
                ran_last = visit(i - first, count);                                                          \
                if (code != STATIC)                                                                          \
                    CHECK_EQUAL((i - first) / block % omp_get_num_threads(), omp_get_thread_num());          \
            }                                                                                                \
        check_visits(count, ran_last, has_last);                                                             \
    }                                                                                                        \
    static void dispatch_##suffix(int code, type first, int count, int chunk)                                \
    {                                                                                                        \
        type lower, upper;                                                                                   \
        step_type step;                                                                                      \
        int32_t has_last = 0;                                                                                \
        bool ran_last = false;                                                                               \
        __kmpc_dispatch_init_##suffix(NULL, 0, code, first, first + count - 1, 1, chunk);                    \
        while (__kmpc_dispatch_next_##suffix(NULL, 0, &has_last, &lower, &upper, &step))                     \
            for (type i = lower; i <= upper; i++) {                                                          \
                ran_last = visit(i - first, count);                                                          \
                if (code == RUNTIME_SIMD)                                                                    \
                    CHECK_EQUAL((lower - first) % chunk, 0);                                                 \
                else if (code > STATIC_SIMD)                                                                 \
                    __kmpc_dispatch_fini_##suffix(NULL, 0);                                                  \
            }                                                                                                \
        check_visits(count, ran_last, has_last);                                                             \
    }                                                                                                        \
    static void sweep_##suffix(type first, int count, int chunk)                                             \
    {                                                                                                        \
        static_##suffix(STATIC, first, count, chunk);                                                        \
        static_##suffix(STATIC_CHUNKED, first, count, chunk);                                                \
        static_##suffix(STATIC_SIMD, first, count, chunk);                                                   \
        dispatch_##suffix(RUNTIME_SIMD, first, count, chunk);                                                \
        for (int code = STATIC_CHUNKED; code <= AUTO; code++) {                                              \
            dispatch_##suffix(code | 1 << 30, first, count, chunk);                                          \
            dispatch_##suffix(code + TO_ORDERED, first, count, chunk);                                       \
        }                                                                                                    \
    }

FAMILY(4, int32_t, int32_t)
FAMILY(4u, uint32_t, int32_t)
FAMILY(8, int64_t, int64_t)
FAMILY(8u, uint64_t, int64_t)
/* clang-format on */

/* Each type crosses a value at which a narrower or otherwise signed one would wrap. */
static void sweep(void)
{
    static const int counts[] = {0, 1, 7, MAX_COUNT, MAX_COUNT};
    static const int chunks[] = {1, 3, INT_MAX, 1, 3};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        sweep_4(-3, counts[i], chunks[i]);
        sweep_4u(INT32_MAX, counts[i], chunks[i]);
        sweep_8(INT32_MIN - 3L, counts[i], chunks[i]);
        sweep_8u(INT64_MAX, counts[i], chunks[i]);
    }
}

static void add(void *into, void *from)
{
    *(int *)into += *(int *)from;
}

/* The tasks wait for each other, so the members that have reached the reduction must run them. */
static void reduce_among_tasks(const int32_t *global, const int32_t *number, int *total)
{
    static int32_t name[8];
    (void)global;
    int size = omp_get_num_threads();
    if (*number == size - 1) {
        for (int i = 0; i < size; i++) {
#pragma omp task
            for (runs++; runs < size;)
                sched_yield();
        }
#pragma omp taskwait
    }
    int copy = *number + 1;
    if (__kmpc_reduce_nowait(NULL, 0, 1, sizeof copy, &copy, add, name)) {
        *total += copy;
        __kmpc_end_reduce_nowait(NULL, 0, name);
    }
}

static void reductions_run_tasks(void)
{
    int size = omp_get_max_threads();
    for (int round = 0; round < 20; round++) {
        int total = 0;
        __kmpc_fork_call(NULL, 1, reduce_among_tasks, &total);
        CHECK_EQUAL(total, size * (size + 1) / 2);
        CHECK_EQUAL(atomic_exchange(&runs, 0), size);
    }
}

int main(void)
{
    forks_pass_every_word();
    __kmpc_fork_call(NULL, 0, sweep);
    reductions_run_tasks();
    return 0;
}
