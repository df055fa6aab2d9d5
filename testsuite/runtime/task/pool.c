/* Who takes which task. One thread plays all the members, so that the order is exact. */
#include "common/job/job.h"
#include "runtime/task/spawn.h"
#include "runtime/task/wait.h"
#include "support/unit.h"

#define MEMBER_COUNT 3
#define PHASE 7

static struct member {
    struct task_worker worker;
    struct task_implicit implicit;
} members[MEMBER_COUNT];

static struct task_pool *pool;
static _Atomic uint32_t event, lone_event;
static int order;

/* Member 0 is in a domain of its own. */
static int begin(void **state)
{
    (void)state;
    pool = task_pool_create(MEMBER_COUNT);
    for (unsigned i = 0; i < MEMBER_COUNT; i++) {
        task_pool_set_event(pool, i, i > 0 ? &event : &lone_event);
        task_implicit_begin(&members[i].worker, &members[i].implicit, &(struct settings_icvs){0}, pool, i,
                            PHASE);
    }
    event = 0;
    order = 0;
    return 0;
}

static int end(void **state)
{
    (void)state;
    for (unsigned i = 0; i < MEMBER_COUNT; i++) {
        task_drain(&members[i].worker);
        task_implicit_end(&members[i].worker, &members[i].implicit);
        task_worker_release(&members[i].worker);
    }
    task_pool_destroy(pool);
    return 0;
}

/* The signal ends the helper's task_help. */
static void note(void *digit)
{
    order = order * 10 + *(int *)digit;
    event += JOB_EVENT_STEP;
}

static void make(unsigned member, int digit, unsigned flags)
{
    struct task *task = task_create(&members[member].worker, note, sizeof digit, sizeof digit, flags);
    *(int *)task->data = digit;
    task_submit(&members[member].worker, task, NULL);
}

static void help(unsigned member)
{
    task_help(&members[member].worker, &event, event);
}

static void the_first_task_of_a_phase_signals(void **state)
{
    (void)state;
    task_discard(&members[0].worker, task_create(&members[0].worker, note, 1000, 8, 0));
    assert_false(task_offered(&members[1].worker));
    make(0, 1, 0);
    make(0, 2, 0);
    assert_true(task_offered(&members[1].worker));
    assert_int_equal(event, JOB_EVENT_STEP);
    members[1].worker.phase++;
    assert_false(task_offered(&members[1].worker));
}

static void thieves_try_their_own_domain_first(void **state)
{
    (void)state;
    make(0, 1, 0);
    make(1, 2, 0);
    help(2);
    help(2);
    assert_int_equal(order, 21);
}

static void thieves_leave_the_next_phase_alone(void **state)
{
    (void)state;
    make(0, 1, 0);
    members[1].worker.phase++;
    make(1, 2, 0);
    help(2);
    assert_int_equal(order, 1);
}

/* The one that it runs may wait for the next, which another thief must get first. */
static void a_thief_takes_one_of_few_tasks(void **state)
{
    (void)state;
    struct task_worker *worker = &members[0].worker;
    make(0, 1, 0);
    make(0, 2, 0);
    struct task *task = task_create(worker, note, 0, 1, 0);
    task_begin(worker, task);
    for (int digit = 3; digit <= 6; digit++)
        make(0, digit, 0);
    help(1);
    help(2);
    assert_int_equal(order, 12);
    task_wait(worker);
    task_end(worker, task);
    assert_int_equal(order, 126543);
}

static void a_yield_runs_only_descendants(void **state)
{
    (void)state;
    struct task_worker *worker = &members[0].worker;
    make(1, 1, 0);
    make(0, 2, 0);
    struct task *task = task_create(worker, note, 0, 1, 0);
    task_begin(worker, task);
    make(0, 3, 0);
    task_yield(worker);
    task_yield(worker);
    assert_int_equal(order, 3);
    task_end(worker, task);
    task_yield(worker);
    task_yield(worker);
    assert_int_equal(order, 32);
}

static void a_cancelled_region_runs_only_what_it_must(void **state)
{
    (void)state;
    make(0, 1, 0);
    make(0, 2, TASK_MUST_RUN);
    task_pool_set_cancelled(pool, true);
    task_wait(&members[0].worker);
    task_pool_set_cancelled(pool, false);
    make(0, 3, 0);
    task_wait(&members[0].worker);
    assert_int_equal(order, 23);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_first_task_of_a_phase_signals, begin, end),
        cmocka_unit_test_setup_teardown(thieves_try_their_own_domain_first, begin, end),
        cmocka_unit_test_setup_teardown(thieves_leave_the_next_phase_alone, begin, end),
        cmocka_unit_test_setup_teardown(a_thief_takes_one_of_few_tasks, begin, end),
        cmocka_unit_test_setup_teardown(a_yield_runs_only_descendants, begin, end),
        cmocka_unit_test_setup_teardown(a_cancelled_region_runs_only_what_it_must, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
