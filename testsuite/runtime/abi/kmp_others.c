/* The entry points that clang does not call, but Intel's compilers, MKL or libomptarget do. Also runs on
 * libomp. */
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "support/check.h"

#define TEAM 3
#define TEAMS 2
#define COUNT 23
#define TIED 1
#define PROXY 16

enum schedule {
    STATIC = 34,
    DYNAMIC,
};

struct task {
    void *shareds;
    int (*body)(int, struct task *);
    int32_t part;
    int64_t lower;
    int64_t upper;
};

struct old_reduction {
    void *total;
    size_t size;
    void *initialize, *destroy;
    void (*combine)(void *, void *);
    unsigned flags;
};

static struct {
    int32_t numbers[4];
    const char *source;
} here = {{0, 2}, ";unknown;unknown;0;0;;"};

/* These are only called, so their parameters are left to the calls. */
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
void __kmpc_begin(), __kmpc_end(), __kmpc_fork_call(), __kmpc_fork_teams(), __kmpc_push_num_threads(),
    __kmpc_pop_num_threads(), __kmpc_push_num_threads_list(), __kmpc_push_num_threads_strict(),
    __kmpc_push_num_threads_list_strict(), __kmpc_push_num_teams_51(), __kmpc_barrier(),
    __kmpc_end_barrier_master(), __kmpc_end_sections(), __kmpc_scope(), __kmpc_end_scope(),
    __kmpc_init_lock(), __kmpc_init_lock_with_hint(), __kmpc_set_lock(), __kmpc_unset_lock(),
    __kmpc_destroy_lock(), __kmpc_init_nest_lock(), __kmpc_init_nest_lock_with_hint(), __kmpc_set_nest_lock(),
    __kmpc_unset_nest_lock(), __kmpc_destroy_nest_lock(), __kmpc_taskloop_5(), __kmpc_proxy_task_completed(),
    __kmpc_proxy_task_completed_ooo(), __kmpc_taskgroup(), __kmpc_end_taskgroup(),
    __kmpc_task_reduction_modifier_fini(), __kmpc_threadprivate_register_vec(),
    __kmpc_set_default_allocator(), __kmpc_free(), __kmpc_for_static_fini();
int __kmpc_global_thread_num(), __kmpc_ok_to_fork(), __kmpc_in_parallel(), __kmpc_bound_thread_num(),
    __kmpc_bound_num_threads(), __kmpc_global_num_threads(), __kmpc_barrier_master(),
    __kmpc_barrier_master_nowait(), __kmpc_sections_init(), __kmpc_next_section(), __kmpc_test_lock(),
    __kmpc_test_nest_lock(), __kmpc_omp_task(), __kmpc_omp_task_parts(), __kmpc_omp_taskwait(),
    __kmpc_get_target_offload(), __kmpc_pause_resource();
bool __kmpc_omp_has_task_team();
uint64_t __kmpc_get_taskid(), __kmpc_get_parent_taskid();
void *__kmpc_copyprivate_light(), *__kmpc_omp_task_alloc(), *__kmpc_omp_target_task_alloc(),
    *__kmpc_task_reduction_init(), *__kmpc_task_reduction_modifier_init(),
    *__kmpc_task_reduction_get_th_data(), *__kmpc_threadprivate(), *__kmpc_calloc(), *__kmpc_realloc(),
    *__kmpc_get_default_allocator(), *__kmpc_omp_get_target_async_handle_ptr();

/* kmp.sh also runs this with stacks that are smaller. */
__attribute__((used)) static _Thread_local char large[1 << 20];
static atomic_int hits[COUNT];
static atomic_int lasts;
static atomic_int counter;

static int own(void)
{
    return __kmpc_global_thread_num(&here);
}

static void in_team(void *body)
{
    __kmpc_push_num_threads(&here, own(), TEAM);
    __kmpc_fork_call(&here, 0, body);
}

static void expect_each_once(void)
{
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(atomic_exchange(&hits[i], 0), 1);
}

static void know_the_team(void)
{
    static int message = 42;
    int number = omp_get_thread_num();
    CHECK(__kmpc_in_parallel(&here) && __kmpc_global_num_threads(&here) >= TEAM);
    CHECK_EQUAL(__kmpc_bound_thread_num(&here), number);
    CHECK_EQUAL(__kmpc_bound_num_threads(&here), TEAM);
    counter++;
    if (__kmpc_barrier_master(&here, own())) {
        CHECK(number == 0 && atomic_exchange(&counter, 0) == TEAM);
        __kmpc_end_barrier_master(&here, own());
    }
    CHECK_EQUAL(counter, 0);
    CHECK_EQUAL(__kmpc_barrier_master_nowait(&here, own()), number == 0);
    CHECK(__kmpc_copyprivate_light(&here, own(), number == 1 ? &message : NULL) == &message);
    __kmpc_barrier(&here, own());
    __kmpc_scope(&here, own(), NULL);
    __kmpc_sections_init(&here, own());
    for (int section; (section = __kmpc_next_section(&here, own(), COUNT)) < COUNT;)
        hits[section]++;
    __kmpc_end_sections(&here, own());
    __kmpc_end_scope(&here, own(), NULL);
}

static void count_member(void)
{
    counter++;
}

static void fork_within(void)
{
    __kmpc_fork_call(&here, 0, count_member);
}

static void team_sizes(void)
{
    int sizes[] = {2, 3};
    omp_set_max_active_levels(2);
    __kmpc_push_num_threads_list(&here, own(), 2, sizes);
    __kmpc_fork_call(&here, 0, fork_within);
    __kmpc_push_num_threads_list_strict(&here, own(), 2, sizes, 2, "never");
    __kmpc_fork_call(&here, 0, fork_within);
    __kmpc_push_num_threads_strict(&here, own(), 5, 2, "never");
    __kmpc_fork_call(&here, 0, count_member);
    __kmpc_pop_num_threads(&here, own());
    CHECK_EQUAL(atomic_exchange(&counter, 0), 6 + 6 + 5);
    omp_set_max_active_levels(1);
}

/* Each loop falls from FIRST to LAST. */
#define STEP (-3)
#define FIRST 200
#define LAST (FIRST + STEP * (COUNT - 1))

static void hit(int64_t lower, int64_t upper)
{
    for (int64_t value = lower; value >= upper && value >= LAST; value += STEP)
        hits[(value - FIRST) / STEP]++;
}

static void as_team_of_league(const int *global, const int *number, void *body)
{
    (void)global;
    (void)number;
    CHECK_EQUAL(omp_get_num_teams(), TEAMS);
    __kmpc_fork_call(&here, 0, body);
}

static void in_league(void *body)
{
    __kmpc_push_num_teams_51(&here, own(), TEAMS, TEAMS, 2);
    __kmpc_fork_teams(&here, 1, as_team_of_league, body);
    expect_each_once();
    CHECK_EQUAL(atomic_exchange(&lasts, 0), 1);
}

/* clang-format off */
#define LOOPS(suffix, type, step_type)                                                                       \
    void __kmpc_dist_for_static_init_##suffix(), __kmpc_dist_dispatch_init_##suffix();                       \
    void __kmpc_team_static_init_##suffix();                                                                 \
    int __kmpc_dispatch_next_##suffix();                                                                     \
    static void in_blocks_##suffix(void)                                                                     \
    {                                                                                                        \
        int last = 0;                                                                                        \
        type lower = FIRST, upper = LAST, team_upper = 0;                                                    \
        step_type step = 0;                                                                                  \
        __kmpc_dist_for_static_init_##suffix(&here, own(), STATIC, &last, &lower, &upper, &team_upper, &step,\
                                             (step_type)STEP, (step_type)1);                                 \
        CHECK(upper >= team_upper);                                                                          \
        hit(lower, upper);                                                                                   \
        lasts += last;                                                                                       \
        __kmpc_for_static_fini(&here, own());                                                                \
    }                                                                                                        \
    static void dispatched_##suffix(void)                                                                    \
    {                                                                                                        \
        int team_last = 0, last = 0;                                                                         \
        type lower, upper;                                                                                   \
        step_type step;                                                                                      \
        __kmpc_dist_dispatch_init_##suffix(&here, own(), DYNAMIC, &team_last, (type)FIRST, (type)LAST,       \
                                           (step_type)STEP, (step_type)2);                                   \
        while (__kmpc_dispatch_next_##suffix(&here, own(), &last, &lower, &upper, &step)) {                  \
            hit(lower, upper);                                                                               \
            lasts += team_last && last;                                                                      \
        }                                                                                                    \
    }                                                                                                        \
    static void by_teams_##suffix(void)                                                                      \
    {                                                                                                        \
        int last = 0;                                                                                        \
        type lower = FIRST, upper = LAST;                                                                    \
        step_type step = 0;                                                                                  \
        if (omp_get_thread_num() > 0)                                                                        \
            return;                                                                                          \
        __kmpc_team_static_init_##suffix(&here, own(), &last, &lower, &upper, &step, (step_type)STEP,        \
                                         (step_type)4);                                                      \
        for (; lower >= LAST; lower += step, upper += step)                                                  \
            hit(lower, upper);                                                                               \
        lasts += last;                                                                                       \
    }                                                                                                        \
    static void loops_##suffix(void)                                                                         \
    {                                                                                                        \
        in_league(in_blocks_##suffix);                                                                       \
        in_league(dispatched_##suffix);                                                                      \
        in_league(by_teams_##suffix);                                                                        \
    }

LOOPS(4, int32_t, int32_t) LOOPS(4u, uint32_t, int32_t) LOOPS(8, int64_t, int64_t) LOOPS(8u, uint64_t, int64_t)
    /* clang-format on */

    void __kmpc_doacross_init(),
    __kmpc_doacross_wait(), __kmpc_doacross_post(), __kmpc_doacross_fini(), __kmpc_dispatch_init_8();

static void one_after_another(void)
{
    int64_t dimension[] = {FIRST, LAST, STEP};
    int64_t value, upper, step;
    int last;
    __kmpc_doacross_init(&here, own(), 1, dimension);
    __kmpc_dispatch_init_8(&here, own(), DYNAMIC, dimension[0], dimension[1], dimension[2], 1L);
    while (__kmpc_dispatch_next_8(&here, own(), &last, &value, &upper, &step)) {
        __kmpc_doacross_wait(&here, own(), &(int64_t){value - STEP});
        sched_yield();
        CHECK_EQUAL(counter++, (value - FIRST) / STEP);
        __kmpc_doacross_post(&here, own(), &value);
    }
    __kmpc_doacross_fini(&here, own());
}

static void locks(void)
{
    void *lock, *nest;
    for (int hinted = 0; hinted < 2; hinted++) {
        (hinted ? __kmpc_init_lock_with_hint : __kmpc_init_lock)(&here, own(), &lock, 0UL);
        (hinted ? __kmpc_init_nest_lock_with_hint : __kmpc_init_nest_lock)(&here, own(), &nest, 0UL);
        __kmpc_set_lock(&here, own(), &lock);
        CHECK(!__kmpc_test_lock(&here, own(), &lock));
        __kmpc_unset_lock(&here, own(), &lock);
        __kmpc_set_nest_lock(&here, own(), &nest);
        CHECK_EQUAL(__kmpc_test_nest_lock(&here, own(), &nest), 2);
        __kmpc_unset_nest_lock(&here, own(), &nest);
        __kmpc_unset_nest_lock(&here, own(), &nest);
        __kmpc_destroy_lock(&here, own(), &lock);
        __kmpc_destroy_nest_lock(&here, own(), &nest);
    }
}

static struct task *make_task(int flags, int (*body)(int, struct task *))
{
    return __kmpc_omp_task_alloc(&here, own(), flags, sizeof(struct task), 0UL, body);
}

static int run_grain(int thread, struct task *task)
{
    (void)thread;
    CHECK(task->upper == LAST || task->upper - task->lower == 4 * STEP);
    hit(task->lower, task->upper);
    return 0;
}

static void *complete_proxy(void *task)
{
    counter++;
    __kmpc_proxy_task_completed_ooo(task);
    return NULL;
}

static pthread_t completer;

static int hand_on(int thread, struct task *task)
{
    (void)thread;
    return pthread_create(&completer, NULL, complete_proxy, task);
}

static int complete_at_once(int thread, struct task *task)
{
    counter++;
    __kmpc_proxy_task_completed(thread, task);
    return 0;
}

static int answer_the_host(int thread, struct task *task)
{
    (void)task;
    (void)__kmpc_omp_has_task_team(thread);
    void **handle = __kmpc_omp_get_target_async_handle_ptr(thread);
    CHECK(!handle || !*handle);
    for (int wanted = 1; !atomic_compare_exchange_strong(&counter, &wanted, 2); wanted = 1)
        sched_yield();
    return 0;
}

static int note_parent(int thread, struct task *task)
{
    (void)thread;
    CHECK_EQUAL(__kmpc_get_parent_taskid(), task->lower);
    counter++;
    return 0;
}

static void tasks(void)
{
    if (omp_get_thread_num() > 0)
        return;
    struct task *task = make_task(TIED, run_grain);
    task->lower = FIRST;
    task->upper = LAST;
    __kmpc_taskloop_5(&here, own(), task, 1, &task->lower, &task->upper, (int64_t)STEP, 0, 1, 5UL, 1, NULL);
    expect_each_once();

    task = make_task(TIED, note_parent);
    task->lower = (int64_t)__kmpc_get_taskid();
    __kmpc_omp_task_parts(&here, own(), task);
    __kmpc_omp_task(&here, own(), make_task(TIED | PROXY, hand_on));
    __kmpc_omp_taskwait(&here, own());
    CHECK_EQUAL(atomic_exchange(&counter, 0), 2);
    pthread_join(completer, NULL);
}

/* The task ends only if the thread that made it goes on meanwhile. */
static void target_task(void)
{
    __kmpc_omp_task(&here, own(),
                    __kmpc_omp_target_task_alloc(&here, own(), TIED, 24UL, 0UL, answer_the_host, -1L));
    counter = 1;
    __kmpc_omp_taskwait(&here, own());
    CHECK_EQUAL(atomic_exchange(&counter, 0), 2);
    CHECK_EQUAL(__kmpc_get_target_offload(), 1);
}

static void add(void *total, void *copy)
{
    *(int *)total += *(int *)copy;
}

static void reduce_in_tasks(void)
{
    int total = 1;
    struct old_reduction item = {.total = &total, .size = sizeof total, .combine = add};
    __kmpc_taskgroup(&here, own());
    void *group = __kmpc_task_reduction_init(own(), 1, &item);
    *(int *)__kmpc_task_reduction_get_th_data(own(), group, &total) += 2;
    __kmpc_end_taskgroup(&here, own());
    CHECK_EQUAL(total, 3);
    total = 0;
    group = __kmpc_task_reduction_modifier_init(&here, own(), 0, 1, &item);
    *(int *)__kmpc_task_reduction_get_th_data(own(), group, &total) += 2;
    __kmpc_task_reduction_modifier_fini(&here, own(), 0);
    counter += total;
}

static int array[4];

static void *construct(int *copy, size_t length)
{
    copy[0] = (int)length;
    return copy;
}

static void use_own_array(void)
{
    const int *copy = __kmpc_threadprivate(&here, own(), array, sizeof array);
    CHECK(omp_get_thread_num() == 0 ? copy == array : copy != array && copy[0] == 4);
}

static void memory(void)
{
    __kmpc_threadprivate_register_vec(&here, array, construct, NULL, NULL, 4UL);
    in_team(use_own_array);
    __kmpc_set_default_allocator(own(), (uintptr_t)omp_low_lat_mem_alloc);
    CHECK_EQUAL(__kmpc_get_default_allocator(own()), omp_low_lat_mem_alloc);
    uintptr_t allocator = omp_default_mem_alloc;
    char *text = __kmpc_calloc(own(), 3UL, 4UL, allocator);
    text = __kmpc_realloc(own(), memcpy(text, "kept", 4), 100000UL, allocator, allocator);
    CHECK(strcmp(text, "kept") == 0);
    __kmpc_free(own(), text, allocator);
}

int main(int argc, char **argv)
{
    (void)argv;
    __kmpc_begin(&here, 0);
    CHECK(__kmpc_ok_to_fork(&here) && !__kmpc_in_parallel(&here));
    in_team(know_the_team);
    expect_each_once();
    team_sizes();
    loops_4();
    loops_4u();
    loops_8();
    loops_8u();
    in_team(one_after_another);
    CHECK_EQUAL(atomic_exchange(&counter, 0), COUNT);
    locks();
    in_team(tasks);
    target_task();
    in_team(reduce_in_tasks);
    CHECK_EQUAL(atomic_exchange(&counter, 0), 2 * TEAM);
    memory();
    /* With an argument the runtime is libomp, which frees a proxy task at once. */
    if (argc == 1) {
        __kmpc_omp_task(&here, own(), make_task(TIED | PROXY, complete_at_once));
        __kmpc_omp_taskwait(&here, own());
        CHECK_EQUAL(counter, 1);
    }
    CHECK_EQUAL(__kmpc_pause_resource(1), 0);
    __kmpc_end(&here);
    return 0;
}
