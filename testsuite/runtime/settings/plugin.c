/* What host.c can call. */
#include <omp.h>
#include <pthread.h>
#include <sched.h>

#define STEP(name)                                                                                           \
    long name(void);                                                                                         \
    long name(void)

void kmp_set_defaults(const char *assignments) __attribute__((weak));

STEP(team)
{
    long size = 0;
#pragma omp parallel reduction(+ : size)
    size++;
    return size;
}

STEP(threads)
{
    return omp_get_max_threads();
}

STEP(choose_nine)
{
    omp_set_num_threads(9);
    return 0;
}

STEP(default_to_six)
{
    kmp_set_defaults("KMP_BLOCKTIME=0|OMP_NUM_THREADS=6");
    return 0;
}

STEP(schedule)
{
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    return 10L * (kind & ~omp_sched_monotonic) + chunk;
}

STEP(cancellation)
{
    return omp_get_cancellation();
}

STEP(places)
{
    return omp_get_num_places();
}

/* The first CPU of each thread's place, as the digits after a 1. */
STEP(bindings)
{
    long digits = 1;
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 0; i < omp_get_max_threads(); i++) {
        int cpus[CPU_SETSIZE];
        omp_get_place_proc_ids(omp_get_place_num(), cpus);
#pragma omp ordered
        digits = 10 * digits + cpus[0];
    }
    return digits;
}

STEP(place_size)
{
    return omp_get_place_num_procs(0);
}

STEP(stack_mib)
{
    size_t size = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_getstacksize(&attributes, &size);
        pthread_attr_destroy(&attributes);
    }
    return (long)(size >> 20);
}
