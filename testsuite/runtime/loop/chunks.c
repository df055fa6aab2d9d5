/* Trip counts, chunks, batches and weighted parts, over seeded sweeps and at the ends of the integer types.
 */
#include "runtime/loop/chunks.h"
#include "runtime/loop/batch.h"
#include "support/unit.h"

#define ROUNDS 2000

/* Of any magnitude, and often next to the maximum. */
static uint64_t random_count(uint64_t *seed)
{
    uint64_t value = unit_random(seed) >> unit_random(seed) % 64;
    return unit_random(seed) % 4 ? value : UINT64_MAX - value % 3;
}

static void counts_match_the_loop(void **state)
{
    (void)state;
    for (int64_t start = -12; start <= 12; start++)
        for (int64_t end = -12; end <= 12; end++)
            for (int64_t stride = -5; stride <= 5; stride++) {
                uint64_t trips = 0;
                for (int64_t i = start; stride != 0 && (stride > 0 ? i < end : i > end); i += stride)
                    trips++;
                assert_int_equal(loop_count_signed(start, end, stride), trips);
                uint64_t middle = UINT64_C(1) << 63;
                assert_int_equal(loop_count_unsigned(stride > 0, middle + start, middle + end, stride),
                                 trips);
            }
}

static void counts_at_the_extremes(void **state)
{
    (void)state;
    assert_int_equal(loop_count_signed(INT64_MIN, INT64_MAX, 1), UINT64_MAX);
    assert_int_equal(loop_count_signed(INT64_MAX, INT64_MIN, -1), UINT64_MAX);
    assert_int_equal(loop_count_signed(INT64_MIN, INT64_MAX, INT64_MAX), 3);
    assert_int_equal(loop_count_signed(INT64_MAX, INT64_MIN, INT64_MIN), 2);
    assert_int_equal(loop_count_unsigned(true, 0, UINT64_MAX, 2), UINT64_C(1) << 63);
    assert_int_equal(loop_count_unsigned(true, 0, UINT64_MAX, UINT64_MAX), 1);
    assert_int_equal(loop_count_unsigned(false, UINT64_MAX, 0, UINT64_MAX), UINT64_MAX);
}

static void static_blocks_tile(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t count = random_count(&seed);
        unsigned threads = 1 + unit_random(&seed) % 200;
        uint64_t next = 0;
        for (unsigned t = 0; t < threads; t++) {
            struct loop_range block = loop_static_block(count, threads, t);
            assert_int_equal(block.begin, next);
            assert_in_range(loop_range_size(block) - count / threads, 0, 1);
            next = block.end;
        }
        assert_int_equal(next, count);
    }
}

static void dynamic_and_static_chunks_tile(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t count = random_count(&seed);
        uint64_t chunk = count / (2 + unit_random(&seed) % 300) + 1;
        unsigned threads = 1 + unit_random(&seed) % 9;
        uint64_t next = 0;
        uint64_t index = 0;
        struct loop_range range;
        struct loop_range same = {0};
        for (; loop_dynamic_chunk(count, chunk, index, &range); index++) {
            assert_int_equal(range.begin, next);
            assert_int_equal(loop_range_size(range), BASE_MIN(chunk, count - next));
            assert_true(loop_static_chunk(count, chunk, threads, index % threads, index / threads, &same));
            assert_memory_equal(&same, &range, sizeof range);
            next = range.end;
        }
        assert_int_equal(next, count);
        assert_int_equal(index, loop_dynamic_chunks(count, chunk));
        assert_false(loop_dynamic_chunk(count, chunk, UINT64_MAX, &range));
        assert_false(loop_static_chunk(count, chunk, 2, 1, UINT64_C(1) << 63, &range));
    }
}

static void guided_cursors_agree(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t count = random_count(&seed);
        uint64_t chunk = BASE_MAX(1, round % 2 ? count >> 6 : 1);
        unsigned threads = 1 + unit_random(&seed) % 16;
        struct loop_guided_cursor cursors[16] = {0};
        struct loop_range range;
        uint64_t next = 0;
        uint64_t index = 0;
        while (loop_guided_chunk(&cursors[unit_random(&seed) % 16], count, chunk, threads, index, &range)) {
            assert_int_equal(range.begin, next);
            assert_true(range.end > next);
            next = range.end;
            index++;
        }
        assert_int_equal(next, count);
    }
}

static void batches_stay_within_a_fair_share(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t left = random_count(&seed);
        unsigned takers = 1 + unit_random(&seed) % 96;
        unsigned team = takers + unit_random(&seed) % 96;
        uint64_t most = BASE_MIN(left / team, LOOP_BATCH_MOST_EACH) * takers;
        assert_in_range(loop_batch_limit(left, takers, team, true), 1, BASE_MAX(most, 1));
        assert_in_range(loop_batch_remote(left, takers, team, random_count(&seed)),
                        loop_batch_limit(left, takers, team, true), BASE_MAX(most, 1));
        assert_in_range(loop_batch_limit(left, takers, team, false), takers,
                        BASE_MAX(BASE_MAX(most, takers), LOOP_BATCH_LEAST_LIMIT));
    }
    assert_int_equal(loop_batch_limit(800, 4, 8, false), 4 * 25);
    assert_int_equal(loop_batch_limit(800, 1, 8, false), 50);
    assert_int_equal(loop_batch_limit(800, 4, 8, true), 4 * 13);
    assert_int_equal(loop_batch_limit(1000000, 4, 8, true), 4 * LOOP_BATCH_MOST_EACH);
    assert_int_equal(loop_batch_limit(8, 4, 8, true), 4);
    assert_int_equal(loop_batch_limit(7, 4, 8, true), 1);
    assert_int_equal(loop_batch_remote(800, 4, 8, 0), 4 * 13);
    assert_int_equal(loop_batch_remote(800, 4, 8, 99), 99);
    assert_int_equal(loop_batch_remote(800, 4, 8, 800), 4 * 50);
}

static void batches_shrink_at_once_and_grow_by_doubling(void **state)
{
    (void)state;
    assert_int_equal(loop_batch_resize(100, 0, 4000), 200);
    assert_int_equal(loop_batch_resize(100, 3999, 4000), 100);
    assert_int_equal(loop_batch_resize(100, 39999, 4000), 10);
    assert_int_equal(loop_batch_resize(100, 1000000000, 4000), 1);
}

static void weighted_parts_tile(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t end = random_count(&seed);
        struct loop_range whole = {end / (1 + unit_random(&seed) % 10), end};
        uint64_t weights[8];
        uint64_t total = 0;
        for (int i = 0; i < 8; i++)
            total += weights[i] = i == 3 ? 0 : 1 + unit_random(&seed) % 100000;
        uint64_t before = 0;
        uint64_t next = whole.begin;
        for (int i = 0; i < 8; before += weights[i++]) {
            struct loop_range part = loop_weighted_part(whole, before, weights[i], total);
            uint64_t exact = (uint64_t)((unsigned __int128)loop_range_size(whole) * weights[i] / total);
            assert_int_equal(part.begin, next);
            assert_in_range(loop_range_size(part) - exact, 0, weights[i] != 0);
            next = part.end;
        }
        assert_int_equal(next, end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_match_the_loop),
        cmocka_unit_test(counts_at_the_extremes),
        cmocka_unit_test(static_blocks_tile),
        cmocka_unit_test(dynamic_and_static_chunks_tile),
        cmocka_unit_test(guided_cursors_agree),
        cmocka_unit_test(batches_stay_within_a_fair_share),
        cmocka_unit_test(weighted_parts_tile),
        cmocka_unit_test(batches_shrink_at_once_and_grow_by_doubling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
