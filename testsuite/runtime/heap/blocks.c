/* Sizes, alignments, contents and domains of blocks, on one thread. */
#include "runtime/heap/arena.h"
#include "runtime/heap/patterns.h"

#include <errno.h>

static void every_small_size_fits_closely(void **state)
{
    (void)state;
    for (size_t size = 0; size <= 2 * HEAP_SMALL_SIZE; size++) {
        char *block = heap_alloc(size);
        assert_int_equal((uintptr_t)block % HEAP_ALIGNMENT, 0);
        if (size && size <= 1024)
            assert_int_equal((uintptr_t)block % (size & -size), 0);
        assert_in_range(heap_usable_size(block), size, size + size / (size > HEAP_SMALL_SIZE ? 4 : 8) + 16);
        heap_free(block);
    }
}

static void every_alignment_holds(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 100, 4097, 12289, 16384, 100000};
    for (size_t alignment = 1; alignment <= 2 * HEAP_HUGE_SIZE; alignment *= 2) {
        struct held held[3 * BASE_COUNT(sizes)];
        for (size_t i = 0; i < BASE_COUNT(held); i++) {
            size_t size = sizes[i % BASE_COUNT(sizes)];
            held[i] = hold(heap_alloc_aligned(alignment, size), size, i);
            assert_int_equal((uintptr_t)held[i].block % alignment, 0);
        }
        for (size_t i = 0; i < BASE_COUNT(held); i++)
            release(&held[i]);
    }
}

static void a_huge_block_begins_as_in_glibc_and_ends_with_its_mapping(void **state)
{
    (void)state;
    char *block = NULL;
    for (size_t size = HEAP_HUGE_SIZE; size <= 4 * HEAP_HUGE_SIZE; size *= 2) {
        block = heap_realloc(block, size);
        size_t usable = heap_usable_size(block);
        assert_int_equal((uintptr_t)block % HEAP_PAGE, 16);
        assert_true(usable >= size && (uintptr_t)(block + usable) % HEAP_PAGE == 0);
        block[usable - 1] = 1;
    }
    heap_free(block);
    block = heap_alloc_aligned(32, HEAP_HUGE_SIZE);
    assert_int_equal((uintptr_t)block % 32, 0);
    heap_free(block);
}

static void random_work_keeps_contents(void **state)
{
    (void)state;
    static struct held held[2000];
    uint64_t seed = 1;
    for (int step = 0; step < 200000; step++)
        random_step(&held[unit_random(&seed) % BASE_COUNT(held)], &seed);
    for (size_t i = 0; i < BASE_COUNT(held); i++)
        release(&held[i]);
}

static void resizing_crosses_every_kind_of_block(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 24, 16384, 16385, 1 << 20, HEAP_HUGE_SIZE, 3 * HEAP_HUGE_SIZE + 1};
    for (size_t from = 0; from < BASE_COUNT(sizes); from++) {
        for (size_t to = 0; to < BASE_COUNT(sizes); to++) {
            struct held held = hold(heap_alloc(sizes[from]), sizes[from], from);
            resized(&held, heap_realloc(held.block, sizes[to]), sizes[to]);
            assert_in_range(heap_usable_size(held.block), sizes[to], sizes[to] + sizes[to] / 3 + 32);
            release(&held);
        }
    }
}

static void impossible_sizes_fail_and_keep_the_block(void **state)
{
    (void)state;
    static const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 4095, SIZE_MAX / 2 + 1, SIZE_MAX / 4,
                                   (size_t)1 << 58};
    struct held held[] = {hold(heap_alloc(40), 40, 1), hold(heap_alloc(HEAP_HUGE_SIZE), HEAP_HUGE_SIZE, 2)};
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        errno = 0;
        assert_null(heap_alloc(sizes[i]));
        assert_int_equal(errno, ENOMEM);
        assert_null(heap_alloc_zeroed(sizes[i]));
        assert_null(heap_alloc_aligned(4096, sizes[i]));
        assert_null(heap_realloc(held[0].block, sizes[i]));
        assert_null(heap_realloc(held[1].block, sizes[i]));
    }
    assert_null(heap_alloc_aligned(SIZE_MAX / 2 + 1, 1));
    release(&held[0]);
    release(&held[1]);
}

struct placed {
    char *block;
    size_t size;
    unsigned domain;
};

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct placed *)left)->block;
    uintptr_t b = (uintptr_t)((const struct placed *)right)->block;
    return (a > b) - (a < b);
}

static void domains_never_share_a_page(void **state)
{
    (void)state;
    static const unsigned domains[] = {0, 1, 2, HEAP_MAX_DOMAINS - 1};
    static struct placed placed[4000];
    uint64_t seed = 2;
    for (size_t step = 0; step < 10 * BASE_COUNT(placed); step++) {
        struct placed *one = &placed[step % BASE_COUNT(placed)];
        one->domain = domains[unit_random(&seed) % BASE_COUNT(domains)];
        one->size = 1 + random_size(&seed) % 40000;
        if (step % 3 == 0) {
            one->block = heap_realloc_to(one->domain, -1, one->block, one->size);
        } else if (step % 3 == 1) {
            heap_free(one->block);
            one->block = heap_realloc_to(one->domain, -1, NULL, one->size);
        } else {
            heap_set_domain(one->domain, -1);
            heap_free(one->block);
            one->block = heap_alloc(one->size);
        }
        assert_int_equal(heap_map_find(one->block)->domain, one->domain);
    }
    heap_set_domain(0, -1);
    qsort(placed, BASE_COUNT(placed), sizeof placed[0], by_address);
    uintptr_t page = (uintptr_t)getpagesize();
    for (const struct placed *one = placed + 1; one < placed + BASE_COUNT(placed); one++)
        if (one[-1].domain != one->domain)
            assert_true((uintptr_t)(one[-1].block + one[-1].size - 1) / page < (uintptr_t)one->block / page);
    for (size_t i = 0; i < BASE_COUNT(placed); i++)
        heap_free(placed[i].block);
}

static void a_block_moves_between_domains_with_its_contents(void **state)
{
    (void)state;
    static const size_t sizes[] = {64, 1 << 20, HEAP_HUGE_SIZE};
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        struct held held = hold(heap_realloc_to(3, 0, NULL, sizes[i]), sizes[i], i);
        assert_ptr_equal(heap_realloc_to(3, 0, held.block, sizes[i]), held.block);
        resized(&held, heap_realloc_to(4, 0, held.block, sizes[i]), sizes[i]);
        assert_int_equal(heap_map_find(held.block)->domain, 4);
        release(&held);
    }
    assert_null(heap_map_find(&state));
    assert_null(heap_map_find(NULL));
}

static void the_sanitizer_sees_where_blocks_end(void **state)
{
    (void)state;
#if HEAP_ASAN
    for (size_t size = 8; size < HEAP_HUGE_SIZE; size = 3 * size + 16) {
        char *block = heap_alloc(size);
        assert_ptr_equal(__asan_region_is_poisoned(block, size + 1), block + size);
        heap_free(block);
        assert_true(__asan_address_is_poisoned(block));
    }
#else
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_size_fits_closely),
        cmocka_unit_test(every_alignment_holds),
        cmocka_unit_test(a_huge_block_begins_as_in_glibc_and_ends_with_its_mapping),
        cmocka_unit_test(random_work_keeps_contents),
        cmocka_unit_test(resizing_crosses_every_kind_of_block),
        cmocka_unit_test(impossible_sizes_fail_and_keep_the_block),
        cmocka_unit_test(domains_never_share_a_page),
        cmocka_unit_test(a_block_moves_between_domains_with_its_contents),
        cmocka_unit_test(the_sanitizer_sees_where_blocks_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
