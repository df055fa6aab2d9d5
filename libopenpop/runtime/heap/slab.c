#include "runtime/heap/slab.h"

enum {
    SLAB_PAGES = 8, /* at least */
    BIN_BLOCKS = 64,
    BIN_BYTES = 32 << 10,
};

/* A class's size is this number, from 1 to 16, times a power of two. */
static unsigned size_factor(unsigned size_class)
{
    return size_class < 16 ? size_class + 1 : size_class % 8 + 9;
}

static uint32_t block_size(unsigned size_class)
{
    return size_factor(size_class) * HEAP_ALIGNMENT << (size_class < 16 ? 0 : size_class / 8 - 1);
}

/* A multiple of the factor, so that the blocks fill the slab exactly. */
static size_t slab_pages(unsigned size_class)
{
    size_t factor = size_factor(size_class);
    return (SLAB_PAGES + factor - 1) / factor * factor;
}

static void map_slab(const struct heap_run *slab, struct heap_run *entry)
{
    for (const char *page = slab->start; page < heap_run_end(slab); page += HEAP_PAGE)
        heap_map_set(page, entry);
}

static struct heap_run *create_slab(struct heap_slabs *slabs, unsigned size_class)
{
    struct heap_run *slab = heap_pages_take(slabs->pages, slab_pages(size_class), HEAP_PAGE);
    if (!slab)
        return NULL;
    heap_run_set_kind(slab, HEAP_RUN_SLAB);
    slab->size_class = (uint16_t)size_class;
    slab->block_size = block_size(size_class);
    slab->divisor = UINT64_MAX / slab->block_size + 1;
    slabs->last_key += (uintptr_t)UINT64_C(0x9e3779b97f4a7c15);
    slab->key = slabs->last_key ^ (uintptr_t)slabs << 16;
    slab->free_blocks = NULL;
    slab->free_count = 0;
    slab->carved = 0;
    slab->capacity = (uint32_t)heap_run_size(slab) / slab->block_size;
    map_slab(slab, slab);
    heap_sanitizer_forbid(slab->start, heap_run_size(slab));
    heap_run_link(&slabs->open[size_class], slab);
    return slab;
}

/* Makes free blocks of those that start on the next page in line, which the program is about to touch. */
static void carve(struct heap_run *slab)
{
    size_t size = slab->block_size;
    char *block = slab->start + slab->carved * size;
    const char *end = slab->start + BASE_ROUND_UP(slab->carved * size + 1, HEAP_PAGE);
    slab->free_blocks = (struct heap_block *)block;
    uint32_t count = 0;
    for (; block < end; block += size, count++) {
        heap_block_link((struct heap_block *)block, block + size < end ? (void *)(block + size) : NULL);
        heap_block_mark_free(slab, (struct heap_block *)block);
    }
    slab->free_count = count;
    slab->carved += count;
}

static bool is_open(const struct heap_run *slab)
{
    return slab->free_blocks || slab->carved < slab->capacity;
}

bool heap_slab_refill(struct heap_slabs *slabs, unsigned size_class)
{
    struct heap_run *slab = slabs->open[size_class];
    if (!slab)
        slab = create_slab(slabs, size_class);
    if (!slab)
        return false;
    if (!slab->free_blocks)
        carve(slab);
    struct heap_bin *bin = &slabs->bins[size_class];
    bin->blocks = slab->free_blocks;
    bin->room = (intptr_t)BASE_MIN(BIN_BLOCKS, BIN_BYTES / slab->block_size) - (intptr_t)slab->free_count;
    slab->free_blocks = NULL;
    slab->free_count = 0;
    if (!is_open(slab))
        heap_run_unlink(&slabs->open[size_class], slab);
    return true;
}

/* Returns whether that emptied the slab, which is then gone. */
static inline bool give(struct heap_slabs *slabs, struct heap_run *slab, struct heap_block *block)
{
    if (!is_open(slab))
        heap_run_link(&slabs->open[slab->size_class], slab);
    heap_block_link(block, slab->free_blocks);
    slab->free_blocks = block;
    if (BASE_LIKELY(++slab->free_count < slab->carved))
        return false;
    heap_run_unlink(&slabs->open[slab->size_class], slab);
    map_slab(slab, NULL);
    heap_pages_give(slabs->pages, slab);
    return true;
}

void heap_slab_give_list(struct heap_slabs *slabs, struct heap_block *blocks)
{
    while (blocks) {
        struct heap_block *next = heap_block_next(blocks);
        give(slabs, heap_map_find(blocks), blocks);
        blocks = next;
    }
}

/* The bin then accepts no block until its next refill. */
static void close_bin(struct heap_slabs *slabs, struct heap_bin *bin)
{
    struct heap_block *blocks = bin->blocks;
    *bin = (struct heap_bin){0};
    heap_slab_give_list(slabs, blocks);
}

void heap_slab_give(struct heap_slabs *slabs, struct heap_run *slab, struct heap_block *block)
{
    struct heap_bin *bin = &slabs->bins[slab->size_class];
    /* The class is shrinking, and each block in its bin could keep a whole slab alive. */
    if (give(slabs, slab, block))
        close_bin(slabs, bin);
}

void heap_slab_empty_bins(struct heap_slabs *slabs)
{
    for (unsigned size_class = 0; size_class < HEAP_SIZE_CLASSES; size_class++)
        close_bin(slabs, &slabs->bins[size_class]);
}
