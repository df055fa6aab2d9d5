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
    kmp_set_defaults("OMP_DYNAMIC=unheard");
    kmp_set_warnings_on();
    kmp_set_defaults("OMP_DYNAMIC=heard|OMP_MAX_ACTIVE_LEVELS=4");
    CHECK_EQUAL(omp_get_max_active_levels(), 4);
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

/* What omp.h leaves out: the Fortran forms, and the names in Intel's omp.h. */
void kmp_set_stacksize_(), kmp_set_stacksize_s_(), kmp_set_blocktime_(), kmp_set_library_(),
    kmp_set_library_serial_(), kmp_set_library_turnaround_(), kmp_set_library_throughput_(),
    kmp_set_disp_num_buffers_(), kmp_set_defaults_(), kmp_set_warnings_on_(), kmp_set_warnings_off_(),
    kmp_free_(), kmp_create_affinity_mask_(), kmp_destroy_affinity_mask_(), ompc_set_dynamic(),
    ompc_set_max_active_levels(), ompc_set_nested(), ompc_set_num_threads(), ompc_set_schedule();
int kmp_get_stacksize_(), kmp_get_blocktime_(), kmp_get_library_(), kmp_get_affinity_(), kmp_set_affinity_(),
    kmp_get_affinity_max_proc_(), kmp_get_affinity_mask_proc_(), kmp_set_affinity_mask_proc_(),
    kmp_unset_affinity_mask_proc_(), kmp_get_cancellation_status(), kmp_get_cancellation_status_(),
    kmp_get_num_known_threads(), kmp_get_num_known_threads_(), kmp_set_thread_affinity_mask_initial(),
    ompc_get_ancestor_thread_num(), ompc_get_team_size();
size_t kmp_get_stacksize_s_();
char *kmp_malloc_(), *kmp_calloc_(), *kmp_realloc_(), *kmp_aligned_malloc_();

#define INT(value) (&(int){value})
#define SIZE(value) (&(size_t){value})

static void fortran_forms(void)
{
    kmp_set_stacksize_(INT(4 * MIB));
    CHECK_EQUAL(kmp_get_stacksize_s_(), 4 * MIB);
    kmp_set_stacksize_s_(SIZE(5 * MIB));
    CHECK_EQUAL(kmp_get_stacksize_(), 5 * MIB);
    kmp_set_disp_num_buffers_(INT(9));
    kmp_set_library_serial_();
    kmp_set_library_throughput_();
    kmp_set_library_turnaround_();
    CHECK_EQUAL(kmp_get_library_(), 2);
    kmp_set_library_(INT(3));
    CHECK_EQUAL(kmp_get_library_(), 3);
    kmp_set_blocktime_(INT(7));
    CHECK_EQUAL(kmp_get_blocktime_(), 7);
    kmp_set_warnings_off_();
    kmp_set_defaults_("OMP_MAX_TASK_PRIORITY=78", (int)strlen("OMP_MAX_TASK_PRIORITY=7"));
    kmp_set_warnings_on_();
    CHECK_EQUAL(omp_get_max_task_priority(), 7);

    char *blocks[] = {kmp_malloc_(SIZE(9)), kmp_calloc_(SIZE(3), SIZE(4)),
                      kmp_aligned_malloc_(SIZE(9), SIZE(512))};
    blocks[1] = kmp_realloc_(&blocks[1], SIZE(MIB));
    CHECK(blocks[0] && blocks[1][11] == 0 && (uintptr_t)blocks[2] % 512 == 0);
    for (int i = 0; i < 3; i++)
        kmp_free_(&blocks[i]);

    kmp_affinity_mask_t mask;
    int cpu = sched_getcpu();
    kmp_create_affinity_mask_(&mask);
    CHECK(kmp_get_affinity_(&mask) == 0 && cpu < kmp_get_affinity_max_proc_());
    CHECK(kmp_unset_affinity_mask_proc_(&cpu, &mask) == 0 && !kmp_get_affinity_mask_proc_(&cpu, &mask));
    CHECK(kmp_set_affinity_mask_proc_(&cpu, &mask) == 0 && kmp_set_affinity_(&mask) == 0);
    kmp_destroy_affinity_mask_(&mask);
}

static void intels_names(void)
{
    omp_sched_t kind;
    int chunk;
    ompc_set_schedule(omp_sched_guided, 4);
    omp_get_schedule(&kind, &chunk);
    CHECK(kind == omp_sched_guided && chunk == 4);
    ompc_set_dynamic(0);
    ompc_set_max_active_levels(3);
    ompc_set_nested(0);
    CHECK_EQUAL(omp_get_max_active_levels(), 1);
    ompc_set_num_threads(3);
#pragma omp parallel
    {
        CHECK(ompc_get_team_size(1) == 3 && ompc_get_ancestor_thread_num(1) == omp_get_thread_num());
        CHECK(kmp_get_num_known_threads() >= 3 && kmp_get_num_known_threads_() >= 3);
        CHECK(!kmp_get_cancellation_status(1) && !kmp_get_cancellation_status_(1));
    }
    cpu_set_t cpus;
    CHECK_EQUAL(kmp_set_thread_affinity_mask_initial(), 0);
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == omp_get_num_procs());
}

int main(void)
{
    stack_sizes();
    modes();
    loops_far_apart();
    memory();
    hinted_locks();
    masks();
    fortran_forms();
    intels_names();
    return 0;
}
