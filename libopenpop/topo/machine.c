/* The only user of hwloc. */
#include "topo/machine.h"

#include "base/alloc.h"
#include "base/message.h"
#include "settings/overlay.h"
#include "settings/settings.h"

#include <errno.h>
#include <hwloc.h>
#include <pthread.h>
#include <stdlib.h>

/* Equal cores differ by a few percent in their highest frequency. Closer than this they are one kind. */
#define SAME_KIND_RATIO 0.88

static int call_init(void *topology)
{
    return hwloc_topology_init(topology);
}

static int call_load(void *topology)
{
    return hwloc_topology_load(topology);
}

static hwloc_topology_t open_topology(void)
{
    /* The plugins find I/O devices and take most of the time. hwloc looks for them whenever no topology
     * exists, so the program's own get them once ours is destroyed. */
    hwloc_topology_t topology;
    if (settings_overlay("HWLOC_PLUGINS_PATH=/dev/null", call_init, &topology) != 0)
        base_fatal("cannot start hwloc: %m");
    /* The x86 component binds the calling thread to each CPU in turn. */
    (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    (void)hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    (void)hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
    (void)hwloc_topology_set_type_filter(topology, HWLOC_OBJ_DIE, HWLOC_TYPE_FILTER_KEEP_NONE);
#if HWLOC_API_VERSION >= 0x00020800
    (void)hwloc_topology_set_flags(topology,
                                   HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS);
#endif
    return topology;
}

static hwloc_topology_t load_described(const char *variable, const char *text,
                                       int (*describe)(hwloc_topology_t, const char *))
{
    hwloc_topology_t topology = open_topology();
    if (describe(topology, text) == 0 && hwloc_topology_load(topology) == 0)
        return topology;
    settings_warn_refused(variable, text);
    hwloc_topology_destroy(topology);
    return NULL;
}

static hwloc_topology_t load_topology(const char *synthetic, const char *xml_file)
{
    hwloc_topology_t topology = NULL;
    if (synthetic)
        topology = load_described("HWLOC_SYNTHETIC", synthetic, hwloc_topology_set_synthetic);
    if (!topology && xml_file)
        topology = load_described("HWLOC_XMLFILE", xml_file, hwloc_topology_set_xml);
    if (topology)
        return topology;
    topology = open_topology();
    /* With HWLOC_COMPONENTS set, hwloc does not try those two variables again. */
    if ((synthetic || xml_file ? settings_overlay("HWLOC_COMPONENTS=-x86", call_load, topology)
                               : call_load(topology)) == 0)
        return topology;
    base_warn("hwloc cannot describe this machine (%m); treating it as one domain");
    hwloc_topology_destroy(topology);
    return NULL;
}

static int numa_node_of(hwloc_obj_t object)
{
    while (object && !object->memory_first_child)
        object = object->parent;
    while (object && object->type != HWLOC_OBJ_NUMANODE)
        object = object->memory_first_child;
    return object ? (int)object->os_index : -1;
}

static struct topo_cpu describe_cpu(hwloc_obj_t unit)
{
    int number = (int)unit->os_index;
    struct topo_cpu cpu = {
        .number = number, .core = number, .cache = -1, .l3 = -1, .numa_node = numa_node_of(unit), .speed = 1};
    for (hwloc_obj_t object = unit->parent; object; object = object->parent) {
        int first = hwloc_bitmap_first(object->cpuset);
        if (object->type == HWLOC_OBJ_CORE)
            cpu.core = first;
        if (object->type == HWLOC_OBJ_PACKAGE)
            cpu.socket = first;
        if (object->type == HWLOC_OBJ_L3CACHE)
            cpu.l3 = first;
        if (hwloc_obj_type_is_dcache(object->type)) {
            cpu.cache = first;
            cpu.cache_kib = object->attr->cache.size / 1024 / hwloc_bitmap_weight(object->cpuset);
        }
    }
    if (cpu.cache < 0)
        cpu.cache = cpu.socket;
    if (cpu.l3 < 0)
        cpu.l3 = cpu.socket;
    return cpu;
}

/* 0 if hwloc does not know it. */
static double kind_attribute(hwloc_topology_t topology, unsigned kind, const char *name)
{
    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    (void)hwloc_cpukinds_get_info(topology, kind, NULL, NULL, &count, &infos, 0);
    for (unsigned i = 0; i < count; i++)
        if (strcmp(infos[i].name, name) == 0)
            return (double)strtoul(infos[i].value, NULL, 10);
    return 0;
}

/* The best attribute that tells the fastest kind from the slowest, or else any that both have. */
static const char *speed_attribute(hwloc_topology_t topology, unsigned fastest)
{
    static const char *const names[] = {"LinuxCapacity", "FrequencyMaxMHz", "FrequencyBaseMHz", NULL};
    const char *known = NULL;
    for (const char *const *name = names; *name; name++) {
        double low = kind_attribute(topology, 0, *name);
        double high = kind_attribute(topology, fastest, *name);
        if (low > 0 && low < high * SAME_KIND_RATIO)
            return *name;
        if (low > 0 && low < high)
            known = *name;
    }
    return known;
}

/* hwloc lists kinds from the slowest to the fastest. */
static void describe_kinds(hwloc_topology_t topology, struct topo_machine *machine)
{
    int count = hwloc_cpukinds_get_nr(topology, 0);
    hwloc_bitmap_t members = count > 1 ? hwloc_bitmap_alloc() : NULL;
    if (!members)
        return;
    const char *attribute = speed_attribute(topology, count - 1);
    double top = attribute ? kind_attribute(topology, count - 1, attribute) : 0;
    unsigned kind = 0;
    double kind_speed = 1;
    for (int index = count - 1; index >= 0; index--) {
        double speed = attribute ? kind_attribute(topology, index, attribute) / top : 0;
        if (index < count - 1 && speed < kind_speed * SAME_KIND_RATIO) {
            kind++;
            kind_speed = speed > 0 ? speed : kind_speed;
        }
        (void)hwloc_cpukinds_get_info(topology, index, members, NULL, NULL, NULL, 0);
        for (struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++) {
            if (hwloc_bitmap_isset(members, cpu->number)) {
                cpu->kind = kind;
                cpu->speed = kind_speed;
            }
        }
    }
    hwloc_bitmap_free(members);
}

static int compare_cpus(const void *left, const void *right)
{
    const struct topo_cpu *a = left;
    const struct topo_cpu *b = right;
    if (a->socket != b->socket)
        return a->socket - b->socket;
    return a->core != b->core ? a->core - b->core : a->number - b->number;
}

void topo_machine_add(struct topo_machine *machine, struct topo_cpu cpu)
{
    if (settings_cpus_has(&machine->cpus, cpu.number))
        return;
    if ((machine->count & (machine->count - 1)) == 0)
        machine->items = base_resize(machine->items, 2 * (size_t)machine->count, sizeof cpu);
    machine->items[machine->count++] = cpu;
    settings_cpus_add(&machine->cpus, cpu.number);
}

struct topo_machine topo_machine_load(const char *synthetic, const char *xml_file,
                                      const struct settings_cpus *allowed)
{
    struct topo_machine machine = {0};
    hwloc_topology_t topology = load_topology(synthetic, xml_file);
    if (topology) {
        bool real = hwloc_topology_is_thissystem(topology);
        for (hwloc_obj_t unit = NULL; (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit));)
            if (real ? settings_cpus_has(allowed, unit->os_index) : unit->os_index < SETTINGS_MAX_CPUS)
                topo_machine_add(&machine, describe_cpu(unit));
        describe_kinds(topology, &machine);
        hwloc_topology_destroy(topology);
    }
    if (machine.count > 0) {
        qsort(machine.items, machine.count, sizeof *machine.items, compare_cpus);
        return machine;
    }
    SETTINGS_EACH_CPU (cpu, allowed)
        topo_machine_add(&machine,
                         (struct topo_cpu){.number = cpu, .core = cpu, .numa_node = -1, .speed = 1});
    return machine;
}

static struct topo_machine this_machine;

static void load_this_machine(void)
{
    int saved = errno;
    const struct settings *settings = settings_get();
    this_machine =
        topo_machine_load(settings->hwloc_synthetic, settings->hwloc_xml_file, topo_process_cpus());
    errno = saved;
}

const struct topo_machine *topo_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_this_machine);
    return &this_machine;
}
