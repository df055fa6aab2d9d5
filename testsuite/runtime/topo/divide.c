/* Domains, places and shares of synthetic machines. */
#include "runtime/topo/machines.h"
#include "tools/launch/bootstrap/partition.h"

#include <hwloc.h>
#include <unistd.h>

#define SERVER "package:2 group:2 [numa] l3:6(size=32MiB) core:8 pu:2"

static struct topo_domains domains_of(const struct topo_machine *machine, const char *text)
{
    struct settings_division division = division_of("OPENPOP_DOMAINS", text);
    struct topo_domains domains = topo_divide_domains(machine, &division);
    free(division.list.sets);
    return domains;
}

static void expect_domains(const struct topo_machine *machine, const char *text, const char *wanted)
{
    struct topo_domains domains = domains_of(machine, text);
    expect_sets(&domains.items->cpus, sizeof *domains.items, domains.count, wanted);
    free(domains.items);
}

static void expect_places(const struct topo_machine *machine, const char *text, const char *wanted)
{
    struct topo_domains domains = domains_of(machine, "auto");
    struct settings_division division = division_of("OMP_PLACES", text);
    struct topo_places places = topo_divide_places(machine, &domains, &division);
    expect_sets(&places.items->cpus, sizeof *places.items, places.count, wanted);
    for (unsigned i = 0; i < places.count; i++)
        assert_true(settings_cpus_shared(&places.items[i].cpus, &domains.items[places.items[i].domain].cpus));
    free(places.items);
    free(division.list.sets);
    free(domains.items);
}

static void expect_shares(const struct topo_machine *machine, unsigned count, const char *wanted)
{
    struct settings_cpus shares[JOB_MAX_NODES];
    assert_int_equal(bootstrap_partition_machine(machine, &(struct settings_division){0}, count, shares),
                     count > machine->count);
    expect_sets(shares, sizeof *shares, count, wanted);
}

static void a_server_of_384_threads(void **state)
{
    (void)state;
    struct topo_machine machine = synthetic(SERVER);
    expect_domains(&machine, "auto", "{0:16}:24:16");
    expect_domains(&machine, "l3", "{0:16}:24:16");
    expect_domains(&machine, "numa", "{0:96}:4:96");
    expect_domains(&machine, "socket", "{0:192}:2:192");
    expect_domains(&machine, "kind", "{0:384}");
    expect_domains(&machine, "{380:8},{500},{0},{0,1}", "{380:4},{0},{0,1}");
    expect_domains(&machine, "{500}", "{0:16}:24:16");
    expect_places(&machine, "threads", "0:384");
    expect_places(&machine, "cores", "{0,1}:192:2");
    expect_places(&machine, "cores(3)", "{0,1}:3:2");
    expect_places(&machine, "ll_caches", "{0:16}:24:16");
    expect_places(&machine, "numa_domains(9)", "{0:96}:4:96");
    expect_places(&machine, "sockets", "{0:192}:2:192");
    expect_places(&machine, "domains(2)", "{0:16}:2:16");
    expect_places(&machine, "{383:2},{384},{20}", "{383},{20}");
    expect_shares(&machine, 2, "{0:192}:2:192");
    expect_shares(&machine, 3, "{0:128}:3:128");
    expect_shares(&machine, 48, "{0:8}:48:8");

    struct topo_domains domains = domains_of(&machine, "{96:16},{90:12}");
    assert_int_equal(domains.items[0].numa_node, 1);
    assert_int_equal(domains.items[0].cache_kib, 2048);
    assert_int_equal(domains.items[0].cpu_count, 16);
    assert_int_equal(domains.items[1].numa_node, -1);
    free(domains.items);
    free(machine.items);
}

static void siblings_far_apart_in_number(void **state)
{
    (void)state;
    struct topo_machine machine = synthetic("package:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)");
    expect_domains(&machine, "auto", "{0:4:2},{1:4:2}");
    expect_places(&machine, "threads", "0,4,2,6,1,5,3,7");
    expect_places(&machine, "cores", "{0,4},{2,6},{1,5},{3,7}");
    expect_shares(&machine, 3, "{0,4},{2,6},{1:4:2}");
    expect_shares(&machine, 10, "0,4,2,6,1,5,3,7,0,4");
    free(machine.items);
}

static void a_socket_for_each_core_is_one_domain(void **state)
{
    (void)state;
    struct topo_machine machine = synthetic("package:8 l3:1 core:1 pu:1");
    expect_domains(&machine, "auto", "{0:8}");
    expect_domains(&machine, "socket", "0:8");
    free(machine.items);
}

static void add_kind(hwloc_topology_t topology, const char *cpus, const char *megahertz)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(set, cpus);
    struct hwloc_info_s info = {"FrequencyMaxMHz", (char *)megahertz};
    assert_int_equal(hwloc_cpukinds_register(topology, set, -1, 1, &info, 0), 0);
    hwloc_bitmap_free(set);
}

/* Slow cores have the low numbers, and two of the fast ones are a little faster still. */
static struct topo_machine hybrid(void)
{
    char path[] = "/tmp/openpop-machine-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, "package:1 l3:1 core:14 pu:1");
    hwloc_topology_load(topology);
    add_kind(topology, "0-7", "2500");
    add_kind(topology, "8-11", "4800");
    add_kind(topology, "12-13", "5000");
    assert_int_equal(hwloc_topology_export_xml(topology, path, 0), 0);
    hwloc_topology_destroy(topology);
    struct topo_machine machine = topo_machine_load(NULL, path, topo_process_cpus());
    unlink(path);
    return machine;
}

static void fast_cores_come_first(void **state)
{
    (void)state;
    struct topo_machine machine = hybrid();
    expect_domains(&machine, "auto", "{8:6},{0:8}");
    expect_domains(&machine, "kind", "{8:6},{0:8}");
    expect_domains(&machine, "l3", "{0:14}");
    expect_places(&machine, "domains", "{8:6},{0:8}");
    expect_shares(&machine, 2, "{8:6},{0:8}");
    struct topo_domains domains = domains_of(&machine, "auto");
    assert_true(domains.items[0].kind == 0 && domains.items[0].speed == 1);
    assert_true(domains.items[1].kind == 1 && domains.items[1].speed == 0.5);
    free(domains.items);
    free(machine.items);
}

static void shares_cover_uneven_machines_once(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 300; round++) {
        struct topo_machine machine = {0};
        struct topo_cpu cpu = {0};
        for (int left = 1 + (int)(unit_random(&seed) % 100); left > 0; left--, cpu.number++) {
            if (unit_random(&seed) % 2) {
                cpu.core = cpu.number;
                cpu.l3 = unit_random(&seed) % 6 ? cpu.l3 : cpu.number;
            }
            topo_machine_add(&machine, cpu);
        }
        unsigned count = 1 + unit_random(&seed) % machine.count % JOB_MAX_NODES;
        struct settings_cpus shares[JOB_MAX_NODES];
        struct settings_cpus all = {0};
        assert_false(bootstrap_partition_machine(&machine, &(struct settings_division){0}, count, shares));
        for (unsigned i = 0; i < count; i++) {
            assert_true(settings_cpus_count(&shares[i]) > 0);
            assert_int_equal(settings_cpus_shared(&shares[i], &all), 0);
            settings_cpus_join(&all, &shares[i]);
        }
        assert_memory_equal(&all, &machine.cpus, sizeof all);
        free(machine.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_of_384_threads),
        cmocka_unit_test(siblings_far_apart_in_number),
        cmocka_unit_test(a_socket_for_each_core_is_one_domain),
        cmocka_unit_test(fast_cores_come_first),
        cmocka_unit_test(shares_cover_uneven_machines_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
