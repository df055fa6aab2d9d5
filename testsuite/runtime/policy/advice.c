/* What a run's placements advise for the next. */
#include "runtime/policy/advice.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/base/compiler.h"

static const char regions[POLICY_SCOPES + 1];
static struct policy_advice advice[POLICY_SCOPES];

static struct policy_decision ran(const void *region, uint64_t nodes, double seconds, double alone)
{
    return (struct policy_decision){
        .region = region, .epoch = {.nodes = {{nodes}}, .wall_ns = seconds * 1e9, .alone_ns = alone * 1e9}};
}

static void expect_advice(unsigned index, const void *region, uint64_t nodes)
{
    assert_ptr_equal(advice[index].region, region);
    assert_int_equal(advice[index].nodes.words[0], nodes);
}

static void a_run_too_short_to_measure_gives_none(void **state)
{
    (void)state;
    assert_int_equal(policy_advise((struct policy_decision[]){ran(NULL, 3, 0, 0)}, 1, advice), 0);
}

static void epochs_add_up_and_gains_weigh_more(void **state)
{
    (void)state;
    struct policy_decision run[] = {ran(NULL, 1, 2, 2), ran(NULL, 3, 3, 2.9), ran(NULL, 1, 2, 2)};
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), 1);
    expect_advice(0, NULL, 1);
    run[1] = ran(NULL, 3, 1, 1.5);
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), 1);
    expect_advice(0, NULL, 3);
    assert_float_equal(advice[0].speedup, 1.5, 1e-6);
}

static void regions_that_differ_get_their_own(void **state)
{
    (void)state;
    struct policy_decision run[] = {ran(NULL, 3, 0.03, 0.01), ran(&regions[0], 3, 0.02, 0.001),
                                    ran(&regions[0], 1, 20, 20), ran(&regions[1], 3, 1, 2)};
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), 2);
    expect_advice(0, NULL, 1);
    expect_advice(1, &regions[1], 3);

    /* A gain within the noise must not keep the team from being sized for one node. */
    run[3] = ran(&regions[1], 3, 1, 1.05);
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), 1);
    expect_advice(0, NULL, 1);

    run[0] = ran(NULL, 3, 1, 1.8);
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), 2);
    expect_advice(0, NULL, 3);
    expect_advice(1, &regions[0], 1);
}

static void there_is_no_more_advice_than_scopes(void **state)
{
    (void)state;
    struct policy_decision run[BASE_COUNT(regions) + 1] = {ran(NULL, 3, 100, 200)};
    for (unsigned i = 0; i < BASE_COUNT(regions); i++)
        run[i + 1] = ran(&regions[i], 1, 1, 1);
    assert_int_equal(policy_advise(run, BASE_COUNT(run), advice), POLICY_SCOPES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_too_short_to_measure_gives_none),
        cmocka_unit_test(epochs_add_up_and_gains_weigh_more),
        cmocka_unit_test(regions_that_differ_get_their_own),
        cmocka_unit_test(there_is_no_more_advice_than_scopes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
