#include "runtime/topo/select.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"

#define WHOLE_MACHINE SETTINGS_UNIT_UNSET
#define SORTED_LEVELS 3

struct topo_machine topo_select_part(const struct topo_machine *machine, const struct settings_cpus *cpus)
{
    struct topo_machine part = {0};
    for (unsigned i = 0; i < machine->count; i++)
        if (settings_cpus_has(cpus, machine->items[i].number))
            topo_machine_add(&part, machine->items[i]);
    return part;
}

/* A number that the CPUs of one unit share. */
static int name_of(const struct topo_cpu *cpu, enum settings_unit unit)
{
    switch (unit) {
    case SETTINGS_UNIT_THREADS:
        return cpu->number;
    case SETTINGS_UNIT_CORES:
        return cpu->core;
    case SETTINGS_UNIT_CACHES:
        return cpu->cache;
    case SETTINGS_UNIT_NUMA:
        return cpu->numa_node;
    case SETTINGS_UNIT_SOCKETS:
        return cpu->socket;
    default:
        return 0;
    }
}

/* For each CPU, how many units come before its own within the same `parent`. Release with free(). */
static unsigned *ranks_within(const struct topo_machine *machine, enum settings_unit unit,
                              enum settings_unit parent)
{
    unsigned *ranks = base_alloc(machine->count, sizeof *ranks);
    for (unsigned i = 0; i < machine->count; i++) {
        for (unsigned earlier = 0; earlier < i; earlier++) {
            if (name_of(&machine->items[earlier], parent) != name_of(&machine->items[i], parent))
                continue;
            if (name_of(&machine->items[earlier], unit) == name_of(&machine->items[i], unit)) {
                ranks[i] = ranks[earlier];
                break;
            }
            ranks[i] = BASE_MAX(ranks[i], ranks[earlier] + 1);
        }
    }
    return ranks;
}

/* False if no parent has that many units. */
static bool keep_level(const struct topo_machine *machine, const unsigned *ranks,
                       struct settings_subset_level level, struct settings_cpus *kept)
{
    struct settings_cpus chosen = {0};
    bool enough = false;
    for (unsigned i = 0; i < machine->count; i++) {
        if (ranks[i] < level.offset)
            continue;
        if (level.count == 0 || ranks[i] - level.offset < level.count)
            settings_cpus_add(&chosen, machine->items[i].number);
        enough |= ranks[i] - level.offset + 1 >= level.count;
    }
    settings_cpus_keep(kept, &chosen);
    return enough;
}

struct settings_cpus topo_select_subset(const struct topo_machine *machine,
                                        const struct settings_subset *subset)
{
    struct settings_cpus kept = machine->cpus;
    enum settings_unit parent = WHOLE_MACHINE;
    for (enum settings_unit unit = SETTINGS_UNIT_SOCKETS; unit >= SETTINGS_UNIT_THREADS; unit--) {
        if (!subset->levels[unit].named)
            continue;
        unsigned *ranks = ranks_within(machine, unit, parent);
        if (!keep_level(machine, ranks, subset->levels[unit], &kept))
            kept = (struct settings_cpus){0};
        free(ranks);
        parent = unit;
    }
    return kept;
}

/* The whole units that hold `cpus`. */
static struct settings_cpus widen(const struct topo_machine *machine, const struct settings_cpus *cpus,
                                  enum settings_unit unit)
{
    struct settings_cpus wide = {0};
    for (unsigned i = 0; i < machine->count; i++)
        if (settings_cpus_has(cpus, machine->items[i].number))
            for (unsigned other = 0; other < machine->count; other++)
                if (name_of(&machine->items[other], unit) == name_of(&machine->items[i], unit))
                    settings_cpus_add(&wide, machine->items[other].number);
    return wide;
}

struct sorted_cpu {
    uint64_t key;
    int number;
};

static int compare_keys(const void *first, const void *second)
{
    const struct sorted_cpu *a = first;
    const struct sorted_cpu *b = second;
    return (a->key > b->key) - (a->key < b->key);
}

/* Sorts by socket, core and thread, except that the innermost `inverted` levels come first, inside out. */
static struct settings_cpu_list sort_cpus(const struct topo_machine *machine, unsigned inverted,
                                          unsigned offset)
{
    static const enum settings_unit levels[1 + SORTED_LEVELS] = {WHOLE_MACHINE, SETTINGS_UNIT_SOCKETS,
                                                                 SETTINGS_UNIT_CORES, SETTINGS_UNIT_THREADS};
    struct sorted_cpu *sorted = base_alloc(machine->count, sizeof *sorted);
    for (unsigned position = 0; position < SORTED_LEVELS; position++) {
        unsigned level = position < inverted ? SORTED_LEVELS - position : 1 + position - inverted;
        unsigned *ranks = ranks_within(machine, levels[level], levels[level - 1]);
        for (unsigned i = 0; i < machine->count; i++)
            sorted[i] =
                (struct sorted_cpu){sorted[i].key * SETTINGS_MAX_CPUS + ranks[i], machine->items[i].number};
        free(ranks);
    }
    qsort(sorted, machine->count, sizeof *sorted, compare_keys);
    struct settings_cpu_list list = {0};
    for (unsigned i = 0; i < machine->count; i++) {
        struct settings_cpus one = {0};
        settings_cpus_add(&one, sorted[(i + offset) % machine->count].number);
        settings_cpu_list_append(&list, &one);
    }
    free(sorted);
    return list;
}

struct settings_cpu_list topo_select_places(const struct topo_machine *machine,
                                            const struct settings_affinity *affinity)
{
    struct settings_cpu_list places = {0};
    unsigned permute = BASE_MIN(affinity->permute, SORTED_LEVELS - 1);
    if (affinity->type == SETTINGS_AFFINITY_COMPACT)
        places = sort_cpus(machine, permute, affinity->offset);
    else if (affinity->type == SETTINGS_AFFINITY_SCATTER)
        places = sort_cpus(machine, SORTED_LEVELS - 1 - permute, affinity->offset);
    else
        for (unsigned i = 0; i < affinity->list.count; i++)
            settings_cpu_list_append(&places, &affinity->list.sets[i]);
    for (unsigned i = 0; i < places.count; i++)
        places.sets[i] = widen(machine, &places.sets[i], affinity->granularity);
    return places;
}
