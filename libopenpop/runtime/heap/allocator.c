#include "runtime/heap/allocator.h"

#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/base/sanitizer.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LAST_STANDARD_SPACE = 4,
    MANAGED_SPACE = 200,
    LAST_STANDARD_ALLOCATOR = 8,
    PINNED_ALLOCATOR = 200,
    MANAGED_ALLOCATOR = 201,
    LOWEST_ADDRESS = 4096, /* other handles are pointers */
};

enum trait_value {
    CONTENDED = 3,
    PRIVATE = 6,
    ALL = 7,
    CGROUP = 10,
    TO_DEFAULT_MEMORY = 11,
    TO_NULL = 12,
    TO_ABORT = 13,
    TO_ALLOCATOR = 14,
    ENVIRONMENT = 15,
    INTERLEAVED = 18,
};

#define DEFAULT_VALUE UINTPTR_MAX
#define NO_POOL SIZE_MAX

struct allocator {
    size_t alignment;
    size_t pool_size;
    atomic_size_t pool_used;
    uintptr_t fallback;
    uintptr_t fallback_handle;
    bool pinned;
    bool unavailable;
};

/* Lies just before each block. */
struct header {
    struct allocator *allocator;
    void *start; /* of the heap's block */
    size_t size;
    size_t charge; /* to the pool */
};

/* Never written: they have no pool. */
static struct allocator standard = {.alignment = 1, .pool_size = NO_POOL, .fallback = TO_NULL};
static struct allocator pinned = {
    .alignment = 1, .pool_size = NO_POOL, .fallback = TO_DEFAULT_MEMORY, .pinned = true};

static struct allocator *find(uintptr_t handle)
{
    if (handle >= LOWEST_ADDRESS)
        return (struct allocator *)handle;
    if (handle == PINNED_ALLOCATOR)
        return &pinned;
    if (handle > LAST_STANDARD_ALLOCATOR && handle != MANAGED_ALLOCATOR)
        base_fatal("%ju is not an allocator; pass a predefined one, or one from omp_init_allocator",
                   (uintmax_t)handle);
    return &standard;
}

static bool is_default_or_within(uintptr_t value, uintptr_t first, uintptr_t last)
{
    return value == DEFAULT_VALUE || (value >= first && value <= last);
}

/* Returns whether the trait is valid. */
static bool apply(struct allocator *allocator, struct settings_trait trait)
{
    bool is_default = trait.value == DEFAULT_VALUE;
    switch (trait.key) {
    case SETTINGS_SYNC_HINT:
        return is_default_or_within(trait.value, CONTENDED, PRIVATE);
    case SETTINGS_ALIGNMENT:
        allocator->alignment = is_default ? 1 : trait.value;
        return __builtin_popcountll(allocator->alignment) == 1;
    case SETTINGS_ACCESS:
        return is_default_or_within(trait.value, ALL, CGROUP);
    case SETTINGS_POOL_SIZE:
        allocator->pool_size = is_default ? NO_POOL : trait.value;
        return true;
    case SETTINGS_FALLBACK:
        allocator->fallback = is_default ? TO_DEFAULT_MEMORY : trait.value;
        return is_default_or_within(trait.value, TO_DEFAULT_MEMORY, TO_ALLOCATOR);
    case SETTINGS_FALLBACK_DATA:
        allocator->fallback_handle = is_default ? HEAP_DEFAULT_ALLOCATOR : trait.value;
        return true;
    case SETTINGS_PINNED:
        allocator->pinned = trait.value == true;
        return is_default_or_within(trait.value, false, true);
    case SETTINGS_PARTITION:
        return is_default_or_within(trait.value, ENVIRONMENT, INTERLEAVED);
    default:
        return false;
    }
}

uintptr_t heap_allocator_create(uintptr_t space, int64_t count, const struct settings_trait *traits)
{
    if (space > LAST_STANDARD_SPACE && space != MANAGED_SPACE)
        return HEAP_NULL_ALLOCATOR;
    struct allocator *allocator = heap_alloc(sizeof *allocator);
    if (!allocator)
        return HEAP_NULL_ALLOCATOR;
    *allocator = (struct allocator){.alignment = 1,
                                    .pool_size = NO_POOL,
                                    .fallback = TO_DEFAULT_MEMORY,
                                    .fallback_handle = HEAP_DEFAULT_ALLOCATOR,
                                    .unavailable = space == MANAGED_SPACE};
    for (int64_t i = 0; i < count; i++) {
        if (!apply(allocator, traits[i])) {
            heap_free(allocator);
            return HEAP_NULL_ALLOCATOR;
        }
    }
    return (uintptr_t)allocator;
}

void heap_allocator_destroy(uintptr_t handle)
{
    if (handle >= LOWEST_ADDRESS)
        heap_free((void *)handle);
}

/* What libgomp charges, so that a pool runs out at the same call. */
static size_t charge_for(size_t alignment, size_t size)
{
    return size + sizeof(struct header) + (alignment > sizeof(void *) ? alignment - sizeof(void *) : 0);
}

/* Adds `charge` to a pool and takes `refund` off, in one step, if that fits. */
static bool charge_pool(struct allocator *allocator, size_t charge, size_t refund)
{
    if (allocator->pool_size == NO_POOL)
        return true;
    size_t used = atomic_load_explicit(&allocator->pool_used, memory_order_relaxed);
    do {
        if (charge > allocator->pool_size - (used - refund))
            return false;
    } while (!atomic_compare_exchange_weak(&allocator->pool_used, &used, used - refund + charge));
    return true;
}

static void refund_pool(struct allocator *allocator, size_t refund)
{
    if (allocator->pool_size != NO_POOL)
        atomic_fetch_sub(&allocator->pool_used, refund);
}

/* Whole pages, because munlock does not count. */
static char *take_locked(size_t size, bool zeroed)
{
    size_t page = heap_system_page_size();
    char *start = heap_alloc_aligned(page, BASE_ROUND_UP(size, page));
    if (start && mlock(start, heap_usable_size(start)) != 0) {
        heap_free(start);
        return NULL;
    }
    return start && zeroed ? memset(start, 0, size) : start;
}

static struct header *header_of(void *block)
{
    return (struct header *)block - 1;
}

/* This and `release` leave the pool alone. */
static void *take(struct allocator *allocator, size_t alignment, size_t size, bool zeroed)
{
    size_t padded = sizeof(struct header) + (alignment > HEAP_ALIGNMENT ? alignment : 0) + size;
    char *start;
    if (allocator->pinned)
        start = take_locked(padded, zeroed);
    else if (base_sanitizer_watches_malloc())
        start = zeroed ? calloc(1, padded) : malloc(padded);
    else
        start = zeroed ? heap_alloc_zeroed(padded) : heap_alloc(padded);
    if (!start)
        return NULL;
    void *block = (void *)BASE_ROUND_UP((uintptr_t)start + sizeof(struct header), alignment);
    *header_of(block) = (struct header){allocator, start, size, charge_for(alignment, size)};
    return block;
}

static void release(void *block)
{
    const struct header *header = header_of(block);
    if (header->allocator->pinned)
        (void)munlock(header->start, heap_usable_size(header->start));
    if (base_sanitizer_watches_malloc() && !header->allocator->pinned)
        free(header->start);
    else
        heap_free(header->start);
}

/* One allocator's attempt. On success `old`, if any, is no longer charged to its pool. */
static void *attempt(struct allocator *allocator, size_t alignment, size_t size, bool zeroed,
                     const struct header *old)
{
    if (allocator->unavailable || size > BASE_MIN(allocator->pool_size, HEAP_MAX_SIZE) ||
        alignment > HEAP_MAX_SIZE)
        return NULL;
    void *block = take(allocator, alignment, size, zeroed);
    if (!block)
        return NULL;
    bool same_pool = old && old->allocator == allocator;
    if (!charge_pool(allocator, header_of(block)->charge, same_pool ? old->charge : 0)) {
        release(block);
        return NULL;
    }
    if (old && !same_pool)
        refund_pool(old->allocator, old->charge);
    return block;
}

static void *allocate(struct allocator *allocator, size_t alignment, size_t size, bool zeroed,
                      const struct header *old)
{
    for (;;) {
        alignment = BASE_MAX(alignment, allocator->alignment);
        void *block = attempt(allocator, alignment, size, zeroed, old);
        if (block || allocator->fallback == TO_NULL)
            return block;
        if (allocator->fallback == TO_ABORT)
            base_fatal("out of memory: an allocator whose fallback is abort_fb cannot give %zu bytes", size);
        allocator = allocator->fallback == TO_ALLOCATOR ? find(allocator->fallback_handle) : &standard;
    }
}

void *heap_allocator_alloc(uintptr_t handle, size_t alignment, size_t size, bool zeroed)
{
    if (alignment & (alignment - 1))
        base_fatal("cannot align memory to %zu bytes; the alignment must be a power of two", alignment);
    return size ? allocate(find(handle), alignment, size, zeroed, NULL) : NULL;
}

/* Where nothing but the size matters, the heap may be able to avoid the copy. */
static void *resize_plain(struct header *old, size_t size)
{
    struct header *header = size <= HEAP_MAX_SIZE ? heap_realloc(old, sizeof *old + size) : NULL;
    if (!header)
        return NULL;
    *header = (struct header){&standard, header, size, charge_for(1, size)};
    return header + 1;
}

void *heap_allocator_realloc(uintptr_t handle, void *block, size_t size)
{
    struct header *old = header_of(block);
    struct allocator *allocator = handle == HEAP_NULL_ALLOCATOR ? old->allocator : find(handle);
    if (allocator == &standard && old->allocator == &standard && old->start == old &&
        !base_sanitizer_watches_malloc())
        return resize_plain(old, size);
    void *moved = allocate(allocator, 1, size, false, old);
    if (moved) {
        memcpy(moved, block, BASE_MIN(size, old->size));
        release(block);
    }
    return moved;
}

void heap_allocator_free(void *block)
{
    if (!block)
        return;
    refund_pool(header_of(block)->allocator, header_of(block)->charge);
    release(block);
}
