#include "runtime/topo/sysfs.h"

#include "common/base/alloc.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* Room for a list of every other CPU. */
#define TEXT_SIZE (3 * SETTINGS_MAX_CPUS)

struct reader {
    int root;
    char text[TEXT_SIZE];
    struct settings_cpus online;
    struct topo_cpu *cpus; /* by number, for those online */
};

/* Empty if the file is missing. Valid until the next call. */
__attribute__((format(printf, 2, 3))) static char *read_text(struct reader *reader, const char *format, ...)
{
    char name[80];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    int file = openat(reader->root, name, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    for (ssize_t count;
         file >= 0 && (count = read(file, reader->text + length, TEXT_SIZE - 1 - length)) > 0;) {
        length += (size_t)count;
        if (reader->text[length - 1] == '\n')
            break;
    }
    if (file >= 0)
        close(file);
    reader->text[length] = '\0';
    return reader->text;
}

static unsigned number_in(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

/* Such as "0-3,8". */
static struct settings_cpus list_in(char *text)
{
    struct settings_cpus set = {0};
    while (*text >= '0' && *text <= '9') {
        unsigned long first = strtoul(text, &text, 10);
        unsigned long last = *text == '-' ? strtoul(text + 1, &text, 10) : first;
        for (; first <= last && first < SETTINGS_MAX_CPUS; first++)
            settings_cpus_add(&set, (unsigned)first);
        text += *text == ',';
    }
    return set;
}

static struct settings_cpus online_in(const struct reader *reader, char *text)
{
    struct settings_cpus set = list_in(text);
    settings_cpus_keep(&set, &reader->online);
    return set;
}

/* Each group is read once, for its first CPU. */
static void read_cores_and_sockets(struct reader *reader)
{
    struct settings_cpus in_core = {0}, in_socket = {0};
    SETTINGS_EACH_CPU (first, &reader->online) {
        if (settings_cpus_has(&in_core, first))
            continue;
        struct settings_cpus set =
            online_in(reader, read_text(reader, "cpu/cpu%d/topology/thread_siblings_list", first));
        settings_cpus_join(&in_core, &set);
        SETTINGS_EACH_CPU (cpu, &set)
            reader->cpus[cpu].core = first;
        if (settings_cpus_has(&in_socket, first))
            continue;
        set = online_in(reader, read_text(reader, "cpu/cpu%d/topology/core_siblings_list", first));
        settings_cpus_join(&in_socket, &set);
        SETTINGS_EACH_CPU (cpu, &set)
            reader->cpus[cpu].socket = first;
    }
}

/* The kernel lists a CPU's caches from the lowest level up. */
static void read_caches(struct reader *reader, int of)
{
    unsigned level;
    for (int index = 0; (level = number_in(read_text(reader, "cpu/cpu%d/cache/index%d/level", of, index)));
         index++) {
        bool for_instructions = *read_text(reader, "cpu/cpu%d/cache/index%d/type", of, index) == 'I';
        if (level == 1 || for_instructions)
            continue;
        unsigned kib = number_in(read_text(reader, "cpu/cpu%d/cache/index%d/size", of, index));
        struct settings_cpus set =
            online_in(reader, read_text(reader, "cpu/cpu%d/cache/index%d/shared_cpu_list", of, index));
        settings_cpus_add(&set, of);
        int first = settings_cpus_next(&set, -1);
        unsigned share = kib / settings_cpus_count(&set);
        SETTINGS_EACH_CPU (cpu, &set) {
            reader->cpus[cpu].cache = first;
            reader->cpus[cpu].cache_kib = share;
            if (level == 3)
                reader->cpus[cpu].l3 = first;
        }
    }
}

/* This counts downwards, so that a CPU in several nodes gets the lowest. The others are special memory. */
static void read_numa_nodes(struct reader *reader)
{
    struct settings_cpus nodes = list_in(read_text(reader, "node/online"));
    /* A kernel without NUMA lists none. */
    if (settings_cpus_is_empty(&nodes))
        SETTINGS_EACH_CPU (cpu, &reader->online)
            reader->cpus[cpu].numa_node = 0;
    for (int node = SETTINGS_MAX_CPUS - 1; node >= 0; node--) {
        if (!settings_cpus_has(&nodes, node))
            continue;
        struct settings_cpus set = online_in(reader, read_text(reader, "node/node%d/cpulist", node));
        SETTINGS_EACH_CPU (cpu, &set)
            reader->cpus[cpu].numa_node = node;
    }
}

/* A rating is of no use unless every CPU has it. */
static void read_ratings(struct reader *reader)
{
    static const char *const names[TOPO_RATINGS] = {[TOPO_CAPACITY] = "cpu_capacity",
                                                    [TOPO_MAX_FREQUENCY] = "cpufreq/cpuinfo_max_freq",
                                                    [TOPO_BASE_FREQUENCY] = "cpufreq/base_frequency"};
    for (enum topo_rating rating = 0; rating < TOPO_RATINGS; rating++) {
        SETTINGS_EACH_CPU (cpu, &reader->online) {
            unsigned value = number_in(read_text(reader, "cpu/cpu%d/%s", cpu, names[rating]));
            if (!value)
                break;
            reader->cpus[cpu].ratings[rating] = value;
        }
    }
}

struct topo_machine topo_sysfs_read(const char *root, const struct settings_cpus *allowed)
{
    struct reader *reader = base_alloc(1, sizeof *reader);
    reader->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    reader->online = list_in(read_text(reader, "cpu/online"));
    settings_cpus_join(&reader->online, allowed);
    size_t end = 0;
    SETTINGS_EACH_CPU (cpu, &reader->online)
        end = (size_t)cpu + 1;
    reader->cpus = base_alloc(end, sizeof *reader->cpus);
    SETTINGS_EACH_CPU (cpu, &reader->online)
        reader->cpus[cpu] = topo_machine_plain_cpu(cpu);

    read_cores_and_sockets(reader);
    read_numa_nodes(reader);
    read_ratings(reader);
    SETTINGS_EACH_CPU (cpu, &reader->online)
        if (reader->cpus[cpu].l3 < 0)
            read_caches(reader, cpu);

    struct topo_machine whole = {0};
    SETTINGS_EACH_CPU (cpu, &reader->online)
        topo_machine_add(&whole, reader->cpus[cpu]);
    if (reader->root >= 0)
        close(reader->root);
    free(reader->cpus);
    free(reader);
    return topo_machine_finish(whole, allowed);
}
