#include <pthread.h>
#include <sched.h>

#include "runtime/sync/cohort.h"
#include "runtime/sync/event.h"
#include "support/unit.h"

enum {
    THREADS = 6,
    ROUNDS = 20000,
    TURNS = 600
};

static struct sync_lock lock;
static struct sync_cohort cohorts[2];
static long counter;

static void run_threads(void *(*function)(void *))
{
    pthread_t threads[THREADS];
    unsigned numbers[THREADS];
    counter = 0;
    for (unsigned i = 0; i < THREADS; i++) {
        numbers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, function, &numbers[i]), 0);
    }
    for (unsigned i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

/* Two cohorts of two, and two threads that take the lock directly. */
static void *count_under_lock(void *argument)
{
    unsigned number = *(unsigned *)argument;
    struct sync_cohort *cohort = number < 4 ? &cohorts[number / 2] : NULL;
    for (int round = 0; round < ROUNDS; round++) {
        cohort ? sync_cohort_acquire(cohort, &lock) : sync_lock_acquire(&lock);
        long before = counter;
        if (round % 1000 == 0)
            sched_yield();
        counter = before + 1;
        cohort ? sync_cohort_release(cohort, &lock) : sync_lock_release(&lock);
    }
    return NULL;
}

static void cohorts_and_direct_takers_exclude_each_other(void **state)
{
    (void)state;
    run_threads(count_under_lock);
    assert_int_equal(counter, THREADS * ROUNDS);
    assert_true(sync_lock_try(&lock));
    assert_false(sync_lock_try(&lock));
    sync_lock_release(&lock);
}

static void a_cohort_keeps_the_lock_up_to_its_bound(void **state)
{
    (void)state;
    struct sync_cohort cohort = {.waiting = 1};
    int kept = -1;
    do {
        sync_cohort_acquire(&cohort, &lock);
        sync_cohort_release(&cohort, &lock);
        kept++;
    } while (!sync_lock_try(&lock) && kept <= SYNC_COHORT_PASSES);
    assert_int_equal(kept, SYNC_COHORT_PASSES);
    sync_lock_release(&lock);
}

static _Atomic uint32_t event;
static _Atomic uint64_t turn;

/* Never spins, so a lost wake-up hangs it. */
static void *sleep_until_turn(void *argument)
{
    for (uint64_t mine = *(unsigned *)argument; mine < TURNS; mine += THREADS) {
        for (uint32_t seen; seen = sync_event_read(&event), atomic_load(&turn) != mine;)
            sync_event_sleep(&event, seen);
        counter++;
        atomic_store(&turn, mine + 1);
        sync_event_signal(&event);
    }
    return NULL;
}

static void *wait_for_progress(void *argument)
{
    for (uint64_t mine = *(unsigned *)argument; mine < TURNS; mine += THREADS) {
        sync_progress_wait(&turn, mine, &event);
        counter += counter == (long)mine;
        sync_progress_set(&turn, mine + 1, &event);
    }
    return NULL;
}

static void threads_take_turns(void **state)
{
    (void)state;
    run_threads(sleep_until_turn);
    assert_int_equal(counter, TURNS);
    turn = 0;
    run_threads(wait_for_progress);
    assert_int_equal(counter, TURNS);
}

static _Atomic uint64_t contested_progress;
static _Atomic uint32_t contested_event;

/* All that can happen between a waiter's last look and its futex call. */
static void overtake(_Atomic uint32_t *word, uint32_t seen)
{
    sync_event_wake(word);
    sync_progress_set(&contested_progress, 1, word);
    atomic_fetch_or(word, JOB_EVENT_SLEEPER);
    assert_int_not_equal(atomic_load(word), seen);
}

static void wake_nobody(_Atomic uint32_t *word, int count)
{
    (void)word;
    (void)count;
}

static bool never(void)
{
    return false;
}

static void a_later_sleeper_hides_no_progress(void **state)
{
    (void)state;
    job_current = &(struct job){.crowded = true,
                                .messages.is_oversubscribed = never,
                                .messages.wait = overtake,
                                .messages.wake = wake_nobody};
    sync_progress_wait(&contested_progress, 1, &contested_event);
    job_current = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cohorts_and_direct_takers_exclude_each_other),
        cmocka_unit_test(a_cohort_keeps_the_lock_up_to_its_bound),
        cmocka_unit_test(threads_take_turns),
        cmocka_unit_test(a_later_sleeper_hides_no_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
