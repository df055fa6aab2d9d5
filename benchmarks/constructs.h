/* The constructs that benchmarks/constructs times. Each function is called outside any region, does `count`
 * of its construct, and returns whether the result was right. */
#ifndef OPENPOP_BENCHMARKS_CONSTRUCTS_H
#define OPENPOP_BENCHMARKS_CONSTRUCTS_H

#include <stdbool.h>

#define LINE 128
#define MAX_THREADS 1024

/* Counts of tasks are multiples of these. */
#define FIBONACCI_TASKS 21890
#define ARRAY_TASKS 65536

extern int delay_steps;
/* The bodies that this thread has run. */
extern _Thread_local long work_done;

/* Dependent steps of about a nanosecond each. Returns `value`. */
static inline long delay(long value)
{
    unsigned noise = (unsigned)value;
    for (int i = 0; i < delay_steps; i++) {
        noise *= noise;
        __asm__ volatile("" : "+r"(noise));
    }
    __asm__ volatile("" : "+r"(value));
    return value;
}

static inline long body(long value)
{
    work_done++;
    return delay(value);
}

bool run_parallel(long count);
bool run_barrier(long count);
bool run_single(long count);
bool run_reduction(long count);
bool run_dynamic_long(long count);
bool run_dynamic_short(long count);
bool run_critical(long count);
bool run_lock(long count);
bool run_ordered(long count);
bool run_ordered_static(long count);
bool run_floor_barrier(long count);
bool run_floor_handoff(long count);

bool run_tasks_recursive(long count);
bool run_tasks_producer(long count);
bool run_tasks_depend(long count);
bool run_tasks_batches(long count);
bool run_tasks_chains(long count);
bool run_tasks_loop(long count);

#endif
