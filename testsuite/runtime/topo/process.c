/* The process's own topology: the real machine, then a made-up job, then the machine again. */
#include "runtime/topo/machines.h"
#include "tools/launch/bootstrap/partition.h"

#include <sched.h>
#include <unistd.h>

static struct settings_cpus original;

static void expect_mask(const struct settings_cpus *wanted)
{
    struct settings_cpus found = topo_thread_cpus();
    assert_memory_equal(&found, wanted, sizeof found);
}

static void loading_disturbs_nothing(void **state)
{
    (void)state;
    struct settings_cpus one = {0};
    settings_cpus_add(&one, settings_cpus_next(&original, -1));
    assert_int_equal(sched_setaffinity(0, sizeof one, (cpu_set_t *)&one), 0);
    char **environment = environ;

    assert_memory_equal(&topo_machine()->cpus, &original, sizeof original);
    assert_int_equal(topo_cpu_count(), settings_cpus_count(&original));
    assert_ptr_equal(environ, environment);
    assert_null(getenv("HWLOC_PLUGINS_PATH"));
    expect_mask(&one);

    struct topo_machine masked = topo_machine_load(NULL, NULL, &one);
    assert_int_equal(masked.count, 1);
    free(masked.items);
}

static void a_bad_description_gives_the_real_machine(void **state)
{
    (void)state;
    assert_int_equal(setenv("HWLOC_XMLFILE", "/proc/self/status", 1), 0);
    struct topo_machine machine = topo_machine_load("no such:machine", "/proc/self/status", &original);
    assert_int_equal(unsetenv("HWLOC_XMLFILE"), 0);
    assert_memory_equal(&machine.cpus, &original, sizeof original);
    assert_int_equal(machine.items[0].cache_kib, topo_machine()->items[0].cache_kib);
    free(machine.items);
}

static void binds_and_unbinds(void **state)
{
    (void)state;
    assert_int_equal(topo_binding(), TOPO_BIND_PLACES);
    const struct topo_places *places = topo_places();
    assert_int_equal(places->count, topo_cpu_count());
    for (unsigned i = 0; i < places->count; i++) {
        topo_bind_to_place(i);
        expect_mask(&places->items[i].cpus);
    }
    topo_bind_to_domain(0);
    expect_mask(&topo_domains()->items[0].cpus);
    topo_unbind();
    expect_mask(&original);
}

static void describes_a_share(void **state)
{
    (void)state;
    struct settings_cpus shares[2];
    assert_int_equal(bootstrap_partition_cpus(2, shares), topo_cpu_count() < 2);
    struct job_domain domain;
    assert_int_equal(bootstrap_partition_domains(&shares[1], 5, &domain, 1), 1);
    assert_int_equal(domain.node, 5);
    assert_int_equal(domain.cpu_count, settings_cpus_count(&shares[1]));
    assert_memory_equal(domain.cpus, &shares[1], sizeof domain.cpus);
}

static void expect_job_places(const char *text, const char *wanted, const char *domains)
{
    struct settings_division division = division_of("OMP_PLACES", text);
    struct topo_places places = topo_divide_places(NULL, topo_domains(), &division);
    expect_sets(&places.items->cpus, sizeof *places.items, places.count, wanted);
    for (unsigned i = 0; i < places.count; i++) {
        assert_int_equal(places.items[i].domain, domains[i] - '0');
        assert_int_equal(places.items[i].node, domains[i] != '0');
    }
    free(places.items);
    free(division.list.sets);
}

static void a_job_counts_every_node(void **state)
{
    (void)state;
    static const struct job_domain domains[] = {
        {.node = 0, .cpu_count = 2, .cpus = {0x3}},
        {.node = 1, .cpu_count = 2, .cpus = {0x3}},
        {.node = 1, .cpu_count = 3, .cpus = {0x1c}, .numa_node = 1},
    };
    static const struct job job = {.node_count = 2, .domain_count = 3, .domains = domains};
    job_current = &job;
    assert_int_equal(topo_cpu_count(), 7);
    assert_int_equal(topo_default_team_size(), 7);
    assert_int_equal(topo_domains()->count, 3);
    assert_int_equal(topo_places()->count, 7);
    assert_int_equal(settings_initial_icvs().schedule.kind, SETTINGS_HETPROBE);
    expect_job_places("domains", "{0:2},{0:2},{2:3}", "012");
    expect_job_places("cores(5)", "0,1,0,1,2", "00112");
    expect_job_places("sockets", "{0:2},{0:5}", "02");
    expect_job_places("{1},{4}", "1,1,4", "012");

    job_current = NULL;
    assert_int_equal(topo_domains()->node_count, 1);
    assert_in_range(topo_default_team_size(), 1, settings_cpus_count(&original));
    assert_int_equal(settings_initial_icvs().schedule.kind, SETTINGS_DYNAMIC);
}

int main(void)
{
    if (clearenv() != 0 || setenv("OMP_PLACES", "threads", 1) != 0)
        return 1;
    topo_startup();
    original = topo_thread_cpus();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_disturbs_nothing),
        cmocka_unit_test(a_bad_description_gives_the_real_machine),
        cmocka_unit_test(binds_and_unbinds),
        cmocka_unit_test(describes_a_share),
        cmocka_unit_test(a_job_counts_every_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
