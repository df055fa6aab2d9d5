/* The ranges of sharers, against an array that has the sharer of each address. */
#include "node/space/sharers.h"
#include "support/unit.h"

#include <stdlib.h>

enum {
    ADDRESSES = 2000
};

static void *grow(void *block, size_t size, size_t new_size)
{
    (void)size;
    return realloc(block, new_size);
}

static void random_changes_match_an_array(void **state)
{
    (void)state;
    struct space_sharers sharers = {.grow = grow};
    unsigned truth[ADDRESSES] = {0};
    uint64_t random = 1;
    for (int step = 0; step < 3000; step++) {
        uint64_t start = unit_random(&random) % (ADDRESSES - 100);
        uint64_t end = start + unit_random(&random) % (step % 50 ? 6 : 100);
        unsigned node = start < end && step % 4 ? 1 + unit_random(&random) % (JOB_MAX_NODES - 1) : 0;
        space_sharers_remove(&sharers, start, end);
        assert_null(space_sharers_find(&sharers, start, end));
        if (node)
            space_sharers_add(&sharers, &(struct space_shared_range){start, end, job_nodes_only(node)});
        for (uint64_t address = start; address < end; address++)
            truth[address] = node;
        for (uint64_t address = 0; step % 100 == 0 && address < ADDRESSES; address++) {
            const struct space_shared_range *range = space_sharers_find(&sharers, address, address + 1);
            assert_int_equal(range ? job_nodes_first(&range->nodes) : 0, truth[address]);
        }
    }
    assert_true(sharers.count > 300);
    free(sharers.ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_changes_match_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
