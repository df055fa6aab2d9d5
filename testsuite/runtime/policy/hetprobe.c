/* HetProbe's single decisions. */
#include <math.h>

#include "runtime/loop/hetprobe_plan.h"
#include "runtime/policy/cache.h"
#include "support/unit.h"

/* The research system: a Xeon and a ThunderX. */
static const struct policy_domain paper_domains[] = {{0, 16, 1024}, {1, 96, 341}};
static const struct policy_machine paper = {
    .domain_count = 2, .domains = paper_domains, .miss_threshold = 3, .prices.fetch_ns = 30000};

static uint64_t part_size(const struct policy_machine *machine, const uint32_t *weights, unsigned domain,
                          unsigned rank, struct loop_range whole)
{
    struct policy_share share = policy_share_of(machine, weights, domain, rank);
    return loop_range_size(loop_plan_part(&share, whole));
}

static void twenty_thousand_iterations(void **state)
{
    (void)state;
    const struct policy_domain domains[] = {{0, 4, 0}, {1, 16, 0}};
    const struct policy_machine machine = {.domain_count = 2, .domains = domains, .probe_share = 0.1};
    assert_int_equal(policy_probe_size(20000, 20, machine.probe_share), 100);

    struct policy_cache *cache = test_malloc(policy_cache_size(&machine));
    policy_cache_init(cache, &machine);
    const struct policy_sample samples[] = {{.iterations = 400, .busy_ns = 4 * UINT64_C(500000)},
                                            {.iterations = 1600, .busy_ns = 16 * UINT64_C(1500000)}};
    policy_cache_probed(cache, &machine, samples, 18000);
    struct loop_range rest = {2000, 20000};
    for (unsigned rank = 0; rank < 4; rank++)
        assert_in_range(part_size(&machine, cache->weights, 0, rank, rest), 1928, 1929);
    for (unsigned rank = 0; rank < 16; rank++)
        assert_in_range(part_size(&machine, cache->weights, 1, rank, rest), 642, 643);
    test_free(cache);
}

static void probes_fit_the_loop(void **state)
{
    (void)state;
    assert_int_equal(policy_probe_size(7, 4, 0.1), 0);
    assert_int_equal(policy_probe_size(8, 4, 0.1), 1);
    assert_int_equal(policy_probe_size(103, 4, 1), 25);
    assert_int_equal(policy_probe_size(UINT64_MAX, 1, 1), UINT64_MAX);
}

static void shares_tile(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct policy_domain domains[6];
        double speeds[6];
        uint32_t weights[6];
        struct policy_machine machine = {.domain_count = 1 + unit_random(&seed) % 6, .domains = domains};
        for (unsigned d = 0; d < machine.domain_count; d++) {
            domains[d] = (struct policy_domain){d / 2, (d == 0) + unit_random(&seed) % 7, 0};
            speeds[d] = round % 3 ? exp((double)(unit_random(&seed) % 1500) / 100) : 1;
        }
        int node = round % 5 ? POLICY_ALL_NODES : (int)policy_best_node(&machine, speeds, POLICY_BY_SPEED);
        policy_weigh(&machine, speeds, node, weights);
        uint64_t end = unit_random(&seed) >> unit_random(&seed) % 64;
        uint64_t next = end / 10;
        for (unsigned d = 0; d < machine.domain_count; d++)
            for (unsigned rank = 0; rank < domains[d].threads; rank++) {
                struct policy_share share = policy_share_of(&machine, weights, d, rank);
                struct loop_range part = loop_plan_part(&share, (struct loop_range){end / 10, end});
                if (part.begin == part.end)
                    continue;
                assert_true(node == POLICY_ALL_NODES || domains[d].node == (unsigned)node);
                assert_int_equal(part.begin, next);
                next = part.end;
            }
        assert_int_equal(next, end);
    }
}

static void break_even_follows_the_link(void **state)
{
    (void)state;
    struct policy_machine machine = paper;
    struct policy_sample quick = {.busy_ns = 1300000, .faults = 10, .fault_ns = 300000};
    struct policy_sample contended = {.busy_ns = 4000000, .faults = 10, .fault_ns = 3000000};
    assert_int_equal(policy_fault_period_ns(&quick), 100000);
    assert_int_equal(policy_fault_period_ns(&contended), 100000);
    assert_true(isinf(policy_fault_period_ns(&(struct policy_sample){.busy_ns = 5})));
    assert_int_equal(policy_break_even_ns(&machine, &quick), 90000);
    assert_int_equal(policy_break_even_ns(&machine, &contended), 600000);
    machine.prices = (struct policy_prices){30000, 7600000, true};
    assert_int_equal(policy_break_even_ns(&machine, &contended), 7600000);
}

static unsigned node_for(const double *speeds, uint64_t instructions, uint64_t misses)
{
    struct policy_sample total = {.instructions = instructions, .misses = misses};
    return policy_best_node(&paper, speeds, policy_node_criterion(&paper, &total));
}

static void one_node_of_the_papers_machine(void **state)
{
    (void)state;
    assert_int_equal(node_for((double[]){3, 1}, 1000000, 3100), 0);
    assert_int_equal(node_for((double[]){3, 1}, 1000000, 2900), 1);
    assert_int_equal(node_for((double[]){3, 1}, 0, 0), 1);
    assert_int_equal(node_for((double[]){8, 1}, 0, 0), 0);
    /* A near tie stays at home. */
    assert_int_equal(node_for((double[]){5.5, 1}, 0, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twenty_thousand_iterations),
        cmocka_unit_test(probes_fit_the_loop),
        cmocka_unit_test(shares_tile),
        cmocka_unit_test(break_even_follows_the_link),
        cmocka_unit_test(one_node_of_the_papers_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
