#include "node/coherence/map.h"
#include "support/unit.h"

enum {
    ADDRESSES = 40
};

static void assert_matches(const struct coherence_map *map, const struct coherence_mapping model[ADDRESSES])
{
    size_t runs = 0;
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct coherence_mapping *found = coherence_map_at(map, address), *wanted = &model[address];
        assert_int_equal(found ? found->kind : COHERENCE_ABSENT, wanted->kind);
        if (!found)
            continue;
        assert_int_equal(found->protection, wanted->protection);
        runs += !address || wanted[-1].kind != wanted->kind || wanted[-1].protection != wanted->protection;
    }
    assert_int_equal(map->count, runs);
}

static void random_changes_match_a_plain_array(void **state)
{
    (void)state;
    struct coherence_mapping storage[ADDRESSES], model[ADDRESSES] = {0};
    struct coherence_map map = {.mappings = storage, .capacity = ADDRESSES};
    uint64_t random = 1;
    for (int change = 0; change < 20000; change++) {
        struct coherence_mapping mapping = {.start = unit_random(&random) % (ADDRESSES - 8)};
        mapping.end = mapping.start + 1 + unit_random(&random) % 8;
        mapping.protection = (int32_t)(unit_random(&random) % 2);
        mapping.kind = unit_random(&random) % 3;
        assert_true(coherence_map_set(&map, mapping));
        for (uint64_t address = mapping.start; address < mapping.end; address++)
            model[address] = mapping;
        assert_matches(&map, model);
    }
}

static void a_full_map_refuses_and_stays_as_it_was(void **state)
{
    (void)state;
    struct coherence_mapping storage[1];
    struct coherence_map map = {.mappings = storage, .capacity = 1};
    assert_true(coherence_map_set(
        &map, (struct coherence_mapping){.start = 10, .end = 20, .kind = COHERENCE_TRACKED}));
    assert_false(coherence_map_set(&map, (struct coherence_mapping){.start = 12, .end = 14}));
    assert_int_equal(coherence_map_at(&map, 13)->end, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_match_a_plain_array),
        cmocka_unit_test(a_full_map_refuses_and_stays_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
