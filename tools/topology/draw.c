#include "tools/topology/draw.h"

#include <stdio.h>
#include <string.h>

#include "runtime/topo/machine.h"
#include "tools/command/command.h"

#define WIDTH 100
#define BAR_WIDTH 32
#define LABEL_WIDTH 9

/* A row of a domain: a label, then items that wrap. */
struct row {
    const char *stem; /* the tree's lines to its left */
    int column;
};

static struct row begin_row(const char *stem, const char *label)
{
    return (struct row){stem, printf("%s%-*s", stem, LABEL_WIDTH - 1, label)};
}

/* Takes over `item`. */
static void add_item(struct row *row, char *item)
{
    bool is_first = (size_t)row->column < strlen(row->stem) + LABEL_WIDTH;
    if (!is_first && (size_t)row->column + strlen(item) >= WIDTH) {
        putchar('\n');
        *row = begin_row(row->stem, "");
    }
    row->column += printf(" %s", item);
    free(item);
}

/* Release with free(). */
static char *ranges_of(const struct settings_cpus *cpus)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out)
        settings_cpus_print_ranges(out, cpus);
    if (!out || fclose(out) != 0)
        COMMAND_FAIL("out of memory");
    return text;
}

/* Takes the next core that has CPUs in `domain`. Start with `*next` at 0. */
static bool take_core(const struct topo_domain *domain, unsigned *next, struct settings_cpus *core)
{
    const struct topo_machine *machine = topo_machine();
    int name = -1;
    *core = (struct settings_cpus){0};
    for (; *next < machine->count && (name < 0 || machine->items[*next].core == name); ++*next) {
        const struct topo_cpu *cpu = &machine->items[*next];
        if (settings_cpus_has(&domain->cpus, cpu->number)) {
            name = cpu->core;
            settings_cpus_add(core, cpu->number);
        }
    }
    return name >= 0;
}

static void draw_title(unsigned number, const struct topo_domain *domain)
{
    struct settings_cpus core;
    unsigned cores = 0;
    for (unsigned next = 0; take_core(domain, &next, &core);)
        cores++;
    printf("domain %u: %u core%s, %u CPU%s", number, cores, command_plural(cores), domain->cpu_count,
           command_plural(domain->cpu_count));
    if (domain->numa_node >= 0)
        printf(", NUMA node %d", domain->numa_node);
    if (domain->cache_kib > 0)
        printf(", %u KiB of cache a CPU", domain->cache_kib);
    putchar('\n');
}

static void draw_speed(const char *stem, double speed)
{
    begin_row(stem, "speed");
    printf(" %.2f ", speed);
    for (unsigned mark = 0; mark < speed * BAR_WIDTH; mark++)
        putchar('#');
    putchar('\n');
}

static void draw_cores(const char *stem, const struct topo_domain *domain)
{
    struct row row = begin_row(stem, "cores");
    struct settings_cpus core;
    for (unsigned next = 0; take_core(domain, &next, &core);) {
        char *cpus = ranges_of(&core);
        add_item(&row, command_format("[%s]", cpus));
        free(cpus);
    }
    putchar('\n');
}

/* Release with free(). */
static char *describe_binding(const struct team_position *position)
{
    if (position->binding == TOPO_BIND_NOTHING)
        return command_format("unbound");
    if (position->cpu)
        return command_format("on [%d]", position->cpu - 1);
    char *cpus =
        ranges_of(position->binding == TOPO_BIND_PLACES ? &topo_places()->items[position->affinity.place].cpus
                                                        : &topo_domains()->items[position->domain].cpus);
    char *text = command_format("on [%s]", cpus);
    free(cpus);
    return text;
}

static bool are_bound_alike(const struct team_position *a, const struct team_position *b)
{
    return a->domain == b->domain && a->cpu == b->cpu && a->affinity.place == b->affinity.place;
}

static void draw_threads(const char *stem, unsigned domain, const struct team_preview *team)
{
    struct row row = begin_row(stem, "threads");
    bool any = false;
    for (unsigned first = 0, last; first < team->size; first = last + 1) {
        const struct team_position *position = &team->bindings[first].position;
        for (last = first;
             last + 1 < team->size && are_bound_alike(position, &team->bindings[last + 1].position);)
            last++;
        if (position->domain != domain)
            continue;
        if (any)
            row.column += printf(";");
        any = true;
        char *binding = describe_binding(position);
        add_item(&row, first == last ? command_format("%u %s", first, binding)
                                     : command_format("%u-%u %s", first, last, binding));
        free(binding);
    }
    puts(any ? "" : " none");
}

void topology_draw(const struct team_preview *team, const struct policy_speeds *speeds)
{
    const struct topo_domains *domains = topo_domains();
    for (unsigned number = 0; number < domains->count; number++) {
        const struct topo_domain *domain = &domains->items[number];
        if (number == 0 || domain->node != domain[-1].node)
            printf("%snode %u\n", number ? "\n" : "", domain->node);
        bool is_last = number + 1 == domains->count || domain->node != domain[1].node;
        const char *stem = is_last ? "     " : "|    ";
        printf("%s- ", is_last ? "`" : "|");
        draw_title(number, domain);
        draw_speed(stem, speeds->of_domain[number]);
        draw_cores(stem, domain);
        draw_threads(stem, number, team);
    }
}
