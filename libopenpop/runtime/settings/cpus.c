#include "runtime/settings/cpus.h"

#include "common/base/alloc.h"
#include "common/base/compiler.h"

#define WORDS (SETTINGS_MAX_CPUS / 64)

unsigned settings_cpus_count(const struct settings_cpus *set)
{
    return settings_cpus_shared(set, set);
}

int settings_cpus_next(const struct settings_cpus *set, int after)
{
    for (unsigned cpu = after + 1; cpu < SETTINGS_MAX_CPUS; cpu = BASE_ROUND_DOWN(cpu, 64) + 64) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return (int)cpu + __builtin_ctzll(rest);
    }
    return -1;
}

void settings_cpus_keep(struct settings_cpus *set, const struct settings_cpus *other)
{
    for (unsigned i = 0; i < WORDS; i++)
        set->words[i] &= other->words[i];
}

void settings_cpus_join(struct settings_cpus *set, const struct settings_cpus *other)
{
    for (unsigned i = 0; i < WORDS; i++)
        set->words[i] |= other->words[i];
}

void settings_cpus_drop(struct settings_cpus *set, const struct settings_cpus *other)
{
    for (unsigned i = 0; i < WORDS; i++)
        set->words[i] &= ~other->words[i];
}

unsigned settings_cpus_shared(const struct settings_cpus *a, const struct settings_cpus *b)
{
    unsigned count = 0;
    for (unsigned i = 0; i < WORDS; i++)
        if (a->words[i] & b->words[i])
            count += __builtin_popcountll(a->words[i] & b->words[i]);
    return count;
}

static void print_runs(FILE *out, const struct settings_cpus *set, bool as_lengths)
{
    const char *separator = "";
    SETTINGS_EACH_CPU (cpu, set) {
        int first = cpu;
        while (settings_cpus_has(set, cpu + 1))
            cpu++;
        (void)fprintf(out, "%s%d", separator, first);
        if (cpu > first)
            (void)fprintf(out, as_lengths ? ":%d" : "-%d", as_lengths ? cpu - first + 1 : cpu);
        separator = ",";
    }
}

void settings_cpus_print_place(FILE *out, const struct settings_cpus *set)
{
    (void)fputc('{', out);
    print_runs(out, set, true);
    (void)fputc('}', out);
}

void settings_cpus_print_ranges(FILE *out, const struct settings_cpus *set)
{
    print_runs(out, set, false);
}

void settings_cpu_list_append(struct settings_cpu_list *list, const struct settings_cpus *set)
{
    /* The room doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->sets = base_resize(list->sets, 2 * (size_t)list->count, sizeof *set);
    list->sets[list->count++] = *set;
}
