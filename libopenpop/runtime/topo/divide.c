#include "runtime/topo/divide.h"

#include "common/base/alloc.h"
#include "common/base/compiler.h"

#include <stdlib.h>
#include <string.h>

/* What the CPUs of one group have in common. */
enum trait {
    NUMBER = 1,
    CORE = 2,
    CACHE = 4,
    L3 = 8,
    NUMA = 16,
    SOCKET = 32,
    KIND = 64
};

static const unsigned place_traits[] = {
    [SETTINGS_UNIT_THREADS] = NUMBER, [SETTINGS_UNIT_CORES] = CORE,     [SETTINGS_UNIT_CACHES] = CACHE,
    [SETTINGS_UNIT_NUMA] = NUMA,      [SETTINGS_UNIT_SOCKETS] = SOCKET,
};

static unsigned differences(const struct topo_cpu *a, const struct topo_cpu *b)
{
    return (a != b) * NUMBER | (a->core != b->core) * CORE | (a->cache != b->cache) * CACHE |
           (a->l3 != b->l3) * L3 | (a->numa_node != b->numa_node) * NUMA | (a->socket != b->socket) * SOCKET |
           (a->kind != b->kind) * KIND;
}

/* In the order of their first CPUs in the machine's table. */
static struct settings_cpu_list group(const struct topo_machine *machine, unsigned traits)
{
    struct settings_cpu_list groups = {0};
    struct settings_cpus taken = {0};
    for (unsigned first = 0; first < machine->count; first++) {
        if (settings_cpus_has(&taken, machine->items[first].number))
            continue;
        struct settings_cpus members = {0};
        for (unsigned i = first; i < machine->count; i++)
            if (!(differences(&machine->items[first], &machine->items[i]) & traits))
                settings_cpus_add(&members, machine->items[i].number);
        settings_cpus_join(&taken, &members);
        settings_cpu_list_append(&groups, &members);
    }
    return groups;
}

static struct settings_cpu_list trim(const struct topo_machine *machine, const struct settings_cpu_list *list)
{
    struct settings_cpu_list kept = {0};
    for (unsigned i = 0; i < list->count; i++) {
        struct settings_cpus set = list->sets[i];
        settings_cpus_keep(&set, &machine->cpus);
        if (!settings_cpus_is_empty(&set))
            settings_cpu_list_append(&kept, &set);
    }
    return kept;
}

/* Virtual machines often present each core as a socket with its own cache. Those make no useful domains. */
static bool caches_join_cores(const struct topo_machine *machine)
{
    for (unsigned i = 0; i < machine->count; i++)
        for (unsigned j = i + 1; j < machine->count; j++)
            if ((differences(&machine->items[i], &machine->items[j]) & (L3 | CORE)) == CORE)
                return true;
    return false;
}

static unsigned domain_traits(const struct topo_machine *machine, enum settings_unit unit)
{
    switch (unit) {
    case SETTINGS_UNIT_CACHES:
        return L3;
    case SETTINGS_UNIT_NUMA:
        return NUMA;
    case SETTINGS_UNIT_SOCKETS:
        return SOCKET;
    case SETTINGS_UNIT_KINDS:
        return KIND;
    default:
        return caches_join_cores(machine) ? KIND | NUMA | L3 : KIND | NUMA;
    }
}

static struct settings_cpu_list domain_sets(const struct topo_machine *machine,
                                            const struct settings_division *division)
{
    struct settings_cpu_list listed = trim(machine, &division->list);
    return listed.count > 0 ? listed : group(machine, domain_traits(machine, division->unit));
}

static struct topo_domain describe_domain(const struct topo_machine *machine,
                                          const struct settings_cpus *cpus)
{
    struct topo_domain domain = {.cpus = *cpus};
    uint64_t cache_kib = 0;
    for (const struct topo_cpu *cpu = machine->items; cpu < machine->items + machine->count; cpu++) {
        if (!settings_cpus_has(cpus, cpu->number))
            continue;
        bool first = domain.cpu_count++ == 0;
        domain.numa_node = first || domain.numa_node == cpu->numa_node ? cpu->numa_node : -1;
        domain.kind = first ? cpu->kind : BASE_MIN(domain.kind, cpu->kind);
        domain.speed += (cpu->speed - domain.speed) / domain.cpu_count;
        cache_kib += cpu->cache_kib;
        domain.cache_kib = cache_kib / domain.cpu_count;
    }
    return domain;
}

struct topo_domains topo_divide_domains(const struct topo_machine *machine,
                                        const struct settings_division *division)
{
    struct settings_cpu_list sets = domain_sets(machine, division);
    struct topo_domains domains = {.count = BASE_MIN(sets.count, JOB_MAX_DOMAINS), .node_count = 1};
    for (unsigned i = JOB_MAX_DOMAINS; i < sets.count; i++)
        settings_cpus_join(&sets.sets[JOB_MAX_DOMAINS - 1], &sets.sets[i]);
    domains.items = base_alloc(domains.count, sizeof *domains.items);
    for (unsigned i = 0; i < domains.count; i++) {
        /* Fast cores first, but a list keeps its order. */
        struct topo_domain domain = describe_domain(machine, &sets.sets[i]);
        unsigned slot = i;
        for (; division->unit != SETTINGS_UNIT_LIST && slot > 0 && domains.items[slot - 1].kind > domain.kind;
             slot--)
            domains.items[slot] = domains.items[slot - 1];
        domains.items[slot] = domain;
    }
    free(sets.sets);
    return domains;
}

struct topo_domains topo_divide_job_domains(const struct job *job)
{
    struct topo_domains domains = {.count = job->domain_count, .node_count = job->node_count};
    domains.items = base_alloc(domains.count, sizeof *domains.items);
    for (unsigned i = 0; i < domains.count; i++) {
        const struct job_domain *from = &job->domains[i];
        domains.items[i] = (struct topo_domain){.node = from->node,
                                                .cpu_count = from->cpu_count,
                                                .numa_node = from->numa_node,
                                                .cache_kib = from->cache_kib,
                                                .speed = 1};
        memcpy(domains.items[i].cpus.words, from->cpus, sizeof from->cpus);
    }
    return domains;
}

unsigned topo_domain_holding(const struct topo_domains *domains, unsigned node,
                             const struct settings_cpus *cpus)
{
    unsigned best = 0;
    int64_t best_score = -1;
    for (unsigned i = 0; i < domains->count; i++) {
        const struct topo_domain *domain = &domains->items[i];
        if (domain->node != node)
            continue;
        int64_t shared = settings_cpus_shared(&domain->cpus, cpus);
        int64_t score = shared ? (shared + 1) * SETTINGS_MAX_CPUS - domain->cpu_count : 0;
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static void add_places(struct topo_places *places, const struct topo_machine *machine, unsigned node,
                       const struct topo_domains *domains, const struct settings_division *division)
{
    struct settings_cpu_list sets = division->unit == SETTINGS_UNIT_LIST
                                        ? trim(machine, &division->list)
                                        : group(machine, place_traits[division->unit]);
    places->items = base_resize(places->items, places->count + sets.count, sizeof *places->items);
    for (unsigned i = 0; i < sets.count; i++)
        places->items[places->count++] =
            (struct topo_place){node, topo_domain_holding(domains, node, &sets.sets[i]), sets.sets[i]};
    free(sets.sets);
}

static struct topo_places one_for_each_domain(const struct topo_domains *domains)
{
    struct topo_places places = {domains->count, base_alloc(domains->count, sizeof *places.items)};
    for (unsigned i = 0; i < places.count; i++)
        places.items[i] = (struct topo_place){domains->items[i].node, i, domains->items[i].cpus};
    return places;
}

/* A job knows only domains: each CPU counts as a core, each domain as a cache and the node as a socket. */
static struct topo_machine machine_of_node(const struct topo_domains *domains, unsigned node)
{
    struct topo_machine machine = {0};
    for (unsigned i = 0; i < domains->count; i++) {
        const struct topo_domain *domain = &domains->items[i];
        if (domain->node != node)
            continue;
        SETTINGS_EACH_CPU (cpu, &domain->cpus)
            topo_machine_add(
                &machine, (struct topo_cpu){
                              .number = cpu, .core = cpu, .cache = (int)i, .numa_node = domain->numa_node});
    }
    return machine;
}

struct topo_places topo_divide_places(const struct topo_machine *machine, const struct topo_domains *domains,
                                      const struct settings_division *division)
{
    struct topo_places places = {0};
    if (division->unit == SETTINGS_UNIT_DOMAINS) {
        places = one_for_each_domain(domains);
    } else if (machine) {
        add_places(&places, machine, 0, domains, division);
    } else {
        for (unsigned node = 0; node < domains->node_count; node++) {
            struct topo_machine of_node = machine_of_node(domains, node);
            add_places(&places, &of_node, node, domains, division);
            free(of_node.items);
        }
    }
    if (division->limit)
        places.count = BASE_MIN(places.count, division->limit);
    return places;
}
