/* The settings whose syntax is libomp's own: KMP_AFFINITY, KMP_HW_SUBSET and KMP_BLOCKTIME. */
#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "runtime/settings/table.h"

#include <limits.h>
#include <stdlib.h>

/* A CPU, a range of them, or a set such as {1,2}. */
static bool scan_processors(const char **at, struct settings_cpu_list *list)
{
    if (!settings_scan_mark(at, '{'))
        return settings_scan_cpu_range(at, list);
    struct settings_cpus set = {0};
    do {
        int64_t cpu;
        if (!settings_scan_integer(at, 0, SETTINGS_MAX_CPUS - 1, &cpu))
            return false;
        settings_cpus_add(&set, cpu);
    } while (settings_scan_mark(at, ','));
    settings_cpu_list_append(list, &set);
    return list->count <= SETTINGS_MAX_PLACES && settings_scan_mark(at, '}');
}

static bool scan_processor_list(const char **at, struct settings_cpu_list *list)
{
    if (!settings_scan_mark(at, '=') || !settings_scan_mark(at, '['))
        return false;
    do {
        if (!scan_processors(at, list))
            return false;
    } while (settings_scan_mark(at, ',') || !settings_scan_mark(at, ']'));
    return true;
}

static bool scan_granularity(const char **at, enum settings_unit *granularity)
{
    static const struct settings_word units[] = {
        {"fine", SETTINGS_UNIT_THREADS},     {"thread", SETTINGS_UNIT_THREADS},
        {"core", SETTINGS_UNIT_CORES},       {"tile", SETTINGS_UNIT_CORES},
        {"l1_cache", SETTINGS_UNIT_CORES},   {"l2_cache", SETTINGS_UNIT_CORES},
        {"l3_cache", SETTINGS_UNIT_CACHES},  {"ll_cache", SETTINGS_UNIT_CACHES},
        {"numa_domain", SETTINGS_UNIT_NUMA}, {"node", SETTINGS_UNIT_NUMA},
        {"die", SETTINGS_UNIT_SOCKETS},      {"socket", SETTINGS_UNIT_SOCKETS},
        {"package", SETTINGS_UNIT_SOCKETS},  {NULL, 0}};
    int unit;
    if (!settings_scan_mark(at, '=') || !settings_scan_choice(at, units, &unit))
        return false;
    *granularity = unit;
    return true;
}

static bool scan_affinity_word(const char **at, struct settings_affinity *affinity)
{
    static const struct settings_word types[] = {{"none", SETTINGS_AFFINITY_NONE},
                                                 {"disabled", SETTINGS_AFFINITY_DISABLED},
                                                 {"compact", SETTINGS_AFFINITY_COMPACT},
                                                 {"scatter", SETTINGS_AFFINITY_SCATTER},
                                                 {"balanced", SETTINGS_AFFINITY_BALANCED},
                                                 {"explicit", SETTINGS_AFFINITY_EXPLICIT},
                                                 {NULL, 0}};
    static const struct settings_word verbosities[] = {{"verbose", true}, {"noverbose", false}, {NULL, 0}};
    static const struct settings_word respects[] = {{"norespect", true}, {"respect", false}, {NULL, 0}};
    static const struct settings_word resets[] = {{"reset", true}, {"noreset", false}, {NULL, 0}};
    int value;
    if (settings_scan_word(at, "granularity") || settings_scan_word(at, "gran"))
        return scan_granularity(at, &affinity->granularity);
    if (settings_scan_word(at, "proclist"))
        return scan_processor_list(at, &affinity->list);
    if (settings_scan_choice(at, types, &value))
        affinity->type = value;
    else if (settings_scan_choice(at, verbosities, &value))
        affinity->verbose = value;
    else if (settings_scan_choice(at, respects, &value))
        affinity->leaves_mask = value;
    else if (settings_scan_choice(at, resets, &value))
        affinity->resets = value;
    else
        return settings_scan_word(at, "warnings") || settings_scan_word(at, "nowarnings");
    return true;
}

static bool parse_affinity(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_affinity *affinity = field;
    affinity->text = base_copy_string(*at);
    affinity->granularity = SETTINGS_UNIT_CORES;
    unsigned *numbers[] = {&affinity->permute, &affinity->offset};
    unsigned number_count = 0;
    do {
        int64_t number;
        if (number_count < BASE_COUNT(numbers) && settings_scan_integer(at, 0, INT_MAX, &number))
            *numbers[number_count++] = (unsigned)number;
        else if (!scan_affinity_word(at, affinity))
            return false;
    } while (settings_scan_mark(at, ','));
    return affinity->type != SETTINGS_AFFINITY_EXPLICIT || affinity->list.count > 0;
}

static void print_affinity(SETTINGS_ENTRY, FILE *out, const void *field)
{
    settings_type_text.print(entry, out, &((const struct settings_affinity *)field)->text);
}

static void release_affinity(void *field)
{
    struct settings_affinity *affinity = field;
    free(affinity->text);
    free(affinity->list.sets);
}

const struct settings_type settings_type_affinity = {sizeof(struct settings_affinity), parse_affinity,
                                                     print_affinity, release_affinity};

/* [count or *]unit[@offset] */
static bool scan_subset_level(const char **at, struct settings_subset *subset)
{
    static const struct settings_word units[] = {
        {"s", SETTINGS_UNIT_SOCKETS},       {"socket", SETTINGS_UNIT_SOCKETS},
        {"sockets", SETTINGS_UNIT_SOCKETS}, {"n", SETTINGS_UNIT_NUMA},
        {"numa", SETTINGS_UNIT_NUMA},       {"ll", SETTINGS_UNIT_CACHES},
        {"l3", SETTINGS_UNIT_CACHES},       {"c", SETTINGS_UNIT_CORES},
        {"core", SETTINGS_UNIT_CORES},      {"cores", SETTINGS_UNIT_CORES},
        {"t", SETTINGS_UNIT_THREADS},       {"thread", SETTINGS_UNIT_THREADS},
        {"threads", SETTINGS_UNIT_THREADS}, {NULL, 0}};
    int64_t count = 0;
    int64_t offset = 0;
    int unit;
    if (!settings_scan_mark(at, '*'))
        (void)settings_scan_integer(at, 1, INT_MAX, &count);
    if (!settings_scan_choice(at, units, &unit) || subset->levels[unit].named)
        return false;
    if (settings_scan_mark(at, '@') && !settings_scan_integer(at, 0, INT_MAX, &offset))
        return false;
    subset->levels[unit] = (struct settings_subset_level){true, (unsigned)count, (unsigned)offset};
    return true;
}

static bool parse_subset(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_subset *subset = field;
    subset->text = base_copy_string(*at);
    bool only_those_named = settings_scan_mark(at, ':');
    do {
        if (!scan_subset_level(at, subset))
            return false;
    } while (settings_scan_mark(at, ','));
    subset->levels[SETTINGS_UNIT_SOCKETS].named |= !only_those_named;
    subset->levels[SETTINGS_UNIT_CORES].named |= !only_those_named;
    return true;
}

static void print_subset(SETTINGS_ENTRY, FILE *out, const void *field)
{
    settings_type_text.print(entry, out, &((const struct settings_subset *)field)->text);
}

static void release_subset(void *field)
{
    free(((struct settings_subset *)field)->text);
}

const struct settings_type settings_type_subset = {sizeof(struct settings_subset), parse_subset, print_subset,
                                                   release_subset};

static bool parse_blocktime(SETTINGS_ENTRY, const char **at, void *field)
{
    int64_t time = INT_MAX;
    if (!settings_scan_word(at, "infinite") && !settings_scan_word(at, "infinity")) {
        if (!settings_scan_integer(at, 0, INT64_MAX, &time))
            return false;
        /* libomp reports the number in the unit that it was given in. */
        (void)(settings_scan_word(at, "ms") || settings_scan_word(at, "us"));
    }
    *(int *)field = (int)BASE_MIN(time, INT_MAX);
    return true;
}

static void print_blocktime(SETTINGS_ENTRY, FILE *out, const void *field)
{
    if (*(const int *)field == INT_MAX)
        (void)fputs("INFINITE", out);
    else
        settings_type_integer.print(entry, out, field);
}

const struct settings_type settings_type_blocktime = {sizeof(int), parse_blocktime, print_blocktime, NULL};
