/* The probe cache, on a model of a loop that runs again and again on the research system's two nodes. */
#include <math.h>

#include "common/base/compiler.h"
#include "runtime/policy/cache.h"
#include "support/unit.h"

#define COUNT 1120000
#define FAULT_NS 30000

static const struct policy_domain domains[] = {{0, 16, 1024}, {1, 96, 341}};

struct model {
    struct policy_machine machine;
    struct policy_cache *cache;
    double iteration_ns[2];
    double probe_faults[2]; /* for each iteration, while both nodes work */
    double other_faults[2];
    double noise;      /* the most by which a time is off, as a fraction */
    double straggler;  /* the time of a plan's slowest thread over its domain's average */
    double probe_cost; /* of the probe's iterations over the others' */
    uint64_t misses;   /* for each thousand instructions of a probe; 0 without counters */
    uint64_t seed;
    unsigned changes; /* of the weights */
};

static int set_up(void **state)
{
    struct model *model = test_malloc(sizeof *model);
    *model = (struct model){.machine = {.domain_count = 2,
                                        .domains = domains,
                                        .probe_share = 0.1,
                                        .probe_count = 10,
                                        .prices.fetch_ns = FAULT_NS},
                            .iteration_ns = {10000, 30000},
                            .straggler = 1,
                            .probe_cost = 1};
    model->cache = test_malloc(policy_cache_size(&model->machine));
    policy_cache_init(model->cache, &model->machine);
    *state = model;
    return 0;
}

static int tear_down(void **state)
{
    struct model *model = *state;
    test_free(model->cache);
    test_free(model);
    return 0;
}

static struct policy_sample measure(struct model *model, unsigned domain, double iterations, double faults)
{
    double error = 1 + model->noise * ((double)(unit_random(&model->seed) % 2001) / 1000 - 1);
    struct policy_sample sample = {.iterations = (uint64_t)iterations,
                                   .faults = (uint64_t)(iterations * faults)};
    sample.fault_ns = sample.faults * FAULT_NS;
    sample.busy_ns = (uint64_t)(iterations * model->iteration_ns[domain] * error) + sample.fault_ns;
    return sample;
}

static void execute(struct model *model)
{
    struct policy_cache *cache = model->cache;
    enum policy_mode mode = cache->mode;
    uint32_t before[2] = {cache->weights[0], cache->weights[1]};
    struct policy_sample samples[2];
    if (mode == POLICY_PROBE) {
        for (unsigned d = 0; d < 2; d++) {
            samples[d] = measure(model, d, 1000.0 * domains[d].threads, model->probe_faults[d]);
            samples[d].iterations = (uint64_t)((double)samples[d].iterations / model->probe_cost);
        }
        samples[0].instructions = model->misses ? 1000 : 0;
        samples[0].misses = model->misses;
        policy_cache_probed(cache, &model->machine, samples, COUNT - COUNT / 10);
    }
    double slowest_ns = 0;
    for (unsigned d = 0; d < 2; d++) {
        struct policy_share share = policy_share_of(&model->machine, cache->weights, d, 0);
        double iterations = (double)COUNT * domains[d].threads * (double)share.weight / (double)share.total;
        samples[d] =
            measure(model, d, iterations, cache->node == POLICY_ALL_NODES ? model->other_faults[d] : 0);
        slowest_ns = fmax(slowest_ns, (double)policy_sample_work_ns(&samples[d]) / domains[d].threads);
    }
    policy_cache_finished(cache, &model->machine, mode, samples, (uint64_t)(slowest_ns * model->straggler));
    model->changes += before[0] != cache->weights[0] || before[1] != cache->weights[1];
}

static void repeat(struct model *model, unsigned times)
{
    while (times-- > 0)
        execute(model);
}

static void set_faults(struct model *model, double home, double away)
{
    model->probe_faults[0] = model->other_faults[0] = home;
    model->probe_faults[1] = model->other_faults[1] = away;
}

static void expect_plan(const struct model *model, double ratio, double tolerance)
{
    assert_int_equal(model->cache->mode, POLICY_PLAN);
    assert_int_equal(model->cache->node, POLICY_ALL_NODES);
    assert_float_equal((double)model->cache->weights[0] / model->cache->weights[1], ratio, ratio * tolerance);
}

static void finds_the_papers_ratios(void **state)
{
    struct model *model = *state;
    const double ratios[] = {3, 2.5, 1, 3.67};
    for (unsigned i = 0; i < BASE_COUNT(ratios); i++) {
        policy_cache_init(model->cache, &model->machine);
        model->iteration_ns[1] = model->iteration_ns[0] * ratios[i];
        repeat(model, 50);
        expect_plan(model, ratios[i], 0.001);
        assert_int_equal(model->cache->probes, 2);
    }
}

static void noise_does_not_flap(void **state)
{
    struct model *model = *state;
    model->noise = 0.04;
    for (uint64_t seed = 0; seed < 100; seed++) {
        model->seed = seed;
        policy_cache_init(model->cache, &model->machine);
        repeat(model, 10);
        model->changes = 0;
        repeat(model, 500);
        assert_in_range(model->changes, 0, 1);
        expect_plan(model, 3, 0.08);
    }
}

static void one_outlier_changes_nothing(void **state)
{
    struct model *model = *state;
    repeat(model, 10);
    model->iteration_ns[0] *= 5;
    execute(model);
    assert_int_equal(policy_cache_lease(model->cache, &model->machine, 1000), 0);
    model->iteration_ns[0] /= 5;
    repeat(model, 10);
    expect_plan(model, 3, 0.001);
    assert_int_equal(model->cache->probes, 2);
}

static void drift_brings_new_probes(void **state)
{
    struct model *model = *state;
    repeat(model, 10);
    model->iteration_ns[0] *= 2;
    repeat(model, 10);
    expect_plan(model, 1.5, 0.001);
    assert_int_equal(model->cache->probes, 4);
}

static void faults_are_not_slowness(void **state)
{
    struct model *model = *state;
    set_faults(model, 0, 0.25);
    repeat(model, 10);
    expect_plan(model, 3, 0.001);
}

static void a_short_time_among_faults_tells_no_speed(void **state)
{
    struct model *model = *state;
    model->iteration_ns[0] = 100;
    model->iteration_ns[1] = 1000;
    set_faults(model, 0.01, 0.01);
    execute(model);
    assert_float_equal(model->cache->speeds[0], model->cache->speeds[1], 0);
}

static void first_transfer_is_not_thrashing(void **state)
{
    struct model *model = *state;
    set_faults(model, 0, 5);
    execute(model);
    assert_int_equal(model->cache->node, POLICY_ALL_NODES);
    set_faults(model, 0, 0);
    model->other_faults[1] = 5;
    /* The second probe, and the plan's first execution, move data too. */
    repeat(model, 2);
    set_faults(model, 0, 0);
    repeat(model, 5);
    expect_plan(model, 3, 0.001);
}

static void data_that_settles_late_is_forgiven(void **state)
{
    struct model *model = *state;
    set_faults(model, 2, 2);
    repeat(model, 2);
    set_faults(model, 0, 0);
    repeat(model, 5);
    expect_plan(model, 3, 0.001);
}

static void thrashing_falls_back_and_returns(void **state)
{
    struct model *model = *state;
    set_faults(model, 2, 2);
    execute(model);
    assert_int_equal(model->cache->node, 1);
    assert_int_equal(model->cache->weights[0], 0);
    repeat(model, 1000);
    assert_int_equal(model->changes, 1);
    assert_in_range(model->cache->probes, 6, 20);
    set_faults(model, 0, 0);
    repeat(model, 1000);
    expect_plan(model, 3, 0.001);
}

static void a_period_near_the_break_even_does_not_flap(void **state)
{
    struct model *model = *state;
    model->noise = 0.3;
    set_faults(model, 0.3, 0.3);
    unsigned switches = 0;
    for (int i = 0; i < 2000; i++) {
        int node = model->cache->node;
        execute(model);
        switches += node != model->cache->node;
    }
    assert_in_range(switches, 1, 3);
}

static void thrashing_that_the_probe_misses(void **state)
{
    struct model *model = *state;
    model->other_faults[0] = model->other_faults[1] = 2;
    repeat(model, 6);
    assert_int_equal(model->cache->node, 1);
}

static void spread_never_falls_back(void **state)
{
    struct model *model = *state;
    model->machine.spread = true;
    set_faults(model, 2, 2);
    for (int i = 0; i < 100; i++) {
        execute(model);
        assert_int_equal(model->cache->node, POLICY_ALL_NODES);
    }
}

static void given_speeds_win(void **state)
{
    struct model *model = *state;
    model->machine.speeds = (double[]){1, 4};
    policy_cache_init(model->cache, &model->machine);
    repeat(model, 20);
    expect_plan(model, 0.25, 0.001);
    assert_int_equal(model->changes, 0);
}

static void uneven_iterations_go_to_a_pool(void **state)
{
    struct model *model = *state;
    model->straggler = 2;
    repeat(model, 12);
    assert_int_equal(model->cache->mode, POLICY_POOL);
    model->straggler = 1;
    repeat(model, 20);
    expect_plan(model, 3, 0.001);
}

static void a_triangular_loop_never_tries_a_plan(void **state)
{
    struct model *model = *state;
    const double costs[] = {0.1, 1.9};
    for (unsigned i = 0; i < BASE_COUNT(costs); i++) {
        policy_cache_init(model->cache, &model->machine);
        model->probe_cost = costs[i];
        for (int execution = 0; execution < 100; execution++) {
            execute(model);
            assert_int_not_equal(model->cache->mode, POLICY_PLAN);
        }
        assert_in_range(model->cache->probes, 2, 8);
    }
}

static void a_plan_that_is_a_little_off_gets_a_tail(void **state)
{
    struct model *model = *state;
    repeat(model, 10);
    assert_false(model->cache->has_tail);
    model->straggler = 1.04;
    execute(model);
    model->straggler = 1;
    repeat(model, 10);
    assert_true(model->cache->has_tail);
    expect_plan(model, 3, 0.001);
}

static void a_tail_that_moves_pages_is_dropped_for_good(void **state)
{
    struct model *model = *state;
    model->straggler = 1.04;
    unsigned tails = 0;
    for (int i = 0; i < 100; i++) {
        double faults = model->cache->has_tail ? 2 : 0;
        tails += model->cache->has_tail;
        set_faults(model, faults, faults);
        execute(model);
    }
    assert_int_equal(tails, 1);
    expect_plan(model, 3, 0.001);
}

static void brief_loops_get_equal_parts_and_long_leases(void **state)
{
    struct model *model = *state;
    model->iteration_ns[0] = 1;
    model->iteration_ns[1] = 3;
    repeat(model, 10);
    expect_plan(model, 1, 0);
    assert_int_equal(policy_cache_lease(model->cache, &model->machine, COUNT), POLICY_MAX_LEASE);
}

/* The second node has twice the throughput, and the first the larger caches. */
static void the_probes_counters_choose_the_node(void **state)
{
    struct model *model = *state;
    const struct {
        uint64_t misses;
        int node;
        enum policy_criterion criterion;
    } cases[] = {{0, 1, POLICY_BY_SPEED}, {2, 1, POLICY_BY_THROUGHPUT}, {4, 0, POLICY_BY_CACHE}};
    model->machine.miss_threshold = 3;
    for (unsigned i = 0; i < 2 * BASE_COUNT(cases); i++) {
        policy_cache_init(model->cache, &model->machine);
        model->misses = cases[i / 2].misses;
        set_faults(model, 1, 1);
        /* Then only the plan shows the faults, and nothing counts during a plan. */
        if (i % 2)
            model->probe_faults[0] = model->probe_faults[1] = 0;
        repeat(model, 10);
        assert_int_equal(model->cache->node, cases[i / 2].node);
        assert_int_equal(model->cache->criterion, cases[i / 2].criterion);
    }
}

static void start_next_run(struct model *model)
{
    double speeds[2];
    struct policy_outcome outcome = {.speeds = speeds};
    assert_true(policy_cache_outcome(model->cache, &model->machine, &outcome));
    policy_cache_init(model->cache, &model->machine);
    policy_cache_resume(model->cache, &model->machine, &outcome);
}

static void a_resumed_plan_needs_no_probe_until_it_is_wrong(void **state)
{
    struct model *model = *state;
    repeat(model, 10);
    start_next_run(model);
    expect_plan(model, 3, 0.001);
    repeat(model, 10);
    assert_int_equal(model->cache->probes, 0);
    start_next_run(model);
    model->iteration_ns[1] = model->iteration_ns[0];
    repeat(model, 20);
    expect_plan(model, 1, 0.06);
}

static void a_resumed_fallback_is_questioned_like_any_other(void **state)
{
    struct model *model = *state;
    set_faults(model, 1, 1);
    repeat(model, 1);
    start_next_run(model);
    assert_int_equal(model->cache->mode, POLICY_PLAN);
    assert_int_equal(model->cache->weights[0], 0);
    set_faults(model, 0, 0);
    repeat(model, 30);
    expect_plan(model, 3, 0.01);
}

static void a_loop_that_ran_once_is_probed_again(void **state)
{
    struct model *model = *state;
    repeat(model, 1);
    start_next_run(model);
    assert_int_equal(model->cache->mode, POLICY_PROBE);
    assert_float_equal(model->cache->speeds[0] / model->cache->speeds[1], 3, 0.01);
}

#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(finds_the_papers_ratios),
        MODEL_TEST(noise_does_not_flap),
        MODEL_TEST(one_outlier_changes_nothing),
        MODEL_TEST(drift_brings_new_probes),
        MODEL_TEST(faults_are_not_slowness),
        MODEL_TEST(a_short_time_among_faults_tells_no_speed),
        MODEL_TEST(first_transfer_is_not_thrashing),
        MODEL_TEST(data_that_settles_late_is_forgiven),
        MODEL_TEST(thrashing_falls_back_and_returns),
        MODEL_TEST(a_period_near_the_break_even_does_not_flap),
        MODEL_TEST(thrashing_that_the_probe_misses),
        MODEL_TEST(spread_never_falls_back),
        MODEL_TEST(given_speeds_win),
        MODEL_TEST(uneven_iterations_go_to_a_pool),
        MODEL_TEST(a_triangular_loop_never_tries_a_plan),
        MODEL_TEST(a_plan_that_is_a_little_off_gets_a_tail),
        MODEL_TEST(a_tail_that_moves_pages_is_dropped_for_good),
        MODEL_TEST(brief_loops_get_equal_parts_and_long_leases),
        MODEL_TEST(the_probes_counters_choose_the_node),
        MODEL_TEST(a_resumed_plan_needs_no_probe_until_it_is_wrong),
        MODEL_TEST(a_resumed_fallback_is_questioned_like_any_other),
        MODEL_TEST(a_loop_that_ran_once_is_probed_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
