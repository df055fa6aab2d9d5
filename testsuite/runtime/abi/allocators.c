/* OpenMP's allocators. An argument names a case that needs its own process. */
#include "runtime/abi/newer.h"
#include "support/check.h"

#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

NEWER(void, GOMP_add_alloc, void *);
NEWER(bool, GOMP_is_alloc, void *);

#define TRAITS(...)                                                                                          \
    (const omp_alloctrait_t[])                                                                               \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }
#define ALLOCATOR_IN(space, ...)                                                                             \
    omp_init_allocator(space, sizeof TRAITS(__VA_ARGS__) / sizeof(omp_alloctrait_t), TRAITS(__VA_ARGS__))
#define ALLOCATOR(...) ALLOCATOR_IN(omp_default_mem_space, __VA_ARGS__)
#define NO_FALLBACK                                                                                          \
    {                                                                                                        \
        omp_atk_fallback, omp_atv_null_fb                                                                    \
    }

/* Hidden from the compiler, which would warn, or assume the promised alignment. */
static volatile size_t too_much = SIZE_MAX / 2;

static bool is_aligned(void *block, uintptr_t alignment)
{
    volatile uintptr_t address = (uintptr_t)block;
    return address && address % alignment == 0;
}

static void check_trait(omp_alloctrait_key_t key, uintptr_t value, bool valid)
{
    omp_allocator_handle_t allocator = ALLOCATOR({key, value});
    CHECK_EQUAL(allocator != omp_null_allocator, valid);
    omp_destroy_allocator(allocator);
}

static void check_traits(void)
{
    for (uintptr_t value = 0; value < 20; value++) {
        check_trait(omp_atk_sync_hint, value, value >= omp_atv_contended && value <= omp_atv_private);
        check_trait(omp_atk_alignment, value, __builtin_popcountl(value) == 1);
        check_trait(omp_atk_access, value, value >= omp_atv_all && value <= omp_atv_cgroup);
        check_trait(omp_atk_fallback, value,
                    value >= omp_atv_default_mem_fb && value <= omp_atv_allocator_fb);
        check_trait(omp_atk_pinned, value, value <= omp_atv_true);
        check_trait(omp_atk_partition, value, value >= omp_atv_environment && value <= omp_atv_interleaved);
        check_trait(value, omp_atv_default, value >= omp_atk_sync_hint && value <= omp_atk_partition);
    }
    CHECK_EQUAL(omp_init_allocator(5, 0, NULL), omp_null_allocator);
}

static void check_predefined(void)
{
    static const uintptr_t handles[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 200, 201};
    for (size_t i = 0; i < sizeof handles / sizeof handles[0]; i++) {
        omp_allocator_handle_t handle = handles[i];
        char *block = omp_aligned_alloc(256, 1000, handle);
        CHECK(is_aligned(block, 256));
        omp_free(memset(block, 7, 1000), handle);
        block = omp_aligned_calloc(256, 10, 100, handle);
        CHECK(is_aligned(block, 256));
        CHECK_EQUAL(block[0] | block[999], 0);
        block[999] = 9;
        block = omp_realloc(block, 100000, handle, handle);
        CHECK_EQUAL(block[999], 9);
        CHECK(omp_realloc(block, 0, handle, handle) == NULL);
        CHECK(omp_alloc(0, handle) == NULL);
        CHECK(omp_alloc(too_much, handle) == NULL);
        CHECK(omp_calloc(too_much + 2, 2, handle) == NULL);
        omp_free(NULL, handle);
    }
}

static void check_pool(void)
{
    omp_allocator_handle_t pool = ALLOCATOR({omp_atk_pool_size, 1024}, {omp_atk_alignment, 64}, NO_FALLBACK);
    CHECK(omp_alloc(937, pool) == NULL);
    char *block = omp_realloc(NULL, 800, pool, pool);
    block[799] = 5;
    CHECK(omp_calloc(1, 200, pool) == NULL);
    /* The old size no longer counts. libgomp grants that only without an alignment. */
    block = omp_realloc(block, 936, omp_null_allocator, omp_null_allocator);
    CHECK(is_aligned(block, 64));
    char *volatile kept = block;
    CHECK(omp_realloc(block, 2000, pool, pool) == NULL);
    block = omp_realloc(kept, 2000, omp_default_mem_alloc, pool);
    CHECK_EQUAL(block[799], 5);
    omp_free(block, omp_null_allocator);

    int held = 0;
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 20000; i++) {
        void *one = omp_alloc(400, pool);
        if (one) {
            CHECK(__atomic_add_fetch(&held, 1, __ATOMIC_SEQ_CST) <= 2);
            __atomic_sub_fetch(&held, 1, __ATOMIC_SEQ_CST);
            omp_free(one, pool);
        }
    }
    CHECK((block = omp_alloc(936, pool)));
    omp_free(block, pool);
    omp_destroy_allocator(pool);
}

static void check_fallbacks(void)
{
    omp_allocator_handle_t second = ALLOCATOR({omp_atk_pool_size, 8192}, NO_FALLBACK);
    omp_allocator_handle_t first =
        ALLOCATOR({omp_atk_pool_size, 1}, {omp_atk_alignment, 512}, {omp_atk_fallback, omp_atv_allocator_fb},
                  {omp_atk_fb_data, second});
    void *block = omp_alloc(5000, first);
    CHECK(is_aligned(block, 512));
    CHECK(omp_alloc(5000, first) == NULL);
    omp_free(block, first);
    omp_allocator_handle_t tiny = ALLOCATOR({omp_atk_pool_size, 1});
    CHECK((block = omp_alloc(5000, tiny)));
    omp_free(block, tiny);
    omp_allocator_handle_t managed = ALLOCATOR_IN(200, NO_FALLBACK);
    CHECK(managed != omp_null_allocator && omp_alloc(1, managed) == NULL);
    omp_destroy_allocator(managed);
    omp_destroy_allocator(tiny);
    omp_destroy_allocator(first);
    omp_destroy_allocator(second);
}

static long locked_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    char line[256];
    while (fgets(line, sizeof line, status) && strncmp(line, "VmLck:", 6) != 0) {
    }
    (void)fclose(status);
    return strtol(line + 6, NULL, 10);
}

static void check_pinned(void)
{
    omp_allocator_handle_t pinned = ALLOCATOR({omp_atk_pinned, omp_atv_true}, NO_FALLBACK);
    void *first = omp_alloc(100, pinned);
    long one = locked_kib();
    void *second = omp_alloc(100, pinned);
    CHECK(first && second && one > 0);
    omp_free(first, pinned);
    CHECK_EQUAL(locked_kib(), one);
    omp_free(second, pinned);
    CHECK_EQUAL(locked_kib(), 0);
}

static void check_default_and_clause(void)
{
    CHECK_EQUAL(omp_get_default_allocator(), omp_default_mem_alloc);
    omp_allocator_handle_t aligned = ALLOCATOR({omp_atk_alignment, 8192});
    omp_set_default_allocator(aligned);
    int value = 7;
#pragma omp parallel num_threads(2) firstprivate(value) allocate(value)
    {
        CHECK(is_aligned(&value, 8192));
        CHECK_EQUAL(value, 7);
        CHECK_EQUAL(omp_get_default_allocator(), aligned);
        omp_set_default_allocator(omp_low_lat_mem_alloc);
    }
    CHECK_EQUAL(omp_get_default_allocator(), aligned);
    omp_set_default_allocator(omp_null_allocator);
    CHECK_EQUAL(omp_get_default_allocator(), omp_default_mem_alloc);
    omp_destroy_allocator(aligned);
}

static void check_noted_blocks(void)
{
    static char blocks[100];
    for (int i = 0; i < 100; i += 2)
        newer_GOMP_add_alloc(&blocks[i]);
    for (int i = 0; i < 200; i++)
        CHECK_EQUAL(newer_GOMP_is_alloc(&blocks[i % 100]), i < 100 && i % 2 == 0);
}

static void check_described(void)
{
    void *block = omp_alloc(3000, omp_null_allocator);
    CHECK(is_aligned(block, 1024));
    /* All threads draw on one pool. */
#pragma omp parallel num_threads(2)
    CHECK(omp_alloc(3000, omp_get_default_allocator()) == NULL);
    omp_free(block, omp_null_allocator);
}

static void exhaust_in_clause(omp_allocator_handle_t allocator)
{
    int value = 0;
#pragma omp parallel num_threads(1) firstprivate(value) allocate(allocator : value)
    printf("%d\n", value);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "described") == 0) {
        check_described();
    } else if (strcmp(name, "pinned") == 0) {
        check_pinned();
    } else if (strcmp(name, "default") == 0) {
        printf("%d\n", (int)omp_get_default_allocator());
    } else if (strcmp(name, "abort") == 0) {
        printf("%p\n",
               omp_alloc(2000, ALLOCATOR({omp_atk_pool_size, 1}, {omp_atk_fallback, omp_atv_abort_fb})));
    } else if (strcmp(name, "clause") == 0) {
        exhaust_in_clause(ALLOCATOR({omp_atk_pool_size, 1}, NO_FALLBACK));
    } else if (strcmp(name, "handle") == 0) {
        printf("%p\n", omp_alloc(1, 77));
    } else {
        check_traits();
        check_predefined();
        check_pool();
        check_fallbacks();
        check_default_and_clause();
        check_noted_blocks();
    }
    return EXIT_SUCCESS;
}
