/* Made-up programs reach barriers at a rate that depends on the strategy.
 */
#include "runtime/policy/trial.h"
#include "support/unit.h"

#define US 1e3
#define MS 1e6
#define SECOND 1e9

struct program {
    double between_ns[POLICY_STRATEGIES];
    double noise;
};

/* Returns the time that so many barriers take. */
static double run(struct policy_trial *trial, struct program program, long barriers)
{
    static uint64_t random = 1;
    double total_ns = 0, drift = 1;
    for (long barrier = 0; barrier < barriers; barrier++) {
        if (trial->window_barriers == 0)
            drift = 1 + program.noise * ((double)(unit_random(&random) % 2001) / 1000 - 1);
        enum policy_strategy before = trial->strategy;
        double took_ns = program.between_ns[before] * drift;
        bool changed = policy_trial_meet(trial, (struct policy_barrier){.took_ns = (uint64_t)took_ns});
        assert_int_equal(changed, trial->strategy != before);
        total_ns += took_ns;
    }
    return total_ns;
}

static void the_best_way_is_found_and_trials_cost_little(void **state)
{
    (void)state;
    for (enum policy_strategy best = 0; best < POLICY_STRATEGIES; best++) {
        struct program program = {{200 * US, 200 * US, 200 * US}, 0.15};
        program.between_ns[best] = 100 * US;
        struct policy_trial trial = {0};
        assert_true(run(&trial, program, 40000) < 1.08 * 4 * SECOND);
        assert_int_equal(trial.best, best);
        assert_true(run(&trial, program, 1000000) < 1.005 * 100 * SECOND);
    }
}

static void noise_does_not_unseat_a_better_way(void **state)
{
    (void)state;
    struct policy_trial trial = {0};
    for (int second = 0; second < 600; second++) {
        run(&trial, (struct program){{1 * MS, 1.2 * MS, 1.2 * MS}, 0.12}, 1000);
        assert_int_equal(trial.best, POLICY_BY_CPU_SPEED);
    }
    assert_in_range(trial.trials, 10, 30);
}

static void long_loops_are_never_put_on_trial(void **state)
{
    (void)state;
    struct policy_trial trial = {0};
    struct program loop = {{300 * MS, 450 * MS, 450 * MS}, 0}, burst = {{20 * US, 5 * US, 5 * US}, 0};
    for (int round = 0; round < 50; round++) {
        assert_true(run(&trial, loop, 1) == 300 * MS);
        run(&trial, burst, 5000);
    }
    assert_int_equal(trial.trials, 0);
}

static void a_way_that_stalls_is_seldom_tried(void **state)
{
    (void)state;
    struct policy_trial trial = {0};
    assert_true(run(&trial, (struct program){{1 * MS, 1 * MS, 250 * MS}, 0}, 200000) < 1.1 * 200 * SECOND);
}

static void a_change_of_phase_is_followed(void **state)
{
    (void)state;
    struct policy_trial trial = {0};
    run(&trial, (struct program){{200 * US, 150 * US, 100 * US}, 0}, 5000);
    assert_int_equal(trial.strategy, POLICY_FAST_CPUS_ONLY);
    run(&trial, (struct program){{100 * MS, 150 * MS, 150 * MS}, 0}, 2);
    assert_int_equal(trial.strategy, POLICY_BY_CPU_SPEED);
    run(&trial, (struct program){{2 * MS, 3 * MS, 3 * MS}, 0}, 2000);
    assert_int_equal(trial.best, POLICY_BY_CPU_SPEED);
}

/* As NPB LU: a step has one long sweep, in which threads spin for one another, and six short loops. */
static void a_pipeline_is_judged_by_whole_steps(void **state)
{
    (void)state;
    static const char sites[7];
    static const double slowness[] = {1.2, 1.2, 1};
    struct policy_trial trial = {0};
    for (int barrier = 0; barrier < 7 * 500; barrier++) {
        bool sweep = barrier % 7 == 0;
        double took_ns = (sweep ? 60 * MS : 1 * MS) * slowness[trial.strategy];
        policy_trial_meet(&trial,
                          (struct policy_barrier){&sites[barrier % 7], (uint64_t)took_ns, sweep ? 60 : 0});
        assert_true(trial.trials == 0 || trial.best == POLICY_FAST_CPUS_ONLY);
    }
    assert_in_range(trial.trials, 3, 8);
}

static void frequent_spins_are_regretted_whichever_way_wins(void **state)
{
    (void)state;
    for (unsigned spins = 1; spins <= 100; spins *= 100) {
        struct policy_trial trial = {0};
        while (trial.trials == 0)
            policy_trial_meet(&trial, (struct policy_barrier){NULL, 10000000, spins});
        assert_int_equal(trial.best, POLICY_BY_CPU_SPEED);
        assert_int_equal(policy_trial_regrets_sharing(&trial), spins == 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_way_is_found_and_trials_cost_little),
        cmocka_unit_test(noise_does_not_unseat_a_better_way),
        cmocka_unit_test(long_loops_are_never_put_on_trial),
        cmocka_unit_test(a_way_that_stalls_is_seldom_tried),
        cmocka_unit_test(a_change_of_phase_is_followed),
        cmocka_unit_test(a_pipeline_is_judged_by_whole_steps),
        cmocka_unit_test(frequent_spins_are_regretted_whichever_way_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
