/* Made-up trees of the kernel's files. */
#include "runtime/topo/sysfs.h"
#include "runtime/topo/machines.h"

#include <ftw.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[32];

__attribute__((format(printf, 2, 3))) static void put(const char *text, const char *format, ...)
{
    char path[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fprintf(file, "%s\n", text) > 0 && fclose(file) == 0);
}

static void put_cache(int cpu, int index, const char *level, const char *type, const char *size,
                      const char *list)
{
    put(level, "cpu/cpu%d/cache/index%d/level", cpu, index);
    put(type, "cpu/cpu%d/cache/index%d/type", cpu, index);
    put(size, "cpu/cpu%d/cache/index%d/size", cpu, index);
    put(list, "cpu/cpu%d/cache/index%d/shared_cpu_list", cpu, index);
}

static struct topo_machine read_cpus(uint64_t mask)
{
    return topo_sysfs_read(root, &(struct settings_cpus){{mask}});
}

static void two_sockets_with_siblings_far_apart(void **state)
{
    (void)state;
    static const char *const cores[] = {"0,4", "1,5", "2,6", "3,7"}, *const sockets[] = {"0-1,4-5",
                                                                                         "2-3,6-7"};
    put("0-7", "cpu/online");
    for (int cpu = 0; cpu < 8; cpu++) {
        const char *core = cores[cpu % 4], *socket = sockets[cpu % 4 / 2];
        put(core, "cpu/cpu%d/topology/thread_siblings_list", cpu);
        put(socket, "cpu/cpu%d/topology/core_siblings_list", cpu);
        put_cache(cpu, 0, "1", "Data", "32K", core);
        put_cache(cpu, 1, "2", "Unified", "512K", core);
        put_cache(cpu, 2, "3", "Unified", "8192K", socket);
    }
    put("0,8-9,250", "node/online");
    put(sockets[0], "node/node0/cpulist");
    put(sockets[1], "node/node8/cpulist");
    put("", "node/node9/cpulist");
    put("0-7", "node/node250/cpulist");

    static const int wanted[][4] = {{0, 0, 0, 0}, {4, 0, 0, 0}, {5, 1, 0, 0},
                                    {2, 2, 2, 8}, {3, 3, 2, 8}, {7, 3, 2, 8}};
    struct topo_machine machine = read_cpus(0xbd);
    assert_int_equal(machine.count, 6);
    for (unsigned i = 0; i < machine.count; i++) {
        const struct topo_cpu *cpu = &machine.items[i];
        assert_memory_equal(((int[]){cpu->number, cpu->core, cpu->socket, cpu->numa_node}), wanted[i],
                            sizeof *wanted);
        assert_true(cpu->l3 == cpu->socket && cpu->cache == cpu->socket);
        assert_true(cpu->cache_kib == 2048 && cpu->kind == 0 && cpu->speed == 1);
    }
    free(machine.items);
}

/* The capacities tell nothing here, and the fastest CPU is not among those allowed. */
static void kinds_of_cores_without_an_l3(void **state)
{
    (void)state;
    static const char *const frequencies[] = {"5000000", "4800000", "2500000", "2500000"};
    put("0-3", "cpu/online");
    for (int cpu = 0; cpu < 4; cpu++) {
        put("1024", "cpu/cpu%d/cpu_capacity", cpu);
        put(frequencies[cpu], "cpu/cpu%d/cpufreq/cpuinfo_max_freq", cpu);
        put_cache(cpu, 0, "2", "Unified", "1024K", cpu < 2 ? "0-1" : "2-3");
        put_cache(cpu, 1, "2", "Instruction", "64K", "0-3");
    }
    struct topo_machine machine = read_cpus(0x6);
    const struct topo_cpu *fast = &machine.items[0], *slow = &machine.items[1];
    assert_true(fast->kind == 0 && fast->speed == 1 && fast->cache == 0 && fast->cache_kib == 512);
    assert_true(slow->kind == 1 && slow->speed == 0.5 && slow->cache == 2 && slow->l3 == fast->l3);
    free(machine.items);
}

static void no_files(void **state)
{
    (void)state;
    struct topo_machine machine = read_cpus(0x12);
    assert_int_equal(machine.count, 2);
    assert_true(machine.items[0].core == 1 && machine.items[1].core == 4);
    assert_true(machine.items[0].l3 == machine.items[1].l3 && machine.items[1].speed == 1);
    free(machine.items);
}

static int make_root(void **state)
{
    (void)state;
    strcpy(root, "/tmp/openpop-sysfs-XXXXXX");
    return mkdtemp(root) ? chdir(root) : -1;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(two_sockets_with_siblings_far_apart, make_root, remove_root),
        cmocka_unit_test_setup_teardown(kinds_of_cores_without_an_l3, make_root, remove_root),
        cmocka_unit_test_setup_teardown(no_files, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
