/* Sets of CPU numbers, and the text that names them: {0:4},{4,6}. Pure; any thread. */
#ifndef OPENPOP_SETTINGS_CPUS_H
#define OPENPOP_SETTINGS_CPUS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SETTINGS_MAX_CPUS 4096
#define SETTINGS_MAX_PLACES 8192

/* Laid out as the kernel's affinity masks are. */
struct settings_cpus {
    uint64_t words[SETTINGS_MAX_CPUS / 64];
};

struct settings_cpu_list {
    unsigned count;
    struct settings_cpus *sets;
};

static inline bool settings_cpus_has(const struct settings_cpus *set, unsigned cpu)
{
    return cpu < SETTINGS_MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* `cpu` is below SETTINGS_MAX_CPUS. */
static inline void settings_cpus_add(struct settings_cpus *set, unsigned cpu)
{
    set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

unsigned settings_cpus_count(const struct settings_cpus *set);
/* The lowest CPU above `after`, or -1. Start with -1. */
int settings_cpus_next(const struct settings_cpus *set, int after);

static inline bool settings_cpus_is_empty(const struct settings_cpus *set)
{
    return settings_cpus_next(set, -1) < 0;
}

void settings_cpus_keep(struct settings_cpus *set, const struct settings_cpus *other);
void settings_cpus_join(struct settings_cpus *set, const struct settings_cpus *other);
void settings_cpus_drop(struct settings_cpus *set, const struct settings_cpus *other);
unsigned settings_cpus_shared(const struct settings_cpus *a, const struct settings_cpus *b);

#define SETTINGS_EACH_CPU(cpu, set)                                                                          \
    for (int cpu = settings_cpus_next(set, -1); (cpu) >= 0; (cpu) = settings_cpus_next(set, cpu))

/* As a place, {0:4,6}, and as ranges, 0-3,6. */
void settings_cpus_print_place(FILE *out, const struct settings_cpus *set);
void settings_cpus_print_ranges(FILE *out, const struct settings_cpus *set);

/* Release the list with free(list->sets). */
void settings_cpu_list_append(struct settings_cpu_list *list, const struct settings_cpus *set);

#endif
