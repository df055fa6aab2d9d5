/* OMP_ALLOCATOR. The numbers are those of omp.h. */
#include "common/base/alloc.h"
#include "runtime/settings/table.h"

#include <stdlib.h>

static const struct settings_word allocators[] = {{"omp_default_mem_alloc", 1},
                                                  {"omp_large_cap_mem_alloc", 2},
                                                  {"omp_const_mem_alloc", 3},
                                                  {"omp_high_bw_mem_alloc", 4},
                                                  {"omp_low_lat_mem_alloc", 5},
                                                  {"omp_cgroup_mem_alloc", 6},
                                                  {"omp_pteam_mem_alloc", 7},
                                                  {"omp_thread_mem_alloc", 8},
                                                  {"ompx_gnu_pinned_mem_alloc", 200},
                                                  {"ompx_gnu_managed_mem_alloc", 201},
                                                  {NULL, 0}};

/* A space's own allocator has the next number. */
static const struct settings_word spaces[] = {{"omp_default_mem_space", 0},
                                              {"omp_large_cap_mem_space", 1},
                                              {"omp_const_mem_space", 2},
                                              {"omp_high_bw_mem_space", 3},
                                              {"omp_low_lat_mem_space", 4},
                                              {"ompx_gnu_managed_mem_space", 200},
                                              {NULL, 0}};

static const struct settings_word keys[] = {
    {"sync_hint", SETTINGS_SYNC_HINT}, {"alignment", SETTINGS_ALIGNMENT},
    {"access", SETTINGS_ACCESS},       {"pool_size", SETTINGS_POOL_SIZE},
    {"fallback", SETTINGS_FALLBACK},   {"pinned", SETTINGS_PINNED},
    {"partition", SETTINGS_PARTITION}, {NULL, 0}};

static const struct settings_word *const trait_values[] = {
    [SETTINGS_SYNC_HINT] =
        (const struct settings_word[]){
            {"contended", 3}, {"uncontended", 4}, {"serialized", 5}, {"private", 6}, {NULL, 0}},
    [SETTINGS_ACCESS] =
        (const struct settings_word[]){{"all", 7}, {"thread", 8}, {"pteam", 9}, {"cgroup", 10}, {NULL, 0}},
    [SETTINGS_FALLBACK] =
        (const struct settings_word[]){{"default_mem_fb", 11}, {"null_fb", 12}, {"abort_fb", 13}, {NULL, 0}},
    [SETTINGS_PINNED] =
        (const struct settings_word[]){{"false", 0}, {"true", 1}, {"0", 0}, {"1", 1}, {NULL, 0}},
    [SETTINGS_PARTITION] =
        (const struct settings_word[]){
            {"environment", 15}, {"nearest", 16}, {"blocked", 17}, {"interleaved", 18}, {NULL, 0}},
};

static bool scan_trait(const char **at, struct settings_trait *trait)
{
    if (!settings_scan_choice(at, keys, &trait->key) || !settings_scan_mark(at, '='))
        return false;
    if (trait_values[trait->key]) {
        int word;
        if (!settings_scan_choice(at, trait_values[trait->key], &word))
            return false;
        trait->value = word;
        return true;
    }
    int64_t number;
    if (!settings_scan_integer(at, 1, INT64_MAX, &number))
        return false;
    trait->value = number;
    return trait->key != SETTINGS_ALIGNMENT || (number & (number - 1)) == 0;
}

static bool parse_allocator(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_allocator *allocator = field;
    int number;
    allocator->text = base_copy_string(*at);
    if (settings_scan_choice(at, allocators, &number)) {
        allocator->handle = number;
        return true;
    }
    if (!settings_scan_choice(at, spaces, &number))
        return false;
    allocator->memory_space = number;
    if (!settings_scan_mark(at, ':')) {
        allocator->handle = allocator->memory_space + 1;
        return true;
    }
    do {
        if (allocator->trait_count == SETTINGS_MAX_TRAITS ||
            !scan_trait(at, &allocator->traits[allocator->trait_count++]))
            return false;
    } while (settings_scan_mark(at, ','));
    return true;
}

static void print_allocator(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_allocator *allocator = field;
    const struct settings_word *word = allocators;
    while (word->text && (uintptr_t)word->value != allocator->handle)
        word++;
    (void)fputs(word->text ? word->text : allocator->text, out);
}

static void release_allocator(void *field)
{
    free(((struct settings_allocator *)field)->text);
}

const struct settings_type settings_type_allocator = {sizeof(struct settings_allocator), parse_allocator,
                                                      print_allocator, release_allocator};
