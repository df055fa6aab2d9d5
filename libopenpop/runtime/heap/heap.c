/* Ties threads to arenas, and sends each request to the code for its size. */
#include "runtime/heap/heap.h"

#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/heap/arena.h"
#include "runtime/heap/entries.h"
#include "runtime/heap/huge.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A thread that only frees takes an arena, for its batches, after this many. Not at once: libc frees a few
 * blocks after a thread's destructors have run, and an arena taken then would never be released. */
enum {
    FREES_BEFORE_ARENA = 256
};

/* From these sizes on, a growing block gets a mapping of its own. Changing a mapping is slow in a job. */
enum {
    GROWING_HUGE_SIZE = 1 << 20,
    GROWING_HUGE_SIZE_IN_JOB = 8 << 20,
};

/* In a job, a thread that frees one size of huge block twice keeps the second, up to this size. A temporary
 * array then finds its pages on the nodes that use them. */
#define LARGEST_SPARE ((size_t)256 << 20)

struct request {
    unsigned domain;
    int numa_node;
    size_t alignment;
    size_t size;
    bool zeroed;
};

static _Thread_local struct {
    struct heap_arena *arena; /* held from the first allocation on */
    unsigned domain;
    int numa_node;
    unsigned frees_without_arena;
    unsigned largest_unmapped; /* the largest freed block that had a mapping only because it grew */
    struct heap_run *spare;
    size_t last_huge_pages;
    bool exiting; /* from now on each call borrows an arena */
} self = {.numa_node = -1};

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static bool drop_spare(void)
{
    struct heap_run *spare = self.spare;
    self.spare = NULL;
    if (spare)
        heap_huge_free(spare);
    return spare;
}

static void leave_arena(void)
{
    drop_spare();
    struct heap_arena *arena = self.arena;
    if (!arena)
        return;
    self.arena = NULL;
    heap_arena_flush(arena);
    heap_arena_release(arena);
}

static void thread_exits(void *unused)
{
    (void)unused;
    self.exiting = true;
    leave_arena();
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, thread_exits) == 0;
}

/* NULL if the thread cannot keep one. */
static struct heap_arena *own_arena(void)
{
    if (self.arena || self.exiting)
        return self.arena;
    pthread_once(&exit_key_once, create_exit_key);
    if (!has_exit_key)
        return NULL;
    self.arena = heap_arena_acquire(self.domain, self.numa_node);
    /* This may call calloc, which by now finds the arena. */
    if (self.arena && pthread_setspecific(exit_key, &self) != 0)
        leave_arena();
    return self.arena;
}

void heap_set_domain(unsigned domain, int numa_node)
{
    BASE_ASSERT(domain < HEAP_MAX_DOMAINS);
    if (domain != self.domain)
        leave_arena();
    self.domain = domain;
    self.numa_node = numa_node;
    if (self.arena)
        heap_pages_prefer(&self.arena->pages, numa_node);
}

bool heap_trim(void)
{
    bool dropped = drop_spare();
    return heap_arena_trim(self.arena) || dropped;
}

static size_t pages_for(size_t size)
{
    return BASE_MAX((size + HEAP_PAGE - 1) >> HEAP_PAGE_SHIFT, HEAP_MIN_RUN_PAGES);
}

static void *alloc_small(struct heap_arena *arena, const struct request *request, unsigned size_class)
{
    struct heap_bin *bin = &arena->slabs.bins[size_class];
    if (!bin->blocks && !heap_slab_refill(&arena->slabs, size_class))
        return NULL;
    void *block = heap_bin_pop(bin);
    heap_sanitizer_allow(block, request->size);
    return request->zeroed ? memset(block, 0, request->size) : block;
}

static void *open_large(const struct heap_run *run, size_t size)
{
    heap_sanitizer_forbid(run->start, heap_run_size(run));
    heap_sanitizer_allow(run->start, size);
    return run->start;
}

static void *alloc_large(struct heap_arena *arena, const struct request *request)
{
    struct heap_run *run = heap_pages_take(&arena->pages, pages_for(request->size), request->alignment);
    if (!run)
        return NULL;
    void *block = open_large(run, request->size);
    if (request->zeroed)
        heap_region_zero(run, request->size);
    return block;
}

static void *alloc_from(struct heap_arena *arena, const struct request *request)
{
    heap_arena_collect(arena);
    /* Slabs start on a page, and the class of a multiple of a power of two is such a multiple too. */
    size_t rounded = BASE_ROUND_UP(BASE_MAX(request->size, 1), request->alignment);
    if (rounded <= HEAP_SMALL_SIZE && request->alignment <= HEAP_PAGE)
        return alloc_small(arena, request, heap_size_class(rounded));
    return alloc_large(arena, request);
}

/* Free pages cannot serve a huge block, and would add to the peak. */
static void make_way_for_huge(void)
{
    drop_spare();
    if (self.arena)
        heap_pages_purge_surplus(&self.arena->pages);
}

static void *try_alloc(const struct request *request)
{
    if (request->size >= HEAP_HUGE_SIZE || request->alignment >= HEAP_HUGE_SIZE) {
        void *block = self.spare && !request->zeroed && self.spare->domain == request->domain
                          ? heap_huge_reuse(self.spare, request->alignment, request->size)
                          : NULL;
        if (block) {
            self.spare = NULL;
            return block;
        }
        make_way_for_huge();
        return heap_huge_alloc(request->domain, request->numa_node, request->alignment, request->size);
    }
    struct heap_arena *arena = request->domain == self.domain ? own_arena() : NULL;
    if (arena) {
        heap_pages_prefer(&arena->pages, request->numa_node);
        return alloc_from(arena, request);
    }
    arena = heap_arena_acquire(request->domain, request->numa_node);
    if (!arena)
        return NULL;
    void *block = alloc_from(arena, request);
    heap_arena_release(arena);
    return block;
}

static void *alloc(const struct request *request)
{
    void *block = NULL;
    if (request->size <= HEAP_MAX_SIZE && request->alignment <= HEAP_MAX_SIZE) {
        block = try_alloc(request);
        if (!block && heap_trim())
            block = try_alloc(request);
    }
    if (!block)
        errno = ENOMEM;
    return block;
}

__attribute__((noinline)) static void *alloc_here(size_t alignment, size_t size, bool zeroed)
{
    if (size > HEAP_SMALL_SIZE && size < HEAP_HUGE_SIZE && alignment <= HEAP_PAGE && self.arena) {
        const struct heap_run *run = heap_pages_unpark(&self.arena->pages, pages_for(size));
        if (run)
            return zeroed ? memset(open_large(run, size), 0, size) : open_large(run, size);
    }
    return alloc(&(struct request){self.domain, self.numa_node, alignment, size, zeroed});
}

/* NULL if the bin has none. */
static inline void *alloc_from_bin(size_t size)
{
    struct heap_arena *arena = self.arena;
    if (BASE_UNLIKELY(size > HEAP_SMALL_SIZE || !arena))
        return NULL;
    struct heap_bin *bin = &arena->slabs.bins[heap_size_class(size)];
    if (BASE_UNLIKELY(!bin->blocks))
        return NULL;
    void *block = heap_bin_pop(bin);
    heap_sanitizer_allow(block, size);
    return block;
}

void *heap_alloc(size_t size)
{
    void *block = alloc_from_bin(size);
    return BASE_LIKELY(block) ? block : alloc_here(HEAP_ALIGNMENT, size, false);
}

void *heap_alloc_zeroed(size_t size)
{
    void *block = alloc_from_bin(size);
    if (BASE_UNLIKELY(!block))
        return alloc_here(HEAP_ALIGNMENT, size, true);
    /* If GCC knows that the size is small, it emits `rep stos`, which is slow to start. */
    __asm__("" : "+r"(size));
    return memset(block, 0, size);
}

void *heap_alloc_aligned(size_t alignment, size_t size)
{
    void *block = NULL;
    if (alignment <= HEAP_PAGE && size <= HEAP_SMALL_SIZE)
        block = alloc_from_bin(BASE_ROUND_UP(BASE_MAX(size, 1), alignment));
    return block ? block : alloc_here(alignment, size, false);
}

__attribute__((cold)) _Noreturn static void reject(const char *action, const void *block, const char *reason)
{
    base_warn("cannot %s %p: %s", action, block, reason);
    abort();
}

/* `run` is the map's entry for `block`. */
static inline void check_live(const char *action, const struct heap_run *run, const void *block)
{
    enum heap_run_kind kind = run ? heap_run_kind(run) : HEAP_RUN_FREE;
    if (BASE_UNLIKELY(kind == HEAP_RUN_FREE))
        reject(action, block, "it is not an allocated block, or it was already freed");
    if (BASE_UNLIKELY(kind == HEAP_RUN_SLAB ? !heap_slab_starts_block(run, block)
                                            : block != heap_run_block(run)))
        reject(action, block, "it points inside a block, not at its start");
    if (BASE_UNLIKELY(kind == HEAP_RUN_SLAB ? heap_block_is_free(run, block) : kind == HEAP_RUN_RETURNING))
        reject(action, block, "it was already freed");
}

__attribute__((noinline)) static void free_foreign_block(const struct heap_run *slab,
                                                         struct heap_block *block)
{
    struct heap_arena *held = self.arena;
    if (!held && ++self.frees_without_arena > FREES_BEFORE_ARENA)
        held = own_arena();
    heap_arena_return_block(held, slab, block);
}

static void free_huge(struct heap_run *run)
{
    size_t size = heap_run_size(run);
    if (size < HEAP_HUGE_SIZE)
        self.largest_unmapped = BASE_MAX(self.largest_unmapped, (unsigned)size);
    bool again = run->pages == self.last_huge_pages;
    self.last_huge_pages = run->pages;
    /* A spare needs an arena, whose destructor frees it at thread exit. Under an address-space limit none is
     * kept. */
    if (!job_current || !again || size < HEAP_HUGE_SIZE || size > LARGEST_SPARE || !own_arena() ||
        self.arena->pages.space_limited) {
        heap_huge_free(run);
        return;
    }
    drop_spare();
    heap_huge_set_aside(run);
    self.spare = run;
}

__attribute__((noinline)) static void free_run(struct heap_run *run, void *block)
{
    if (!block)
        return;
    check_live("free", run, block);
    if (heap_run_kind(run) == HEAP_RUN_HUGE) {
        free_huge(run);
        return;
    }
    heap_sanitizer_forbid(run->start, heap_run_size(run));
    if (run->arena == self.arena)
        heap_pages_park(&run->arena->pages, run);
    else
        heap_arena_return_run(run);
}

void heap_free(void *block)
{
    struct heap_arena *arena = self.arena;
    struct heap_run *run = heap_map_find(block);
    if (BASE_UNLIKELY(!run || heap_run_kind(run) != HEAP_RUN_SLAB)) {
        free_run(run, block);
        return;
    }
    if (BASE_UNLIKELY(!heap_slab_starts_block(run, block) || heap_block_is_free(run, block)))
        check_live("free", run, block);
    heap_block_mark_free(run, block);
    if (BASE_UNLIKELY(run->arena != arena)) {
        free_foreign_block(run, block);
        return;
    }
    struct heap_bin *bin = &arena->slabs.bins[run->size_class];
    if (BASE_LIKELY(bin->room > 0))
        heap_bin_push(bin, block);
    else
        heap_slab_give(&arena->slabs, run, block);
}

/* Returns the usable size, and tells AddressSanitizer that the caller may use all of it. */
static size_t open_whole_block(const struct heap_run *run, const void *block)
{
    size_t size = heap_run_kind(run) == HEAP_RUN_SLAB ? run->block_size : heap_run_block_size(run);
    heap_sanitizer_allow(block, size);
    return size;
}

size_t heap_usable_size(const void *block)
{
    if (!block)
        return 0;
    const struct heap_run *run = heap_map_find(block);
    check_live("measure", run, block);
    return open_whole_block(run, block);
}

/* Resizes without copying, or returns NULL. */
static void *resize(struct heap_run *run, void *block, size_t usable, size_t size)
{
    enum heap_run_kind kind = heap_run_kind(run);
    if (kind == HEAP_RUN_HUGE && size > HEAP_SMALL_SIZE && size <= HEAP_MAX_SIZE) {
        if (size > usable)
            make_way_for_huge();
        return heap_huge_resize(run, size);
    }
    if (kind == HEAP_RUN_LARGE && run->arena == self.arena && size > HEAP_SMALL_SIZE &&
        size < HEAP_HUGE_SIZE) {
        heap_sanitizer_forbid(block, usable);
        bool resized = heap_pages_resize(&run->arena->pages, run, pages_for(size));
        heap_sanitizer_allow(block, resized ? size : usable);
        return resized ? block : NULL;
    }
    return size <= usable && usable - size <= BASE_MAX(usable / 4, HEAP_ALIGNMENT) ? block : NULL;
}

static void *move(void *block, size_t usable, void *to, size_t size)
{
    if (to) {
        memcpy(to, block, BASE_MIN(usable, size));
        heap_free(block);
    }
    return to;
}

/* A big buffer that grows will probably grow again, and in a mapping of its own it need not be copied. But
 * a thread whose buffers have ended at this size is better off using the same pages again. */
static void *alloc_growing(size_t size)
{
    if (size < (job_current ? GROWING_HUGE_SIZE_IN_JOB : GROWING_HUGE_SIZE) ||
        size <= self.largest_unmapped || size >= HEAP_HUGE_SIZE)
        return NULL;
    return heap_huge_alloc(self.domain, self.numa_node, HEAP_PAGE, size);
}

void *heap_realloc(void *block, size_t size)
{
    if (!block)
        return heap_alloc(size);
    struct heap_run *run = heap_map_find(block);
    check_live("resize", run, block);
    size_t usable = open_whole_block(run, block);
    void *to = size > usable && heap_run_kind(run) != HEAP_RUN_HUGE ? alloc_growing(size) : NULL;
    if (to)
        return move(block, usable, to, size);
    void *resized = resize(run, block, usable, size);
    return resized ? resized : move(block, usable, heap_alloc(size), size);
}

void *heap_realloc_to(unsigned domain, int numa_node, void *block, size_t size)
{
    const struct request request = {domain, numa_node, HEAP_ALIGNMENT, size, false};
    if (!block)
        return alloc(&request);
    struct heap_run *run = heap_map_find(block);
    check_live("resize", run, block);
    size_t usable = open_whole_block(run, block);
    void *resized = run->domain == domain ? resize(run, block, usable, size) : NULL;
    return resized ? resized : move(block, usable, alloc(&request), size);
}

/* Aliases, so that malloc reaches the heap in one jump. */
__typeof__(heap_alloc) openpop_private_alloc __attribute__((alias("heap_alloc")));
__typeof__(heap_alloc_zeroed) openpop_private_alloc_zeroed __attribute__((alias("heap_alloc_zeroed")));
__typeof__(heap_alloc_aligned) openpop_private_alloc_aligned __attribute__((alias("heap_alloc_aligned")));
__typeof__(heap_realloc) openpop_private_realloc __attribute__((alias("heap_realloc")));
__typeof__(heap_free) openpop_private_free __attribute__((alias("heap_free")));
__typeof__(heap_usable_size) openpop_private_usable_size __attribute__((alias("heap_usable_size")));
__typeof__(heap_trim) openpop_private_trim __attribute__((alias("heap_trim")));
