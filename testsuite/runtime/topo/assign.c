/* The domains of unbound teams. binding.sh compares places with libgomp's. */
#include "runtime/topo/assign.h"
#include "support/unit.h"

#include <string.h>

#define MAX_DOMAINS 12

static struct topo_domain items[MAX_DOMAINS];

/* A digit for each domain's CPUs, and a slash between nodes. */
static struct topo_domains layout(const char *text)
{
    struct topo_domains domains = {.node_count = 1, .items = items};
    for (; *text; text++) {
        if (*text == '/')
            domains.node_count++;
        else
            items[domains.count++] =
                (struct topo_domain){.node = domains.node_count - 1, .cpu_count = *text - '0'};
    }
    return domains;
}

static void expect_team(const char *machine, unsigned home, const char *wanted)
{
    struct topo_domains domains = layout(machine);
    char found[32] = "";
    for (unsigned thread = 0; wanted[thread]; thread++)
        found[thread] = (char)('0' + topo_assign_domain(&domains, home, strlen(wanted), thread));
    assert_string_equal(found, wanted);
}

static void known_teams(void **state)
{
    (void)state;
    expect_team("44", 0, "0000");
    expect_team("44", 1, "111");
    expect_team("44", 0, "000111");
    expect_team("62", 0, "00000011");
    expect_team("121", 0, "00111122");
    expect_team("222", 1, "112200");
    expect_team("4/4", 0, "01");
    expect_team("9/1", 0, "01");
    expect_team("1/9", 0, "0111");
    expect_team("44/44", 0, "0022");
    expect_team("2/2/2", 0, "0");
    expect_team("11/11", 3, "3201");
}

static void check_team(const struct topo_domains *domains, unsigned home, unsigned size, unsigned cpus)
{
    unsigned threads[MAX_DOMAINS] = {0};
    unsigned previous = home;
    unsigned node_changes = 0;
    assert_int_equal(topo_assign_domain(domains, home, size, 0), home);
    for (unsigned thread = 0; thread < size; thread++) {
        unsigned domain = topo_assign_domain(domains, home, size, thread);
        assert_in_range(domain, 0, domains->count - 1);
        assert_true(domain == previous || threads[domain] == 0);
        node_changes += items[domain].node != items[previous].node;
        threads[previous = domain]++;
    }
    if (size >= domains->node_count)
        assert_int_equal(node_changes, domains->node_count - 1);
    for (unsigned i = 0; i < domains->count; i++) {
        if (size % cpus == 0)
            assert_int_equal(threads[i], size / cpus * items[i].cpu_count);
        if (size <= cpus)
            assert_in_range(threads[i], 0, items[i].cpu_count);
    }
}

static void random_layouts(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 400; round++) {
        struct topo_domains domains = {
            .count = 1 + unit_random(&seed) % MAX_DOMAINS, .node_count = 1, .items = items};
        unsigned cpus = 0;
        for (unsigned i = 0; i < domains.count; i++) {
            domains.node_count += i > 0 && round % 2 && unit_random(&seed) % 2;
            items[i] =
                (struct topo_domain){.node = domains.node_count - 1, .cpu_count = 1 + unit_random(&seed) % 9};
            cpus += items[i].cpu_count;
        }
        for (unsigned size = 1; size <= 2 * cpus; size++)
            check_team(&domains, unit_random(&seed) % domains.count, size, cpus);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(known_teams), cmocka_unit_test(random_layouts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
