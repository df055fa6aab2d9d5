/* The time to stay awake, from made-up wake-ups. The cases run in order: a calibration is final. */
#include "runtime/sync/wakeup.h"
#include "support/unit.h"

#define US UINT64_C(1000)

static int word;

static void wake(unsigned times, uint64_t latency_ns)
{
    static uint64_t now = 1;
    for (unsigned i = 0; i < times; i++) {
        sync_wakeup_sent(&word, now);
        sync_wakeup_came(&word, now += latency_ns);
    }
}

static void expect(uint64_t latency_ns, uint64_t awake_ns)
{
    assert_int_equal(sync_wakeup_known().latency_ns, latency_ns);
    assert_int_equal(sync_wakeup_known().awake_ns, awake_ns);
}

static void too_few_wakeups_say_nothing(void **state)
{
    (void)state;
    sync_wakeup_came(&word, 5 * US);
    wake(SYNC_WAKEUP_SAMPLES - 1, 10 * US);
    expect(0, 2000 * US);
    wake(1, 10 * US);
    expect(10 * US, 500 * US);
}

static void one_stall_is_ignored_and_two_are_not(void **state)
{
    (void)state;
    wake(1, 50000 * US), wake(SYNC_WAKEUP_SAMPLES - 1, 20 * US);
    expect(20 * US, 1000 * US);
    wake(1, 40 * US), wake(SYNC_WAKEUP_SAMPLES - 2, 20 * US), wake(1, 50 * US);
    expect(40 * US, 2000 * US);
}

static void estimates_are_bounded(void **state)
{
    (void)state;
    wake(SYNC_WAKEUP_SAMPLES, 1 * US);
    expect(1 * US, 200 * US);
    wake(SYNC_WAKEUP_SAMPLES, 9000 * US);
    expect(9000 * US, 3000 * US);
    assert_int_equal(sync_wakeup_awake_ns_for(9000 * US), 20000 * US);
}

static void a_calibration_wins(void **state)
{
    (void)state;
    sync_wakeup_calibrate(7000 * US);
    wake(SYNC_WAKEUP_SAMPLES, 10 * US);
    assert_true(sync_wakeup_known().calibrated);
    assert_int_equal(sync_wakeup_known().awake_ns, 7000 * US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_few_wakeups_say_nothing),
        cmocka_unit_test(one_stall_is_ignored_and_two_are_not),
        cmocka_unit_test(estimates_are_bounded),
        cmocka_unit_test(a_calibration_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
