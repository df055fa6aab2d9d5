/* The spin detector, with simulated timers and threads. */
#include "common/spin/detector.h"

#include <sys/syscall.h>
#include <time.h>

#include "support/unit.h"

#define SPIN_PC 0x1000

static struct spin_detector detector;
static int timers_allowed, timers_alive;
static uint64_t follow_up_ns; /* 0 while that timer is disarmed */

/* A timer's id is its clock. */
static long call(long number, long first, long second, long third)
{
    (void)second;
    if (number == SYS_timer_create) {
        if (timers_alive == timers_allowed)
            return -1;
        timers_alive++;
        *(int *)third = (int)first;
    }
    if (number == SYS_timer_settime && first == CLOCK_MONOTONIC)
        follow_up_ns = (uint64_t)((const struct itimerspec *)third)->it_value.tv_nsec;
    timers_alive -= number == SYS_timer_delete;
    return 0;
}

static const struct spin_system simulated = {.call = call, .signal = SIGURG, .tick_ns = 1000000};

static void restart(int allowed)
{
    spin_detector_stop(&detector);
    assert_int_equal(timers_alive, 0);
    detector = (struct spin_detector){0};
    timers_allowed = allowed;
    follow_up_ns = 0;
    spin_detector_start(&detector, &simulated);
}

/* Takes the next signal, as a handler would: the follow-up if one is armed, and otherwise a tick. */
static bool sample(uintptr_t pc, uint64_t digest)
{
    enum spin_signal signal = follow_up_ns ? SPIN_FOLLOW_UP : SPIN_TICK;
    follow_up_ns = 0;
    bool spinning = spin_detector_sample(&detector, signal, pc, digest);
    spin_detector_resume(&detector);
    return spinning;
}

static void spin_until_found(uint64_t digest)
{
    while (!sample(SPIN_PC, digest))
        continue;
}

static void a_spin_loop_is_soon_known_from_one_sample(void **state)
{
    (void)state;
    restart(2);
    unsigned samples = 0;
    for (uint64_t turn = 0; turn < 1000; turn++)
        for (samples++; !sample(SPIN_PC + samples % 3 * 2, turn); samples++)
            continue;
    assert_in_range(samples, 1001, 1010);
}

static void a_busy_loop_that_once_looked_unchanged_is_cleared(void **state)
{
    (void)state;
    restart(2);
    unsigned wrong = 0;
    /* Every 100th sample comes before the thread has had a CPU again. */
    for (uint64_t count = 0, progress = 0; count < 10000; count++) {
        progress += count % 100 != 1;
        wrong += sample(SPIN_PC, progress);
    }
    assert_in_range(wrong, 100, 300);
}

static void a_busy_loop_gets_few_follow_ups(void **state)
{
    (void)state;
    restart(2);
    unsigned follow_ups = 0;
    for (uint64_t progress = 0; progress < 10000; progress++) {
        assert_false(sample(SPIN_PC, progress));
        follow_ups += follow_up_ns != 0;
    }
    assert_in_range(follow_ups, 1, 200);
}

/* Every 100th turn is a long stretch of work, which must not spoil the delay. */
static void follow_ups_track_the_length_of_turns(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (uint64_t mean_ns = 50000; mean_ns <= 800000; mean_ns *= 4) {
        restart(2);
        spin_until_found(0);
        uint64_t samples = 0, spun_ns = 0, turns = 10000;
        for (uint64_t turn = 0; turn < turns; turn++) {
            uint64_t turn_ns = turn % 100 ? mean_ns * (90 + unit_random(&random) % 21) / 100 : 5000000;
            uint64_t now = 0;
            do {
                assert_int_not_equal(follow_up_ns, 0);
                now += follow_up_ns;
                samples++;
            } while (!sample(now < turn_ns ? 2 * SPIN_PC + now : SPIN_PC, turn));
            assert_in_range(now, turn_ns, 2 * turn_ns + mean_ns);
            spun_ns += turn % 100 ? now - turn_ns : 0;
        }
        assert_in_range(samples, turns, turns * 8 / 5);
        assert_in_range(spun_ns / turns, 0, mean_ns / 12 + 5000);
    }
}

static void follow_ups_pause_and_end(void **state)
{
    (void)state;
    restart(2);
    spin_until_found(0);
    spin_detector_pause(&detector);
    assert_int_equal(follow_up_ns, 0);
    spin_detector_resume(&detector);
    assert_int_not_equal(follow_up_ns, 0);
    for (uintptr_t count = 2; count < 20; count++)
        assert_false(sample(count * SPIN_PC, count));
    assert_int_equal(follow_up_ns, 0);
}

static void a_known_loop_outlasts_a_stop(void **state)
{
    (void)state;
    restart(2);
    spin_until_found(0);
    spin_detector_stop(&detector);
    assert_false(sample(SPIN_PC, 1));
    spin_detector_start(&detector, &simulated);
    assert_true(sample(SPIN_PC, 2));
}

static void refused_timers_are_done_without(void **state)
{
    (void)state;
    restart(1);
    spin_until_found(0);
    assert_int_equal(follow_up_ns, 0);
    restart(0);
    assert_false(sample(SPIN_PC, 0));
    assert_false(sample(SPIN_PC, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spin_loop_is_soon_known_from_one_sample),
        cmocka_unit_test(a_busy_loop_that_once_looked_unchanged_is_cleared),
        cmocka_unit_test(a_busy_loop_gets_few_follow_ups),
        cmocka_unit_test(follow_ups_track_the_length_of_turns),
        cmocka_unit_test(follow_ups_pause_and_end),
        cmocka_unit_test(a_known_loop_outlasts_a_stop),
        cmocka_unit_test(refused_timers_are_done_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
