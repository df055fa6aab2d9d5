/* The routines that only clang's omp.h declares. */
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "support/check.h"

#define MIB (1 << 20)

static void stack_sizes(void)
{
    kmp_set_stacksize(2 * MIB);
    CHECK_EQUAL(kmp_get_stacksize_s(), 2 * MIB);
    kmp_set_stacksize_s(3 * MIB);
    CHECK_EQUAL(kmp_get_stacksize(), 3 * MIB);
    size_t size = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_getstacksize(&attributes, &size);
        pthread_attr_destroy(&attributes);
    }
    CHECK_EQUAL(size / MIB, 3);
}

static void modes(void)
{
    int threads = omp_get_max_threads();
    kmp_set_blocktime(30);
    CHECK_EQUAL(kmp_get_blocktime(), 30);
    kmp_set_library_serial();
    CHECK_EQUAL(omp_get_max_threads(), 1);
    kmp_set_library_turnaround();
    CHECK_EQUAL(omp_get_max_threads(), threads);
    CHECK_EQUAL(kmp_get_library(), 2);
    kmp_set_library_throughput();
    kmp_set_library(9);
    CHECK_EQUAL(kmp_get_library(), 3);
    kmp_set_warnings_off();
    kmp_set_defaults("UNHEARD=1");
    kmp_set_warnings_on();
    kmp_set_defaults("HEARD=1");
    CHECK_EQUAL(omp_control_tool(omp_control_tool_flush, 0, NULL), omp_control_tool_notool);
}

static void loops_far_apart(void)
{
    _Atomic int done = 0;
    kmp_set_disp_num_buffers(2);
#pragma omp parallel num_threads(2)
    {
        while (omp_get_thread_num() == 1 && done < 100)
            sched_yield();
        for (int loop = 0; loop < 100; loop++) {
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < 1; i++)
                done++;
        }
    }
    CHECK_EQUAL(done, 100);
}

static void memory(void)
{
    char *text = kmp_realloc(memcpy(kmp_malloc(5), "kept", 5), MIB);
    CHECK(strcmp(text, "kept") == 0);
    CHECK(!kmp_realloc(text, 0));
    long *zeros = kmp_calloc(9, sizeof *zeros);
    CHECK_EQUAL(zeros[8], 0);
    kmp_free(zeros);
    CHECK(!kmp_calloc(SIZE_MAX / 2, 4));
    void *aligned = kmp_aligned_malloc(10, 4096);
    CHECK(aligned && (uintptr_t)aligned % 4096 == 0);
    kmp_free(aligned);
    CHECK(!kmp_aligned_malloc(10, 24));
}

static void masks(void)
{
    kmp_affinity_mask_t mask;
    int cpu = sched_getcpu();
    kmp_create_affinity_mask(&mask);
    CHECK_EQUAL(kmp_set_affinity(&mask), -1);
    CHECK_EQUAL(kmp_get_affinity(&mask), 0);
    CHECK_EQUAL(kmp_get_affinity_mask_proc(cpu, &mask), 1);
    for (int i = 0; i < kmp_get_affinity_max_proc(); i++)
        CHECK_EQUAL(kmp_unset_affinity_mask_proc(i, &mask), 0);
    CHECK_EQUAL(kmp_set_affinity_mask_proc(-1, &mask), -1);
    CHECK_EQUAL(kmp_set_affinity_mask_proc(cpu, &mask), 0);
    CHECK_EQUAL(kmp_set_affinity(&mask), 0);
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus));
    kmp_destroy_affinity_mask(&mask);
    CHECK_EQUAL(kmp_get_affinity(&mask), -1);
}

static void hinted_locks(void)
{
    omp_lock_t lock;
    omp_nest_lock_t nest[2];
    memset(&lock, -1, sizeof lock);
    memset(nest, -1, sizeof nest);
    omp_init_lock_with_hint(&lock, omp_sync_hint_contended);
    omp_init_nest_lock_with_hint(&nest[0], omp_sync_hint_speculative);
    CHECK(omp_test_lock(&lock) && !omp_test_lock(&lock));
    omp_set_nest_lock(&nest[0]);
    CHECK_EQUAL(omp_test_nest_lock(&nest[0]), 2);
    CHECK_EQUAL((intptr_t)nest[1]._lk, -1);
}

int main(void)
{
    stack_sizes();
    modes();
    loops_far_apart();
    memory();
    hinted_locks();
    masks();
    return 0;
}
