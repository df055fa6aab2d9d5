#include "runtime/topo/cpu_table.h"

#include "common/base/alloc.h"
#include "common/base/caller.h"
#include "common/base/compiler.h"

#include <limits.h>
#include <stdlib.h>

/* Equal cores differ by a few percent in their highest frequency. Closer than this they are one kind. */
#define SAME_KIND_RATIO 0.88

/* The highest that is below `limit`, or 0. */
static double highest_rating(const struct topo_machine *machine, enum topo_rating rating, double limit)
{
    double highest = 0;
    for (const struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++)
        if (cpu->ratings[rating] < limit)
            highest = BASE_MAX(highest, cpu->ratings[rating]);
    return highest;
}

/* Does nothing, and returns false, unless every CPU has the rating and it shows several kinds. */
static bool rank_kinds(struct topo_machine *machine, enum topo_rating rating)
{
    BASE_CALLER_KEEP_FP;
    double top = highest_rating(machine, rating, UINT_MAX);
    for (unsigned i = 0; i < machine->count; i++)
        if (!machine->items[i].ratings[rating])
            return false;
    unsigned kind = 0;
    for (double head = top; (head = highest_rating(machine, rating, head * SAME_KIND_RATIO)) > 0;) {
        kind++;
        for (struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++) {
            if (cpu->ratings[rating] <= head) {
                cpu->kind = kind;
                cpu->speed = head / top;
            }
        }
    }
    return kind > 0;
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

struct topo_machine topo_machine_finish(struct topo_machine whole, const struct settings_cpus *allowed)
{
    enum topo_rating rating = 0;
    while (rating < TOPO_RATINGS && !rank_kinds(&whole, rating))
        rating++;
    struct topo_machine machine = {0};
    for (unsigned i = 0; i < whole.count; i++) {
        struct topo_cpu cpu = whole.items[i];
        cpu.cache = cpu.cache < 0 ? cpu.socket : cpu.cache;
        cpu.l3 = cpu.l3 < 0 ? cpu.socket : cpu.l3;
        if (!allowed || settings_cpus_has(allowed, cpu.number))
            topo_machine_add(&machine, cpu);
    }
    free(whole.items);
    if (machine.count > 0)
        qsort(machine.items, machine.count, sizeof *machine.items, compare_cpus);
    return machine;
}
