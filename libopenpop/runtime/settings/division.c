/* The settings that divide a machine: OMP_PLACES, OPENPOP_DOMAINS and GOMP_CPU_AFFINITY. */
#include "runtime/settings/table.h"

#include <stdlib.h>
#include <string.h>

struct interval {
    int64_t length;
    int64_t stride;
};

static bool is_cpu(int64_t number)
{
    return number >= 0 && number < SETTINGS_MAX_CPUS;
}

static bool scan_cpu(const char **at, int64_t *cpu)
{
    return settings_scan_integer(at, 0, SETTINGS_MAX_CPUS - 1, cpu);
}

/* [:length[:stride]] */
static bool scan_interval(const char **at, struct interval *interval)
{
    *interval = (struct interval){1, 1};
    if (!settings_scan_mark(at, ':'))
        return true;
    return settings_scan_integer(at, 1, SETTINGS_MAX_PLACES, &interval->length) &&
           (!settings_scan_mark(at, ':') ||
            settings_scan_integer(at, -SETTINGS_MAX_CPUS, SETTINGS_MAX_CPUS, &interval->stride));
}

/* One CPU, an interval of them, or a range such as 0-3. */
static bool scan_cpus(const char **at, struct settings_cpus *set)
{
    int64_t cpu;
    int64_t last;
    struct interval interval;
    if (!scan_cpu(at, &cpu))
        return false;
    if (settings_scan_mark(at, '-')) {
        if (!scan_cpu(at, &last) || last < cpu)
            return false;
        interval = (struct interval){last - cpu + 1, 1};
    } else if (!scan_interval(at, &interval)) {
        return false;
    }
    for (; interval.length > 0; interval.length--, cpu += interval.stride) {
        if (!is_cpu(cpu))
            return false;
        settings_cpus_add(set, cpu);
    }
    return true;
}

/* {cpus, !cpu, ...}, or a bare CPU. */
static bool scan_place(const char **at, struct settings_cpus *place)
{
    int64_t cpu;
    if (scan_cpu(at, &cpu)) {
        settings_cpus_add(place, cpu);
        return true;
    }
    if (!settings_scan_mark(at, '{'))
        return false;
    struct settings_cpus excluded = {0};
    do {
        if (!scan_cpus(at, settings_scan_mark(at, '!') ? &excluded : place))
            return false;
    } while (settings_scan_mark(at, ','));
    if (settings_cpus_shared(place, &excluded) != settings_cpus_count(&excluded))
        return false;
    settings_cpus_drop(place, &excluded);
    return settings_scan_mark(at, '}');
}

static bool remove_place(struct settings_cpu_list *list, const struct settings_cpus *place)
{
    for (unsigned i = 0; i < list->count; i++) {
        if (memcmp(&list->sets[i], place, sizeof *place) == 0) {
            memmove(&list->sets[i], &list->sets[i + 1], (--list->count - i) * sizeof *place);
            return true;
        }
    }
    return false;
}

static bool append_shifted(struct settings_cpu_list *list, const struct settings_cpus *place, int64_t shift)
{
    struct settings_cpus shifted = {0};
    SETTINGS_EACH_CPU (cpu, place) {
        if (!is_cpu(cpu + shift))
            return false;
        settings_cpus_add(&shifted, cpu + shift);
    }
    if (list->count == SETTINGS_MAX_PLACES)
        return false;
    settings_cpu_list_append(list, &shifted);
    return true;
}

/* place[:length[:stride]] or !place */
static bool scan_places(const char **at, struct settings_cpu_list *list)
{
    bool excluded = settings_scan_mark(at, '!');
    struct settings_cpus place = {0};
    struct interval interval;
    if (!scan_place(at, &place))
        return false;
    if (excluded)
        return remove_place(list, &place);
    if (!scan_interval(at, &interval))
        return false;
    for (int64_t i = 0; i < interval.length; i++)
        if (!append_shifted(list, &place, i * interval.stride))
            return false;
    return true;
}

/* An entry whose `max` is 0 takes no count after a name. */
static bool parse_division(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_division *division = field;
    int unit;
    if (settings_scan_choice(at, entry->words, &unit)) {
        int64_t limit = 0;
        if (settings_scan_mark(at, '(') &&
            !(settings_scan_integer(at, 1, entry->max, &limit) && settings_scan_mark(at, ')')))
            return false;
        division->unit = unit;
        division->limit = limit;
        return true;
    }
    division->unit = SETTINGS_UNIT_LIST;
    do {
        if (!scan_places(at, &division->list))
            return false;
    } while (settings_scan_mark(at, ','));
    return division->list.count > 0;
}

bool settings_scan_cpu_range(const char **at, struct settings_cpu_list *list)
{
    static const struct settings_cpus cpu_zero = {{1}};
    int64_t cpu;
    int64_t stride = 1;
    if (!scan_cpu(at, &cpu))
        return false;
    int64_t last = cpu;
    if (settings_scan_mark(at, '-')) {
        if (!scan_cpu(at, &last) || last < cpu)
            return false;
        if (settings_scan_mark(at, ':') && !settings_scan_integer(at, 1, INT32_MAX, &stride))
            return false;
    }
    for (; cpu <= last; cpu += stride)
        if (!append_shifted(list, &cpu_zero, cpu))
            return false;
    return true;
}

static bool parse_cpu_affinity(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_division *division = field;
    division->unit = SETTINGS_UNIT_LIST;
    do {
        if (!settings_scan_cpu_range(at, &division->list))
            return false;
    } while (settings_scan_mark(at, ',') || !settings_scan_end(at));
    return true;
}

static void print_division(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_division *division = field;
    if (entry->words)
        settings_print_word(out, entry->words, (int)division->unit);
    if (division->limit)
        (void)fprintf(out, "(%u)", division->limit);
    for (unsigned i = 0; i < division->list.count; i++) {
        if (i)
            (void)fputc(',', out);
        settings_cpus_print_place(out, &division->list.sets[i]);
    }
}

static void release_division(void *field)
{
    free(((struct settings_division *)field)->list.sets);
}

const struct settings_type settings_type_division = {sizeof(struct settings_division), parse_division,
                                                     print_division, release_division};
const struct settings_type settings_type_cpu_affinity = {sizeof(struct settings_division), parse_cpu_affinity,
                                                         print_division, release_division};
