#include "runtime/heap/arena.h"

#include "common/base/message.h"
#include "runtime/heap/memory.h"

/* A batch is delivered when it has 32 KiB or 64 blocks. */
enum {
    BATCH_WEIGHT = 32 << 10,
    LEAST_BLOCK_WEIGHT = BATCH_WEIGHT / 64,
};

/* In a mapping of its own. */
struct domain {
    struct heap_arena *_Atomic arenas; /* only grows */
    struct heap_arena *_Atomic released_last;
    atomic_size_t idle; /* at least the number of idle arenas */
};

static alignas(HEAP_PAGE) struct domain *_Atomic domains[HEAP_MAX_DOMAINS];

static struct domain *find_domain(unsigned number, int numa_node)
{
    BASE_ASSERT(number < HEAP_MAX_DOMAINS);
    struct domain *domain = atomic_load(&domains[number]);
    if (domain)
        return domain;
    struct domain *created = heap_memory_map(sizeof *created, numa_node);
    if (!created || atomic_compare_exchange_strong(&domains[number], &domain, created))
        return created;
    heap_memory_unmap(created, sizeof *created);
    return domain;
}

static bool try_hold(struct heap_arena *arena)
{
    if (atomic_load(&arena->held) || atomic_exchange(&arena->held, true))
        return false;
    atomic_fetch_sub(&atomic_load(&domains[arena->domain])->idle, 1);
    return true;
}

static struct heap_arena *hold_idle_arena(struct domain *domain)
{
    struct heap_arena *arena = atomic_load(&domain->released_last);
    if (arena && try_hold(arena))
        return arena;
    for (arena = atomic_load(&domain->arenas); arena && atomic_load(&domain->idle); arena = arena->next)
        if (try_hold(arena))
            return arena;
    return NULL;
}

struct heap_arena *heap_arena_acquire(unsigned domain_number, int numa_node)
{
    struct domain *domain = find_domain(domain_number, numa_node);
    if (!domain)
        return NULL;
    struct heap_arena *arena = hold_idle_arena(domain);
    if (arena) {
        heap_pages_prefer(&arena->pages, numa_node);
        return arena;
    }
    arena = heap_memory_map(sizeof *arena, numa_node);
    if (!arena)
        return NULL;
    arena->domain = arena->pages.domain = domain_number;
    arena->slabs.pages = arena->temporaries.pages = &arena->pages;
    arena->pages.arena = arena;
    arena->pages.numa_node = numa_node;
    arena->pages.space_limited = heap_memory_is_limited();
    atomic_init(&arena->held, true);
    atomic_init(&arena->allowance, heap_pages_allowance(&arena->pages));
    arena->next = atomic_load(&domain->arenas);
    while (!atomic_compare_exchange_weak(&domain->arenas, &arena->next, arena)) {
    }
    return arena;
}

static bool has_returns(struct heap_arena *arena)
{
    return atomic_load(&arena->returned_blocks) || atomic_load(&arena->returned_runs);
}

/* The holder clears `held` and then reads the remote free lists; a sender pushes and then reads `held`. All
 * four accesses are sequentially consistent, so one thread sees the other, and no block stays in an idle
 * arena's lists. */
void heap_arena_release(struct heap_arena *arena)
{
    struct domain *domain = atomic_load(&domains[arena->domain]);
    atomic_store_explicit(&domain->released_last, arena, memory_order_release); /* for hold_idle_arena */
    do {
        heap_arena_collect(arena);
        atomic_fetch_add(&domain->idle, 1);
        atomic_store(&arena->held, false);
    } while (has_returns(arena) && try_hold(arena));
}

static void collect_if_idle(struct heap_arena *arena)
{
    if (try_hold(arena))
        heap_arena_release(arena);
}

static void collect_runs(struct heap_arena *arena)
{
    size_t pages = 0;
    for (struct heap_run *run = atomic_exchange(&arena->returned_runs, NULL); run;) {
        struct heap_run *next = run->next;
        pages += run->pages;
        heap_pages_give(&arena->pages, run);
        run = next;
    }
    atomic_fetch_sub_explicit(&arena->returned_pages, pages, memory_order_relaxed);
    atomic_store_explicit(&arena->allowance, heap_pages_allowance(&arena->pages), memory_order_relaxed);
}

void heap_arena_collect(struct heap_arena *arena)
{
    if (atomic_load_explicit(&arena->returned_blocks, memory_order_relaxed))
        heap_slab_give_list(&arena->slabs, atomic_exchange(&arena->returned_blocks, NULL));
    if (atomic_load_explicit(&arena->returned_runs, memory_order_relaxed))
        collect_runs(arena);
}

static void deliver(struct heap_batch *batch)
{
    struct heap_arena *to = batch->to;
    if (!to)
        return;
    struct heap_block *waiting = atomic_load_explicit(&to->returned_blocks, memory_order_relaxed);
    do
        heap_block_link(batch->last, waiting);
    while (!atomic_compare_exchange_weak(&to->returned_blocks, &waiting, batch->first));
    batch->to = NULL;
    collect_if_idle(to);
}

void heap_arena_return_block(struct heap_arena *held, const struct heap_run *slab, struct heap_block *block)
{
    struct heap_batch alone = {.to = slab->arena, .first = block, .last = block};
    if (!held) {
        deliver(&alone);
        return;
    }
    uint64_t hash = (uintptr_t)slab->arena * UINT64_C(0x9e3779b97f4a7c15);
    struct heap_batch *batch = &held->batches[(hash >> 48) % HEAP_BATCHES];
    if (batch->to == slab->arena) {
        heap_block_link(block, batch->first);
        batch->first = block;
    } else {
        deliver(batch);
        *batch = alone;
    }
    batch->weight += BASE_MAX(slab->block_size, LEAST_BLOCK_WEIGHT);
    if (batch->weight >= BATCH_WEIGHT)
        deliver(batch);
}

void heap_arena_return_run(struct heap_run *run)
{
    struct heap_arena *to = run->arena;
    heap_run_set_kind(run, HEAP_RUN_RETURNING);
    /* The holder may not allocate again for a long time, so past its allowance the sender gives the pages
     * back. */
    size_t waiting = atomic_fetch_add_explicit(&to->returned_pages, run->pages, memory_order_relaxed);
    if (waiting + run->pages > atomic_load_explicit(&to->allowance, memory_order_relaxed))
        run->discarded = heap_region_discard(run);
    run->next = atomic_load_explicit(&to->returned_runs, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&to->returned_runs, &run->next, run)) {
    }
    collect_if_idle(to);
}

void heap_arena_flush(struct heap_arena *arena)
{
    for (size_t i = 0; i < HEAP_BATCHES; i++)
        deliver(&arena->batches[i]);
    heap_arena_collect(arena);
    heap_slab_empty_bins(&arena->slabs);
    heap_temporaries_drop(&arena->temporaries);
    heap_pages_give_parked(&arena->pages);
}

static bool trim_held(struct heap_arena *arena)
{
    const struct heap_retention *pages = &arena->pages.retention;
    size_t before = pages->used + pages->dirty + arena->temporaries.kept;
    /* This may purge already. */
    heap_arena_flush(arena);
    return heap_pages_purge(&arena->pages) || pages->used + pages->dirty < before;
}

bool heap_arena_trim(struct heap_arena *held)
{
    bool trimmed = held && trim_held(held);
    for (size_t number = 0; number < HEAP_MAX_DOMAINS; number++) {
        struct domain *domain = atomic_load(&domains[number]);
        for (struct heap_arena *arena = domain ? atomic_load(&domain->arenas) : NULL; arena;
             arena = arena->next) {
            if (try_hold(arena)) {
                trimmed |= trim_held(arena);
                heap_arena_release(arena);
            }
        }
    }
    return trimmed;
}
