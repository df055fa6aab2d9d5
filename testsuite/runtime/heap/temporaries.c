/* Where arrays lie in a job, and which are kept. */
#include "common/job/job.h"
#include "runtime/heap/arena.h"
#include "runtime/heap/patterns.h"

#include <string.h>

#define MIB ((size_t)1 << 20)

static _Atomic uint32_t phases;
static struct job job = {.node_count = 2, .memory.phases = &phases};

/* Each test has an arena to itself. */
static int enter_job(void **state)
{
    static unsigned domain;
    job_current = &job;
    heap_set_domain(++domain, -1);
    *state = &heap_map_find(heap_alloc(1))->arena->temporaries;
    return 0;
}

static size_t kept_bytes(void **state)
{
    return ((const struct heap_temporaries *)*state)->kept * HEAP_PAGE;
}

static void *use_across_nodes(size_t size)
{
    void *block = heap_alloc(size);
    phases++;
    heap_free(block);
    return block;
}

static void halves_lie_on_separate_pages(void **state)
{
    (void)state;
    static const size_t counts[] = {600, 1003, 21604, 216000, 5000003};
    for (size_t i = 0; i < BASE_COUNT(counts); i++) {
        double *array = heap_alloc(counts[i] * sizeof *array);
        assert_int_equal((uintptr_t)&array[(counts[i] + 1) / 2] % HEAP_PAGE, 0);
        assert_true(heap_usable_size(array) >= counts[i] * sizeof *array);
    }
    assert_int_equal((uintptr_t)heap_alloc_aligned(256, 80008) % 256, 0);
    for (unsigned nodes = 2; nodes < 9; nodes++)
        assert_int_equal(heap_temporaries_lead(HEAP_PAGE * 3 * nodes, 16, nodes), 0);
}

static void rows_are_packed(void **state)
{
    (void)state;
    for (int i = 0; i < HEAP_ROWS; i++)
        assert_int_equal(heap_run_kind(heap_map_find(heap_alloc(5000))), HEAP_RUN_LARGE);
    assert_int_equal(heap_run_kind(heap_map_find(heap_alloc(5000))), HEAP_RUN_SLAB);
}

static void each_step_gets_the_same_addresses(void **state)
{
    (void)state;
    static const size_t sizes[] = {9000, MIB, 9000, 13 * MIB, MIB, 40 * MIB, MIB, 13 * MIB};
    char *first[BASE_COUNT(sizes)], *other = NULL;
    for (size_t step = 0; step < 5; step++) {
        for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
            char *block = heap_alloc(sizes[i]);
            assert_true(step == 0 || (block == first[i] && block[0] == 7));
            (first[i] = block)[0] = 7;
        }
        phases++;
        for (size_t i = 0; i < BASE_COUNT(sizes); i++)
            heap_free(first[(i * 3 + step) % BASE_COUNT(sizes)]);
        char *again = heap_alloc(2 * MIB);
        assert_true(step == 0 || again == other);
        (other = again)[0] = 8;
        phases++;
        heap_free(again);
    }
}

static void serial_code_keeps_only_huge_blocks_that_return(void **state)
{
    heap_free(heap_alloc(MIB));
    heap_free(heap_alloc(40 * MIB));
    assert_int_equal(kept_bytes(state), 0);
    heap_free(heap_alloc(40 * MIB));
    assert_int_equal(kept_bytes(state), 40 * MIB);
    assert_true(heap_trim());
    assert_int_equal(kept_bytes(state), 0);
}

static void what_is_kept_is_bounded(void **state)
{
    for (size_t i = 0; i < 1200; i++) {
        use_across_nodes(i < 600 ? 5000 + 8 * HEAP_PAGE * (i % 30) : MIB + 2 * HEAP_PAGE * i);
        assert_true(kept_bytes(state) <= 75 * MIB);
    }
    assert_true(kept_bytes(state) > 50 * MIB);
}

static void large_arrays_are_kept_once_they_have_returned(void **state)
{
    use_across_nodes(300 * MIB);
    assert_int_equal(kept_bytes(state), 0);
    use_across_nodes(300 * MIB);
    assert_int_equal(kept_bytes(state), 300 * MIB);
}

static void keep_large_array(void **state)
{
    use_across_nodes(400 * MIB);
    use_across_nodes(400 * MIB);
    assert_true(kept_bytes(state) >= 400 * MIB);
}

static void kept_arrays_make_way_for_others(void **state)
{
    keep_large_array(state);
    heap_free(heap_alloc(MIB));
    assert_int_equal(kept_bytes(state), 400 * MIB);
    heap_free(heap_alloc(390 * MIB));
    assert_int_equal(kept_bytes(state), 0);

    keep_large_array(state);
    void *blocks[20];
    for (size_t i = 0; i < BASE_COUNT(blocks); i++)
        blocks[i] = heap_alloc(20 * MIB);
    assert_int_equal(kept_bytes(state), 0);
    for (size_t i = 0; i < BASE_COUNT(blocks); i++)
        heap_free(blocks[i]);

    keep_large_array(state);
    void *grown = heap_realloc(heap_alloc(40 * MIB), 390 * MIB);
    assert_int_equal(kept_bytes(state), 0);
    heap_free(grown);
}

static void random_use_keeps_contents_and_zeroes(void **state)
{
    static struct held held[64];
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        random_step(&held[unit_random(&seed) % BASE_COUNT(held)], &seed);
        phases += step % 50 == 0;
    }
    assert_true(kept_bytes(state) > 0);
    for (size_t size = MIB; size < 50 * MIB; size += 40 * MIB) {
        struct held array = hold(heap_alloc(size), size, 1);
        void *block = array.block;
        phases++;
        release(&array);
        assert_ptr_equal(checked_zeroes(size), block);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(halves_lie_on_separate_pages, enter_job),
        cmocka_unit_test_setup(rows_are_packed, enter_job),
        cmocka_unit_test_setup(each_step_gets_the_same_addresses, enter_job),
        cmocka_unit_test_setup(serial_code_keeps_only_huge_blocks_that_return, enter_job),
        cmocka_unit_test_setup(what_is_kept_is_bounded, enter_job),
        cmocka_unit_test_setup(large_arrays_are_kept_once_they_have_returned, enter_job),
        cmocka_unit_test_setup(kept_arrays_make_way_for_others, enter_job),
        cmocka_unit_test_setup(random_use_keeps_contents_and_zeroes, enter_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
