/* From measured bursts to speeds, and from speeds to threads on each core. */
#include <math.h>

#include "common/base/compiler.h"
#include "runtime/policy/balance.h"
#include "runtime/policy/pace.h"
#include "support/unit.h"

#define FAST_CORES 16
#define CORES (FAST_CORES + 96)
#define BURST_NS 20000
#define MS UINT64_C(1000000)

static double noisy(uint64_t *seed, double value, double noise)
{
    return value * (1 + noise * ((double)(unit_random(seed) % 2001) / 1000 - 1));
}

/* Another process takes the CPU for `away_ns` after every `run_ns`, the first time at `first_ns`. */
static double pace_of(uint64_t first_ns, uint64_t run_ns, uint64_t away_ns, uint64_t *took_ns)
{
    struct policy_pace pace = {0};
    uint64_t now = 0;
    uint64_t next = first_ns;
    do {
        now += BURST_NS;
        if (now >= next) {
            now += away_ns;
            next = now + run_ns;
        }
    } while (policy_pace_add(&pace, now));
    *took_ns = now;
    return policy_pace_speed(&pace) * BURST_NS / 1e9;
}

static void a_quiet_cpu_is_timed_quickly(void **state)
{
    (void)state;
    uint64_t took_ns;
    assert_float_equal(pace_of(UINT64_MAX, 0, 0, &took_ns), 1, 0.001);
    assert_in_range(took_ns, 1, 17 * MS);
}

static void stolen_slices_count_wherever_they_begin(void **state)
{
    (void)state;
    uint64_t took_ns;
    for (uint64_t slice_ns = MS; slice_ns <= 6 * MS; slice_ns += MS)
        for (uint64_t first_ns = 0; first_ns <= slice_ns; first_ns += MS / 4) {
            assert_float_equal(pace_of(first_ns, slice_ns, slice_ns, &took_ns), 0.5, 0.02);
            assert_in_range(took_ns, 1, 47 * MS);
        }
    assert_float_equal(pace_of(MS, 4 * MS, 8 * MS, &took_ns), 1.0 / 3, 0.02);
}

static void one_interruption_does_not(void **state)
{
    (void)state;
    uint64_t took_ns;
    assert_float_equal(pace_of(5 * MS, 1000 * MS, 8 * MS, &took_ns), 1, 0.01);
    double starved = pace_of(0, 0, 100 * MS, &took_ns);
    assert_true(starved > 0 && starved < 0.01);
}

static struct policy_balance choose(double *speeds, unsigned cores, unsigned *threads)
{
    policy_balance_level(speeds, cores);
    return policy_balance_choose(speeds, cores, threads);
}

static void the_papers_machine_whatever_the_noise(void **state)
{
    (void)state;
    static const struct {
        double ratio;
        unsigned on_fast;
    } cases[] = {{3, 3}, {2.5, 2}, {1, 1}, {3.67, 3}};
    for (unsigned c = 0; c < BASE_COUNT(cases); c++)
        for (uint64_t round = 0; round < 200; round++) {
            uint64_t seed = round;
            double speeds[CORES];
            unsigned threads[CORES];
            for (unsigned i = 0; i < CORES; i++)
                speeds[i] = noisy(&seed, i < FAST_CORES ? cases[c].ratio : 1, round ? 0.06 : 0);
            struct policy_balance team = choose(speeds, CORES, threads);
            for (unsigned i = 0; i < CORES; i++)
                assert_int_equal(threads[i], i < FAST_CORES ? cases[c].on_fast : 1);
            assert_int_equal(team.size, FAST_CORES * cases[c].on_fast + CORES - FAST_CORES);
            assert_float_equal(team.gain, (double)team.size / CORES, 0.05);
            assert_true(team.efficiency >= 0.9);
        }
}

static void two_cores(void **state)
{
    (void)state;
    /* The first five were measured beside a spinning process, and the sixth without. */
    static const struct {
        double speed;
        unsigned threads[2];
    } cases[] = {{0.5031, {2, 1}}, {0.4644, {2, 1}}, {0.4851, {2, 1}}, {0.5118, {2, 1}},
                 {0.5271, {2, 1}}, {0.9688, {1, 1}}, {0.85, {1, 1}},   {1.0 / 3, {3, 1}},
                 {0.02, {1, 0}},   {2, {1, 2}},      {1000, {1, 8}}};
    for (unsigned c = 0; c < BASE_COUNT(cases); c++) {
        unsigned threads[2];
        choose((double[]){1, cases[c].speed}, 2, threads);
        assert_int_equal(threads[0], cases[c].threads[0]);
        assert_int_equal(threads[1], cases[c].threads[1]);
    }
}

static void one_slow_core_among_many_is_left_out(void **state)
{
    (void)state;
    double speeds[CORES];
    unsigned threads[CORES];
    for (unsigned i = 0; i < CORES; i++)
        speeds[i] = i == 5 ? 0.5 : 1;
    assert_int_equal(choose(speeds, CORES, threads).size, CORES - 1);
    assert_int_equal(threads[5], 0);
}

static void a_chosen_size_fills_fast_cores_first(void **state)
{
    (void)state;
    const double speeds[] = {1, 0.5, 1, 0.5};
    static const unsigned wanted[][4] = {{1, 0, 0, 0}, {1, 0, 1, 0}, {1, 1, 1, 0},
                                         {1, 1, 1, 1}, {2, 1, 1, 1}, {2, 1, 2, 1}};
    for (unsigned size = 1; size <= BASE_COUNT(wanted); size++) {
        unsigned threads[4];
        policy_balance_distribute(speeds, 4, size, threads);
        assert_memory_equal(threads, wanted[size - 1], sizeof threads);
    }
}

static void the_prediction_holds_for_any_speeds(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round;
        unsigned cores = 1 + unit_random(&seed) % 12;
        double speeds[12];
        unsigned threads[12];
        for (unsigned i = 0; i < cores; i++)
            speeds[i] = exp(noisy(&seed, 1, 1));
        struct policy_balance team = choose(speeds, cores, threads);
        unsigned size = 0;
        double longest = 0;
        double plain = 0;
        for (unsigned i = 0; i < cores; i++) {
            assert_in_range(threads[i], i == 0, POLICY_MAX_THREADS_A_CORE);
            size += threads[i];
            longest = fmax(longest, threads[i] / speeds[i] / team.size);
            plain = fmax(plain, 1 / speeds[i] / cores);
        }
        assert_int_equal(size, team.size);
        assert_true(team.gain >= 1 && plain / longest >= team.gain * 0.999);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quiet_cpu_is_timed_quickly),
        cmocka_unit_test(stolen_slices_count_wherever_they_begin),
        cmocka_unit_test(one_interruption_does_not),
        cmocka_unit_test(the_papers_machine_whatever_the_noise),
        cmocka_unit_test(two_cores),
        cmocka_unit_test(one_slow_core_among_many_is_left_out),
        cmocka_unit_test(a_chosen_size_fills_fast_cores_first),
        cmocka_unit_test(the_prediction_holds_for_any_speeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
