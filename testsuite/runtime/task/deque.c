#include "runtime/task/deque.h"

#include <pthread.h>
#include <sched.h>

#include "runtime/task/task.h"
#include "support/unit.h"

#define TASK_COUNT 50000
#define THIEF_COUNT 3
#define MAX_STOLEN 8

static struct task tasks[TASK_COUNT];
static atomic_int taken[TASK_COUNT];
static struct task_deque deque;
static atomic_bool owner_is_done;

static void push(int index)
{
    struct task *task = &tasks[index];
    task_deque_push(&deque, &task, 1);
}

static bool is_before(const struct task *task, const void *limit)
{
    return task < (const struct task *)limit;
}

static bool always(const struct task *task, const struct task *first)
{
    (void)task;
    (void)first;
    return true;
}

static int reset(void **state)
{
    (void)state;
    task_deque_destroy(&deque);
    deque = (struct task_deque){0};
    return 0;
}

static void ends_and_limits(void **state)
{
    (void)state;
    struct task *stolen[MAX_STOLEN];
    struct task_theft theft = {is_before, &tasks[7], false, MAX_STOLEN, stolen, always};
    for (int i = 0; i < 10; i++)
        push(i);
    assert_int_equal(task_deque_steal(&deque, &theft), 5);
    assert_ptr_equal(stolen[4], &tasks[4]);
    assert_int_equal(task_deque_steal(&deque, &theft), 2);
    assert_int_equal(task_deque_steal(&deque, &theft), 0);
    assert_ptr_equal(task_deque_pop(&deque, 9), &tasks[9]);
    assert_null(task_deque_pop(&deque, 9));

    for (int i = 9; i < 1000; i++)
        push(i);
    for (int i = 999; i >= 7; i--)
        assert_ptr_equal(task_deque_pop(&deque, 0), &tasks[i]);
    assert_null(task_deque_pop(&deque, 0));
}

/* Refuses some tasks, so that claims are withdrawn too. */
static bool is_wanted(const struct task *task, const void *thief)
{
    (void)thief;
    return (task - tasks) % 7 != 0;
}

static void extraction_keeps_the_order(void **state)
{
    (void)state;
    struct task_theft theft = {.accepts = is_before, .thief = &tasks[3]};
    static const int indices[] = {1, 5, 6, 2, 7};
    for (int i = 0; i < 5; i++)
        push(indices[i]);
    assert_ptr_equal(task_deque_extract(&deque, &theft, 1), &tasks[2]);
    assert_ptr_equal(task_deque_extract(&deque, &theft, 0), &tasks[1]);
    assert_null(task_deque_extract(&deque, &theft, 0));
    for (int i = 7; i >= 5; i--)
        assert_ptr_equal(task_deque_pop(&deque, 0), &tasks[i]);
    assert_null(task_deque_pop(&deque, 0));
}

static void *steal(void *argument)
{
    struct task *stolen[MAX_STOLEN];
    struct task_theft theft = {is_wanted, NULL, argument != NULL, MAX_STOLEN, stolen, always};
    for (unsigned round = 0; !owner_is_done; round++) {
        for (unsigned count = task_deque_steal(&deque, &theft); count > 0; count--)
            taken[stolen[count - 1] - tasks]++;
        struct task *task = round % 16 == 0 ? task_deque_extract(&deque, &theft, 0) : NULL;
        if (task)
            taken[task - tasks]++;
        if (round % 1024 == 0)
            sched_yield();
    }
    return NULL;
}

static void each_task_is_taken_once(void **state)
{
    pthread_t thieves[THIEF_COUNT];
    uint64_t random = 1;
    for (int i = 0; i < THIEF_COUNT; i++)
        assert_int_equal(pthread_create(&thieves[i], NULL, steal, i % 2 ? state : NULL), 0);
    for (int round = 1; round <= 20; round++) {
        for (int i = 0; i < TASK_COUNT; i++) {
            push(i);
            struct task *task;
            while (unit_random(&random) % 5 < 3 && (task = task_deque_pop(&deque, 0)))
                taken[task - tasks]++;
        }
        for (struct task *task; (task = task_deque_pop(&deque, 0));)
            taken[task - tasks]++;
    }
    owner_is_done = true;
    for (int i = 0; i < THIEF_COUNT; i++)
        pthread_join(thieves[i], NULL);
    for (int i = 0; i < TASK_COUNT; i++)
        assert_int_equal(taken[i], 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ends_and_limits, reset),
        cmocka_unit_test_teardown(extraction_keeps_the_order, reset),
        cmocka_unit_test_teardown(each_task_is_taken_once, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
