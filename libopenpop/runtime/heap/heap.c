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

struct request {
    unsigned domain;
    int numa_node;
    size_t alignment;
    size_t size;
    bool zeroed;
    bool is_array; /* it gets a run, and starts `lead` bytes into it */
    size_t lead;
};

static _Thread_local struct {
    struct heap_arena *arena; /* held from the first allocation on */
    unsigned domain;
    int numa_node;
    unsigned frees_without_arena;
    unsigned largest_unmapped; /* the largest freed block that had a mapping only because it grew */
    bool exiting;              /* from now on each call borrows an arena */
} self = {.numa_node = -1};

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static void leave_arena(void)
{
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
    return heap_arena_trim(self.arena);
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

static void *open_block(struct heap_run *run, const struct request *request)
{
    run->lead = (uint16_t)request->lead;
    heap_sanitizer_forbid(run->start, heap_run_size(run));
    heap_sanitizer_allow(heap_run_block(run), request->size);
    return heap_run_block(run);
}

static void *alloc_large(struct heap_arena *arena, const struct request *request)
{
    size_t size = request->lead + request->size;
    struct heap_run *run = heap_pages_take(&arena->pages, pages_for(size), request->alignment);
    if (!run)
        return NULL;
    run->counted = 0;
    if (request->zeroed) {
        heap_sanitizer_allow(run->start, size);
        heap_region_zero(run, size);
    }
    return open_block(run, request);
}

static void *alloc_from(struct heap_arena *arena, const struct request *request)
{
    heap_arena_collect(arena);
    /* Slabs start on a page, and the class of a multiple of a power of two is such a multiple too. */
    size_t rounded = BASE_ROUND_UP(BASE_MAX(request->size, 1), request->alignment);
    if (rounded <= HEAP_SMALL_SIZE && request->alignment <= HEAP_PAGE && !request->is_array)
        return alloc_small(arena, request, heap_size_class(rounded));
    return alloc_large(arena, request);
}

/* Free pages and kept runs cannot serve this huge block, and would add to the peak. */
static void make_way_for_huge(size_t size)
{
    if (!self.arena)
        return;
    heap_temporaries_make_way(&self.arena->temporaries, pages_for(size));
    heap_pages_purge_surplus(&self.arena->pages);
}

static void *alloc_huge(const struct request *request)
{
    make_way_for_huge(request->size);
    size_t lead = request->is_array                      ? request->lead
                  : request->alignment <= HEAP_HUGE_LEAD ? HEAP_HUGE_LEAD
                                                         : 0;
    return heap_huge_alloc(request->domain, request->numa_node, request->alignment, lead, request->size);
}

static void *try_alloc(const struct request *request)
{
    if (request->size >= HEAP_HUGE_SIZE || request->alignment >= HEAP_HUGE_SIZE)
        return alloc_huge(request);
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

static void *alloc_here(const struct request *request)
{
    size_t size = request->size;
    if ((size > HEAP_SMALL_SIZE || request->is_array) && size < HEAP_HUGE_SIZE &&
        request->alignment <= HEAP_PAGE && self.arena) {
        struct heap_run *run = heap_pages_unpark(&self.arena->pages, pages_for(request->lead + size));
        if (run) {
            run->counted = 0;
            return request->zeroed ? memset(open_block(run, request), 0, size) : open_block(run, request);
        }
    }
    return alloc(request);
}

/* In a job, a block that a loop may split among the nodes gets pages of its own. */
static void *alloc_array(struct heap_temporaries *temporaries, const struct request *plain)
{
    struct request request = *plain;
    request.is_array = true;
    request.lead = heap_temporaries_lead(request.size, BASE_MAX(request.alignment, HEAP_ALIGNMENT),
                                         job_current->node_count);
    size_t length = pages_for(request.lead + request.size);
    struct heap_run *run = heap_temporaries_take(temporaries, length, request.alignment);
    if (run && request.zeroed) {
        heap_sanitizer_allow(run->start, heap_run_size(run));
        heap_temporaries_zero(run);
    }
    if (run)
        return open_block(run, &request);
    heap_temporaries_make_way(temporaries, length);
    if (heap_temporaries_are_rows(temporaries, length))
        return alloc_here(plain);
    void *block = alloc_here(&request);
    if (block)
        heap_temporaries_add(temporaries, heap_map_find(block));
    return block;
}

/* NULL on one machine, and under a limit on the address space, which kept runs would use up. */
static struct heap_temporaries *own_temporaries(void)
{
    return job_current && own_arena() && !self.arena->pages.space_limited ? &self.arena->temporaries : NULL;
}

__attribute__((noinline)) static void *alloc_slowly(size_t alignment, size_t size, bool zeroed)
{
    struct request request = {.domain = self.domain,
                              .numa_node = self.numa_node,
                              .alignment = alignment,
                              .size = size,
                              .zeroed = zeroed};
    struct heap_temporaries *temporaries =
        size > HEAP_PAGE && size <= HEAP_MAX_SIZE && alignment <= HEAP_MAX_SIZE ? own_temporaries() : NULL;
    return temporaries ? alloc_array(temporaries, &request) : alloc_here(&request);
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
    return BASE_LIKELY(block) ? block : alloc_slowly(HEAP_ALIGNMENT, size, false);
}

void *heap_alloc_zeroed(size_t size)
{
    void *block = alloc_from_bin(size);
    if (BASE_UNLIKELY(!block))
        return alloc_slowly(HEAP_ALIGNMENT, size, true);
    /* If GCC knows that the size is small, it emits `rep stos`, which is slow to start. */
    __asm__("" : "+r"(size));
    return memset(block, 0, size);
}

void *heap_alloc_aligned(size_t alignment, size_t size)
{
    void *block = NULL;
    if (alignment <= HEAP_PAGE && size <= HEAP_SMALL_SIZE)
        block = alloc_from_bin(BASE_ROUND_UP(BASE_MAX(size, 1), alignment));
    return block ? block : alloc_slowly(alignment, size, false);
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
    struct heap_temporaries *temporaries = run->domain == self.domain ? own_temporaries() : NULL;
    if (!temporaries || !heap_temporaries_keep(temporaries, run))
        heap_huge_free(run);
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
    if (run->arena != self.arena)
        heap_arena_return_run(run);
    else if (!job_current || !heap_temporaries_keep(&run->arena->temporaries, run))
        heap_pages_park(&run->arena->pages, run);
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
            make_way_for_huge(size);
        return heap_huge_resize(run, size);
    }
    if (kind == HEAP_RUN_LARGE && run->arena == self.arena && size > HEAP_SMALL_SIZE &&
        size < HEAP_HUGE_SIZE) {
        heap_sanitizer_forbid(block, usable);
        bool resized = heap_pages_resize(&run->arena->pages, run, pages_for(run->lead + size));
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
    return heap_huge_alloc(self.domain, self.numa_node, HEAP_PAGE, 0, size);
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
    const struct request request = {
        .domain = domain, .numa_node = numa_node, .alignment = HEAP_ALIGNMENT, .size = size};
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
