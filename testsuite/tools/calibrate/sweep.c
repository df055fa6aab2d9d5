/* The break-even that follows from a sweep. */
#include "tools/calibrate/sweep.h"

#include "common/base/compiler.h"
#include "support/unit.h"

#define BREAK_EVEN(points) calibrate_sweep_break_even_ns(points, BASE_COUNT(points))

static void lies_between_two_points(void **state)
{
    (void)state;
    const struct calibrate_sweep_point recorded[] = {{34200, 0.27},  {41500, 0.44},  {61700, 0.70},
                                                     {110900, 1.04}, {249400, 1.26}, {492200, 1.49},
                                                     {918700, 1.76}};
    assert_in_range(BREAK_EVEN(recorded), 148600, 148700);
}

static void one_outlier_does_not_move_it(void **state)
{
    (void)state;
    const struct calibrate_sweep_point noisy[] = {{100, 1.5},  {200, 0.6},  {400, 1.0}, {800, 1.2},
                                                  {1600, 1.5}, {3200, 0.9}, {6400, 1.9}};
    assert_in_range(BREAK_EVEN(noisy), 599, 600);
}

static void nodes_may_always_or_never_gain(void **state)
{
    (void)state;
    const struct calibrate_sweep_point always[] = {{100, 1.5}, {200, 1.8}};
    const struct calibrate_sweep_point never[] = {{100, 0.5}, {200, 1.05}, {400, 1.04}, {800, 1.2}};
    assert_int_equal(BREAK_EVEN(always), 100);
    assert_int_equal(BREAK_EVEN(never), 0);
    assert_int_equal(calibrate_sweep_break_even_ns(never, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lies_between_two_points),
        cmocka_unit_test(one_outlier_does_not_move_it),
        cmocka_unit_test(nodes_may_always_or_never_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
