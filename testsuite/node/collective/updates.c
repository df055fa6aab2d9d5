#include "node/collective/updates.h"
#include "support/unit.h"

enum {
    KEY = 77
};

static struct collective_updates updates;

static int reset(void **state)
{
    (void)state;
    updates = (struct collective_updates){0};
    return 0;
}

/* Runs the phase, which updates one page. Returns whether it had a plan. */
static bool run(uint64_t page, bool fails_in_turns)
{
    const struct collective_record *plan = collective_updates_plan(&updates, KEY);
    struct collective_outcome outcome = {.updated = {1, {page}},
                                         .failed = plan && fails_in_turns,
                                         .waited = plan && collective_pages_has(&plan->pages, page)};
    collective_updates_learn(&updates, KEY, &outcome);
    return plan;
}

static unsigned count_plans(unsigned runs, uint64_t stride, bool fails_in_turns)
{
    unsigned plans = 0;
    for (unsigned i = 0; i < runs; i++)
        plans += run(5 + i * stride, fails_in_turns);
    return plans;
}

static void one_run_is_enough_to_learn(void **state)
{
    (void)state;
    assert_int_equal(count_plans(100, 0, false), 99);
    assert_null(collective_updates_plan(&updates, KEY + 1));
    run(6, false);
    assert_int_equal(collective_updates_plan(&updates, KEY)->pages.count, 2);
}

static void updates_in_mid_phase_make_no_plan(void **state)
{
    (void)state;
    collective_updates_learn(&updates, KEY,
                             &(struct collective_outcome){.updated = {1, {5}}, .failed = true});
    assert_null(collective_updates_plan(&updates, KEY));
}

static void a_plan_that_fails_is_seldom_tried(void **state)
{
    (void)state;
    assert_int_equal(count_plans(30000, 0, true), 6);
}

static void so_is_one_for_pages_that_never_repeat(void **state)
{
    (void)state;
    assert_int_equal(count_plans(30000, 1, false), 3 * 6);
}

static void so_is_one_that_other_phases_push_out(void **state)
{
    (void)state;
    unsigned plans = 0;
    for (int round = 0; round < 100; round++) {
        plans += count_plans(2, 0, true);
        for (uint64_t other = 1; other <= 4 * COLLECTIVE_RECORDS; other++)
            collective_updates_learn(&updates, KEY + other,
                                     &(struct collective_outcome){.updated = {1, {6}}});
    }
    assert_in_range(plans, 1, 4);
}

static void a_rare_failure_costs_one_run(void **state)
{
    (void)state;
    count_plans(2, 0, false);
    for (int i = 0; i < 10; i++) {
        assert_true(run(5, true));
        assert_int_equal(count_plans(50, 0, false), 49);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(one_run_is_enough_to_learn, reset),
        cmocka_unit_test_setup(updates_in_mid_phase_make_no_plan, reset),
        cmocka_unit_test_setup(a_plan_that_fails_is_seldom_tried, reset),
        cmocka_unit_test_setup(so_is_one_for_pages_that_never_repeat, reset),
        cmocka_unit_test_setup(so_is_one_that_other_phases_push_out, reset),
        cmocka_unit_test_setup(a_rare_failure_costs_one_run, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
