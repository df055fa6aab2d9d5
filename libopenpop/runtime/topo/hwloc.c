#include "runtime/topo/hwloc.h"

#include "common/base/alloc.h"
#include "common/base/message.h"
#include "runtime/settings/settings.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every release of hwloc 2 has this SONAME. */
#define LIBRARY "libhwloc.so.15"
_Static_assert(HWLOC_VERSION_MAJOR == 2, "the header goes with LIBRARY");

#define EACH_FUNCTION(DO)                                                                                    \
    DO(topology_init)                                                                                        \
    DO(topology_set_synthetic)                                                                               \
    DO(topology_set_xml)                                                                                     \
    DO(topology_load)                                                                                        \
    DO(topology_destroy)                                                                                     \
    DO(topology_is_thissystem)                                                                               \
    DO(get_type_depth)                                                                                       \
    DO(get_obj_by_depth)                                                                                     \
    DO(obj_type_is_dcache)                                                                                   \
    DO(bitmap_first)                                                                                         \
    DO(bitmap_weight)                                                                                        \
    DO(cpukinds_get_by_cpuset)                                                                               \
    DO(cpukinds_get_info)

#define DECLARE(name) __typeof__(hwloc_##name) *(name);
#define FIND(name) found = found && (api.name = dlsym(library, "hwloc_" #name));

static struct {
    EACH_FUNCTION(DECLARE)
} api;

/* hwloc's plugins find I/O devices, which takes most of its time. Only a variable turns them off, so the
 * namespace's libc gets its own copy of the environment. */
static void disable_plugins(char ***their_environment)
{
    static char **volatile copy; /* where a leak checker can see it */
    size_t count = 0;
    while (environ && environ[count])
        count++;
    copy = base_alloc(count + 2, sizeof *copy);
    copy[0] = (char *)"HWLOC_PLUGINS_PATH=/dev/null";
    for (size_t i = 0; i < count; i++)
        copy[i + 1] = environ[i];
    *their_environment = copy;
}

/* In a namespace of its own, our hwloc and the program's cannot bind to each other. */
static bool load_library(void)
{
    static bool found;
    if (found)
        return true;
    void *library = dlmopen(LM_ID_NEWLM, LIBRARY, RTLD_NOW | RTLD_LOCAL);
    found = library;
    EACH_FUNCTION(FIND)
    if (found)
        disable_plugins(dlsym(library, "environ"));
    else
        base_warn("ignoring HWLOC_SYNTHETIC and HWLOC_XMLFILE, which need hwloc 2.4 or later: %s", dlerror());
    return found;
}

static hwloc_topology_t load_topology(const char *variable, const char *text,
                                      int (*describe)(hwloc_topology_t, const char *))
{
    hwloc_topology_t topology;
    if (!text)
        return NULL;
    if (api.topology_init(&topology) != 0)
        base_fatal("cannot start hwloc");
    if (describe(topology, text) == 0 && api.topology_load(topology) == 0)
        return topology;
    settings_warn_refused(variable, text);
    api.topology_destroy(topology);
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

static void rate_cpu(hwloc_topology_t topology, hwloc_obj_t unit, struct topo_cpu *cpu)
{
    static const char *const names[TOPO_RATINGS] = {[TOPO_CAPACITY] = "LinuxCapacity",
                                                    [TOPO_MAX_FREQUENCY] = "FrequencyMaxMHz",
                                                    [TOPO_BASE_FREQUENCY] = "FrequencyBaseMHz"};
    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    int kind = api.cpukinds_get_by_cpuset(topology, unit->cpuset, 0);
    if (kind >= 0)
        (void)api.cpukinds_get_info(topology, kind, NULL, NULL, &count, &infos, 0);
    for (unsigned i = 0; i < count; i++)
        for (enum topo_rating rating = 0; rating < TOPO_RATINGS; rating++)
            if (strcmp(infos[i].name, names[rating]) == 0)
                cpu->ratings[rating] = (unsigned)strtoul(infos[i].value, NULL, 10);
}

static struct topo_cpu describe_cpu(hwloc_topology_t topology, hwloc_obj_t unit)
{
    struct topo_cpu cpu = topo_machine_plain_cpu((int)unit->os_index);
    cpu.numa_node = numa_node_of(unit);
    rate_cpu(topology, unit, &cpu);
    for (hwloc_obj_t object = unit->parent; object; object = object->parent) {
        int first = api.bitmap_first(object->cpuset);
        if (object->type == HWLOC_OBJ_CORE)
            cpu.core = first;
        if (object->type == HWLOC_OBJ_PACKAGE)
            cpu.socket = first;
        if (object->type == HWLOC_OBJ_L3CACHE)
            cpu.l3 = first;
        if (api.obj_type_is_dcache(object->type) && object->type != HWLOC_OBJ_L1CACHE) {
            cpu.cache = first;
            cpu.cache_kib = object->attr->cache.size / 1024 / api.bitmap_weight(object->cpuset);
        }
    }
    return cpu;
}

struct topo_machine topo_hwloc_read(const char *synthetic, const char *xml_file,
                                    const struct settings_cpus *allowed)
{
    struct topo_machine whole = {0};
    if (!load_library())
        return whole;
    hwloc_topology_t topology = load_topology("HWLOC_SYNTHETIC", synthetic, api.topology_set_synthetic);
    if (!topology)
        topology = load_topology("HWLOC_XMLFILE", xml_file, api.topology_set_xml);
    if (!topology)
        return whole;
    hwloc_obj_t unit = api.get_obj_by_depth(topology, api.get_type_depth(topology, HWLOC_OBJ_PU), 0);
    for (; unit; unit = unit->next_cousin)
        if (unit->os_index < SETTINGS_MAX_CPUS)
            topo_machine_add(&whole, describe_cpu(topology, unit));
    bool real = api.topology_is_thissystem(topology);
    api.topology_destroy(topology);
    return topo_machine_finish(whole, real ? allowed : NULL);
}
