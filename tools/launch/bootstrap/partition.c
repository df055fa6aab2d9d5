#include "tools/launch/bootstrap/partition.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "runtime/topo/divide.h"

/* What lies between a CPU and the one before it. A share prefers to end at the widest gap. */
enum gap {
    SAME_CORE,
    NEW_CORE,
    NEW_DOMAIN
};

struct slot {
    int cpu;
    enum gap gap;
};

/* Lists each CPU once, by domain and then by core. Returns how many there are. */
static unsigned order_cpus(const struct topo_machine *machine, const struct topo_domains *domains,
                           struct slot *slots)
{
    struct settings_cpus seen = {0};
    unsigned count = 0;
    for (unsigned domain = 0; domain < domains->count; domain++) {
        const struct topo_cpu *previous = NULL;
        for (const struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++) {
            if (!settings_cpus_has(&domains->items[domain].cpus, cpu->number) ||
                settings_cpus_has(&seen, cpu->number))
                continue;
            enum gap within = previous && previous->core == cpu->core ? SAME_CORE : NEW_CORE;
            slots[count++] = (struct slot){cpu->number, previous ? within : NEW_DOMAIN};
            settings_cpus_add(&seen, cpu->number);
            previous = cpu;
        }
    }
    return count;
}

static unsigned best_cut(const struct slot *slots, unsigned length, unsigned ideal)
{
    unsigned best = 1;
    for (unsigned cut = 2; cut < length; cut++) {
        bool nearer = abs((int)cut - (int)ideal) < abs((int)best - (int)ideal);
        if (slots[cut].gap > slots[best].gap || (slots[cut].gap == slots[best].gap && nearer))
            best = cut;
    }
    return best;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are shares
static void split(const struct slot *slots, unsigned length, struct settings_cpus *shares, unsigned count)
{
    BASE_ASSERT(length >= count);
    if (count <= 1) {
        for (unsigned i = 0; i < length; i++)
            settings_cpus_add(shares, slots[i].cpu);
        return;
    }
    unsigned cut = best_cut(slots, length, (length * (count / 2) + count - 1) / count);
    unsigned before = (count * cut + length / 2) / length;
    before = BASE_MAX(before, 1);
    before = BASE_MIN(before, count - 1);
    split(slots, cut, shares, before);
    split(slots + cut, length - cut, shares + before, count - before);
}

bool bootstrap_partition_machine(const struct topo_machine *machine, const struct settings_division *division,
                                 unsigned count, struct settings_cpus shares[])
{
    struct topo_domains domains = topo_divide_domains(machine, division);
    struct slot *slots = base_alloc(machine->count, sizeof *slots);
    unsigned length = order_cpus(machine, &domains, slots);
    memset(shares, 0, count * sizeof *shares);
    if (count <= length)
        split(slots, length, shares, count);
    else
        for (unsigned i = 0; i < count; i++)
            settings_cpus_add(&shares[i], slots[i % BASE_MAX(length, 1)].cpu);
    free(slots);
    free(domains.items);
    return count > length;
}

/* The CPUs of `cpus` that a job can name. */
static struct topo_machine part_of_machine(const struct settings_cpus *cpus)
{
    const struct topo_machine *machine = topo_machine();
    struct topo_machine part = {0};
    for (const struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++)
        if (cpu->number < JOB_MAX_CPUS && (!cpus || settings_cpus_has(cpus, cpu->number)))
            topo_machine_add(&part, *cpu);
    if (part.count == 0)
        base_fatal("a node needs a usable CPU numbered below %d, and this one has none", JOB_MAX_CPUS);
    return part;
}

bool bootstrap_partition_cpus(unsigned count, struct settings_cpus shares[])
{
    struct topo_machine part = part_of_machine(NULL);
    bool crowded = bootstrap_partition_machine(&part, &settings_get()->domains, count, shares);
    free(part.items);
    return crowded;
}

unsigned bootstrap_partition_domains(const struct settings_cpus *cpus, unsigned node,
                                     struct job_domain domains[], unsigned capacity)
{
    struct topo_machine part = part_of_machine(cpus);
    struct topo_domains found = topo_divide_domains(&part, &settings_get()->domains);
    unsigned count = BASE_MIN(found.count, capacity);
    /* If there are too many, neighbours are joined into domains of about equal size. */
    for (unsigned i = 0; i < count; i++) {
        struct topo_domain joined = found.items[i * found.count / count];
        for (unsigned next = i * found.count / count + 1; next < (i + 1) * found.count / count; next++) {
            settings_cpus_join(&joined.cpus, &found.items[next].cpus);
            if (joined.numa_node != found.items[next].numa_node)
                joined.numa_node = -1;
        }
        found.items[i] = joined;
    }
    for (unsigned i = 0; i < count; i++) {
        const struct topo_domain *from = &found.items[i];
        domains[i] = (struct job_domain){.node = node,
                                         .cpu_count = settings_cpus_count(&from->cpus),
                                         .numa_node = from->numa_node,
                                         .cache_kib = from->cache_kib};
        memcpy(domains[i].cpus, from->cpus.words, sizeof domains[i].cpus);
    }
    free(found.items);
    free(part.items);
    return count;
}
