/* Which pages the heap touches, keeps and gives back, as the kernel sees it. Each test has a domain to
 * itself. */
#include "common/job/job.h"
#include "runtime/heap/arena.h"
#include "runtime/heap/patterns.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static char *blocks[16384];

static bool is_resident(const char *address)
{
    unsigned char resident = 0;
    /* Fails for an address that is no longer mapped. */
    return mincore((void *)BASE_ROUND_DOWN((uintptr_t)address, getpagesize()), 1, &resident) == 0 &&
           resident & 1;
}

static size_t count_resident(size_t count)
{
    size_t resident = 0;
    for (size_t i = 0; i < count; i++)
        resident += is_resident(blocks[i]);
    return resident;
}

static void fill(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(heap_alloc(size), 1, size);
}

/* `count` is a power of two. */
static void free_scattered(size_t count)
{
    for (size_t i = 0; i < count; i++)
        heap_free(blocks[i * 7919 % count]);
}

static void fresh_zeroes_stay_untouched(void **state)
{
    (void)state;
    heap_set_domain(1, -1);
    for (size_t size = MIB / 8; size <= 2 * HEAP_HUGE_SIZE; size *= 2) {
        char *block = heap_alloc_zeroed(size);
        assert_int_equal((uintptr_t)block % HEAP_PAGE, size < HEAP_HUGE_SIZE ? 0 : 16);
        for (size_t offset = 0; offset < size; offset += size / 8)
            assert_false(is_resident(block + offset));
    }
}

static void freed_memory_goes_back(void **state)
{
    (void)state;
    static const size_t sizes[] = {2048, 8192, MIB / 4, HEAP_HUGE_SIZE};
    for (unsigned i = 0; i < BASE_COUNT(sizes); i++) {
        heap_set_domain(10 + i, -1);
        size_t count = 32 * MIB / sizes[i];
        fill(count, sizes[i]);
        assert_int_equal(count_resident(count), count);
        free_scattered(count);
        assert_in_range(count_resident(count), 0, count / 4);
        heap_trim();
        assert_int_equal(count_resident(count), 0);
    }
}

static void memory_that_is_needed_again_and_again_stays(void **state)
{
    (void)state;
    heap_set_domain(2, -1);
    for (int round = 0; round < 3; round++) {
        fill(16, MIB);
        free_scattered(16);
    }
    assert_int_equal(count_resident(16), 16);
}

static void what_was_learned_is_forgotten(void **state)
{
    (void)state;
    struct heap_retention pages = {0};
    assert_false(heap_retention_take(&pages, 1000, 0, 10));
    assert_true(heap_retention_give(&pages, 1000, 10));
    heap_retention_purged(&pages, 1000);
    assert_false(heap_retention_take(&pages, 1000, 0, 10));
    assert_false(heap_retention_give(&pages, 1000, 10));
    heap_retention_age(&pages, 5);
    heap_retention_age(&pages, 5 + 2 * HEAP_HALF_LIFE_NS);
    assert_int_equal(heap_retention_allowance(&pages, 10), 260);
    /* A new peak, for which the dirty pages were of no use. */
    assert_true(heap_retention_take(&pages, 2000, 0, 10));
}

static void large_blocks_go_back_while_their_arena_is_held_elsewhere(void **state)
{
    (void)state;
    heap_set_domain(3, -1);
    fill(16, MIB);
    heap_set_domain(0, -1);
    struct heap_arena *arena = heap_arena_acquire(3, -1);
    free_scattered(16);
    assert_in_range(count_resident(16), 0, 2);
    heap_arena_release(arena);
    heap_set_domain(3, -1);
    for (size_t i = 0; i < 16; i++)
        checked_zeroes(MIB);
}

static void a_job_across_machines_keeps_its_pages(void **state)
{
    (void)state;
    static const _Atomic uint32_t phases;
    static const struct job job = {.node_count = 2, .memory.phases = &phases};
    job_current = &job;
    heap_set_domain(4, -1);
    fill(32, MIB);
    free_scattered(32);
    job_current = NULL;
    assert_int_equal(count_resident(32), 32);
}

static void memory_prefers_the_domains_numa_node(void **state)
{
    (void)state;
    unsigned long allowed;
    int limit = sizeof allowed * CHAR_BIT;
    if (syscall(SYS_get_mempolicy, NULL, &allowed, limit, NULL, MPOL_F_MEMS_ALLOWED) != 0 ||
        __builtin_popcountl(allowed) < 2)
        skip();
    static const size_t sizes[] = {64, MIB, HEAP_HUGE_SIZE};
    for (int node = 0; node < limit; node++) {
        for (size_t i = 0; i < BASE_COUNT(sizes) && (allowed >> node & 1); i++) {
            char *block = memset(heap_realloc_to(100 + node, node, NULL, sizes[i]), 1, 64);
            int found = -1;
            assert_int_equal(syscall(SYS_get_mempolicy, &found, NULL, 0L, block, MPOL_F_NODE | MPOL_F_ADDR),
                             0);
            assert_int_equal(found, node);
        }
    }
}

int main(void)
{
    /* A huge page would make its neighbours resident. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fresh_zeroes_stay_untouched),
        cmocka_unit_test(freed_memory_goes_back),
        cmocka_unit_test(memory_that_is_needed_again_and_again_stays),
        cmocka_unit_test(what_was_learned_is_forgotten),
        cmocka_unit_test(large_blocks_go_back_while_their_arena_is_held_elsewhere),
        cmocka_unit_test(a_job_across_machines_keeps_its_pages),
        cmocka_unit_test(memory_prefers_the_domains_numa_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
