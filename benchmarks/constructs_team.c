/* Regions, work sharing and mutual exclusion, and the floors that no runtime can beat. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

#include "constructs.h"

#define SHORT_LOOP_EACH 8
/* Looking at another thread's count is a cache miss, which must not be part of every barrier. */
#define BARRIERS_A_LOOK 64
#define SPINS_A_YIELD 4096

static struct {
    _Alignas(LINE) _Atomic long value;
} counts[MAX_THREADS];

static long get(int thread)
{
    return atomic_load_explicit(&counts[thread].value, memory_order_acquire);
}

static void set(int thread, long value)
{
    atomic_store_explicit(&counts[thread].value, value, memory_order_release);
}

/* Clears the counts, and returns the size of a team. */
static int begin(void)
{
    int threads = omp_get_max_threads();
    for (int thread = 0; thread < threads; thread++)
        set(thread, 0);
    return threads;
}

static long sum_below(long count)
{
    return count * (count - 1) / 2;
}

bool run_parallel(long count)
{
    int threads = begin();
    for (long i = 0; i < count; i++) {
#pragma omp parallel
        set(omp_get_thread_num(), body(get(omp_get_thread_num()) + 1));
    }
    bool right = true;
    for (int thread = 0; thread < threads; thread++)
        right &= get(thread) == count;
    return right;
}

bool run_barrier(long count)
{
    long wrong = 0;
    begin();
#pragma omp parallel reduction(+ : wrong)
    {
        int own = omp_get_thread_num();
        int next = (own + 1) % omp_get_num_threads();
        for (long i = 1; i <= count; i++) {
            bool looks = body(i) % BARRIERS_A_LOOK == 0;
            if (looks)
                set(own, i);
#pragma omp barrier
            wrong += looks && get(next) != i;
        }
    }
    return wrong == 0;
}

bool run_single(long count)
{
    long sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (long i = 1; i <= count; i++) {
        /* Every thread takes part through the barrier, whichever runs the block. */
        work_done++;
#pragma omp single
        sum += delay(i);
    }
    return sum == sum_below(count + 1);
}

bool run_reduction(long count)
{
    long length = (long)SHORT_LOOP_EACH * omp_get_max_threads();
    bool right = true;
    for (long round = 0; round < count; round++) {
        long sum = 0;
#pragma omp parallel for reduction(+ : sum)
        for (long i = 0; i < length; i++)
            sum += body(i);
        right &= sum == sum_below(length);
    }
    return right;
}

static bool run_dynamic(long loops, long length)
{
    long sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (long loop = 0; loop < loops; loop++) {
#pragma omp for schedule(dynamic, 1)
        for (long i = 0; i < length; i++)
            sum += body(i);
    }
    return sum == loops * sum_below(length);
}

bool run_dynamic_long(long count)
{
    return run_dynamic(1, count);
}

bool run_dynamic_short(long count)
{
    return run_dynamic(count, (long)SHORT_LOOP_EACH * omp_get_max_threads());
}

/* For the holder of the lock. The threads compete for `count` entries, so one that is starved shows in the
 * split. */
static bool enter(long *entries, long count)
{
    if (*entries >= count)
        return false;
    *entries = body(*entries + 1);
    return true;
}

/* A thread works as long outside the lock as inside, or it would take the lock again before any other could.
 */
bool run_critical(long count)
{
    _Alignas(LINE) long entries = 0;
    long total = 0;
#pragma omp parallel reduction(+ : total) firstprivate(count)
    for (bool entered = true; entered; total += delay(entered)) {
#pragma omp critical
        entered = enter(&entries, count);
    }
    return total == count;
}

bool run_lock(long count)
{
    _Alignas(LINE) long entries = 0;
    _Alignas(LINE) omp_lock_t lock;
    long total = 0;
    omp_init_lock(&lock);
#pragma omp parallel reduction(+ : total) firstprivate(count)
    for (bool entered = true; entered; total += delay(entered)) {
        omp_set_lock(&lock);
        entered = enter(&entries, count);
        omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
    return total == count;
}

bool run_ordered(long count)
{
    _Alignas(LINE) long next = 0;
#pragma omp parallel for ordered schedule(dynamic, 1)
    for (long i = 0; i < count; i++) {
#pragma omp ordered
        next += body(i) == next;
    }
    return next == count;
}

/* EPCC's form, which cannot compare all runtimes: in GCC's programs libomp ignores the chunk size, gives each
 * thread one block, and so never hands the turn on. */
bool run_ordered_static(long count)
{
    _Alignas(LINE) long next = 0;
#pragma omp parallel for ordered schedule(static, 1)
    for (long i = 0; i < count; i++) {
#pragma omp ordered
        next += body(i) == next;
    }
    return next == count;
}

/* The yield is for two threads on one core. */
static void await(_Atomic long *word, long value)
{
    for (unsigned spins = 1; atomic_load_explicit(word, memory_order_acquire) < value; spins++)
        if (spins % SPINS_A_YIELD == 0)
            sched_yield();
}

bool run_floor_barrier(long count)
{
    _Atomic long *arrivals = &counts[0].value;
    set(0, 0);
#pragma omp parallel num_threads(2)
    for (long i = 1, rounds = omp_get_num_threads() == 2 ? count : 0; i <= rounds; i++, work_done++)
        if (atomic_fetch_add(arrivals, 1) + 1 < 2 * i)
            await(arrivals, 2 * i);
    return get(0) == 2 * count;
}

/* One way: half a round trip. */
bool run_floor_handoff(long count)
{
    _Atomic long *turn = &counts[0].value;
    set(0, 0);
#pragma omp parallel num_threads(2)
    for (long i = omp_get_num_threads() == 2 ? omp_get_thread_num() : count; i < count; i += 2) {
        await(turn, i);
        set(0, i + 1);
        work_done++;
    }
    return get(0) == count;
}
