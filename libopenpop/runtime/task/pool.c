#include "runtime/task/pool.h"

#include <limits.h>
#include <sched.h>
#include <string.h>

#include "runtime/task/memory.h"

/* libgomp defers a task unless the team has more than this many for each member. */
#define QUEUED_PER_MEMBER 64

/* The low half of a count in `idle` is the domain's sleepers, and the high half those that are being woken.
 */
#define BEING_WOKEN (UINT64_C(1) << 32)

void task_pool_reset_cutoff(struct task_slot *slot, uint32_t phase)
{
    slot->cutoff = slot->recursive_cutoff = QUEUED_PER_MEMBER * slot->pool->team_size + 1;
    slot->phase = phase;
    slot->deferred = 0;
    if (atomic_load_explicit(&slot->throttled, memory_order_relaxed))
        atomic_store_explicit(&slot->throttled, NULL, memory_order_relaxed);
}

bool task_pool_are_throttled(const struct task *task, const struct task *sibling)
{
    return task->parent == sibling->parent &&
           task->parent == atomic_load_explicit(&task->home->throttled, memory_order_relaxed);
}

/* Zeroed, on cache lines of its own, and in a job on pages of its own. */
static void *allocate(size_t size)
{
    size_t unit = job_current ? job_current->page_size : ARCH_CACHE_LINE;
    return memset(task_memory(BASE_ROUND_UP(size, unit), unit), 0, size);
}

struct task_pool *task_pool_create(unsigned slot_count)
{
    size_t listed_at = sizeof(struct task_pool) + slot_count * sizeof(struct task_slot);
    size_t idle_at = listed_at + BASE_ROUND_UP(slot_count, ARCH_CACHE_LINE * CHAR_BIT) / CHAR_BIT;
    struct task_pool *pool = allocate(idle_at + slot_count * sizeof *pool->idle);
    pool->listed = (_Atomic uint64_t *)((char *)pool + listed_at);
    pool->idle = (_Atomic uint64_t *)((char *)pool + idle_at);
    /* No team begins near this phase. */
    atomic_init(&pool->offered, UINT32_MAX / 2);
    pool->slot_count = pool->team_size = slot_count;
    for (unsigned i = 0; i < slot_count; i++) {
        pool->slots[i].pool = pool;
        pool->slots[i].victim = i;
        task_pool_reset_cutoff(&pool->slots[i], 0);
    }
    return pool;
}

void task_pool_set_event(struct task_pool *pool, unsigned slot, _Atomic uint32_t *event)
{
    if (slot == 0)
        pool->events = allocate((pool->slot_count + 1) * sizeof *pool->events);
    if (slot == 0 || event != pool->slots[slot - 1].team_event)
        pool->events[pool->domain_count++] = event;
    pool->slots[slot].domain = pool->domain_count - 1;
    pool->slots[slot].team_event = event;
}

void task_pools_connect(struct task_peer *peers, unsigned count)
{
    unsigned team_size = 0;
    for (unsigned i = 0; i < count; i++)
        team_size += peers[i].pool->slot_count;
    for (unsigned i = 0; i < count; i++) {
        struct task_pool *pool = peers[i].pool;
        peers[i].events = pool->events;
        pool->own = &peers[i];
        pool->peers = peers;
        pool->peer_count = count;
        pool->team_size = team_size;
        for (unsigned slot = 0; slot < pool->slot_count; slot++)
            task_pool_reset_cutoff(&pool->slots[slot], 0);
    }
}

void task_pool_list(struct task_slot *slot, bool is_listed)
{
    size_t index = (size_t)(slot - slot->pool->slots);
    if (slot->is_listed != is_listed)
        atomic_fetch_xor(&slot->pool->listed[index / TASK_SLOTS_A_WORD], UINT64_C(1)
                                                                             << index % TASK_SLOTS_A_WORD);
    slot->is_listed = is_listed;
}

static void await_fulfillers(const struct task_pool *pool)
{
    /* Acquires the release at the end of task_fulfill. */
    while (atomic_load_explicit(&pool->fulfillers, memory_order_acquire) != 0)
        sched_yield();
}

void task_pool_destroy(struct task_pool *pool)
{
    if (!pool)
        return;
    await_fulfillers(pool);
    /* A thread that fulfills an event of a peer's task may be updating an ancestor in this pool. */
    for (unsigned i = 1; pool->own == pool->peers && i < pool->peer_count; i++)
        await_fulfillers(pool->peers[i].pool);
    for (unsigned i = 0; i < pool->slot_count; i++)
        task_deque_destroy(&pool->slots[i].deque);
    heap_free(pool->events);
    heap_free(pool);
}

void task_pool_borrow(struct task_worker *worker)
{
    struct task_pool *pool = worker->spare_pools;
    if (pool)
        worker->spare_pools = pool->next_spare;
    else
        pool = task_pool_create(1);
    worker->pool = pool;
    worker->slot = pool->slots;
    task_pool_reset_cutoff(worker->slot, worker->phase);
}

void task_pool_signal(const struct task_pool *pool, _Atomic uint32_t *event)
{
    /* Touching the event from another node would move the thread. */
    if (task_pool_has_peers(pool) && job_current->migration.node() != pool->own->node)
        job_current->messages.post((void *)event, event, 0, event);
    else
        sync_event_signal(event);
}

/* Members that wait at the barrier do not look at the queues until they are told that this phase has tasks.
 */
static void offer(struct task_pool *pool, uint32_t phase)
{
    if (atomic_exchange(&pool->offered, phase) == phase)
        return;
    for (unsigned word = 0; pool->own && word * 64 < job_current->node_count; word++)
        atomic_store(&pool->to_notify.words[word], UINT64_MAX);
    for (unsigned domain = 0; domain < pool->domain_count; domain++)
        task_pool_signal(pool, pool->events[domain]);
}

void task_pool_begin_idling(struct task_slot *slot)
{
    atomic_fetch_add(&slot->pool->idle[slot->domain], 1);
    if (!atomic_load(&slot->pool->has_idle))
        atomic_store(&slot->pool->has_idle, true);
}

bool task_pool_end_idling(struct task_slot *slot)
{
    _Atomic uint64_t *idle = &slot->pool->idle[slot->domain];
    uint64_t found = atomic_load(idle);
    while (!atomic_compare_exchange_weak(idle, &found, found - (found >= BEING_WOKEN ? BEING_WOKEN : 1)))
        continue;
    return found >= BEING_WOKEN;
}

static bool wake_one_idle(struct task_pool *pool)
{
    for (unsigned domain = 0; domain < pool->domain_count; domain++) {
        _Atomic uint64_t *idle = &pool->idle[domain];
        for (uint64_t found = atomic_load(idle); found % BEING_WOKEN > 0;) {
            if (!atomic_compare_exchange_weak(idle, &found, found - 1 + BEING_WOKEN))
                continue;
            /* Across nodes, threads in a taskwait sleep on the same event and could consume a single
             * wake-up. */
            if (task_pool_has_peers(pool))
                task_pool_signal(pool, pool->events[domain]);
            else
                sync_event_signal_one(pool->events[domain]);
            return true;
        }
    }
    return false;
}

void task_pool_wake_idle(struct task_pool *pool)
{
    if (!atomic_load(&pool->has_idle) || wake_one_idle(pool))
        return;
    /* A member that begins to idle now either sees the flag cleared or is seen below. A task that was
     * queued meanwhile may have missed the flag, so all sleepers are woken. */
    atomic_store(&pool->has_idle, false);
    while (wake_one_idle(pool))
        continue;
}

/* Tells the other nodes that have asked for it that this pool has tasks. Each of a node's domains is
 * signalled, because all the threads of one may be busy. */
static void notify_peers(struct task_pool *pool, uint32_t phase)
{
    struct job_nodes waiting = job_atomic_nodes_take(&pool->to_notify);
    uint64_t tag = task_phase_tag(phase);
    for (unsigned i = 0; i < pool->peer_count; i++) {
        const struct task_peer *peer = &pool->peers[i];
        if (peer == pool->own || !job_nodes_has(&waiting, peer->node))
            continue;
        _Atomic uint64_t *offer = &peer->offers[pool->own->node];
        bool is_here = job_current->migration.node() == peer->node;
        if (is_here)
            atomic_store(offer, tag);
        for (_Atomic uint32_t *const *event = peer->events; *event; event++) {
            if (is_here)
                sync_event_signal(*event);
            else
                job_current->messages.post((void *)offer, &tag, event == peer->events ? sizeof tag : 0,
                                           *event);
        }
    }
}

void task_pool_wake(struct task_pool *pool, uint32_t phase)
{
    if (atomic_load_explicit(&pool->offered, memory_order_relaxed) != phase)
        offer(pool, phase);
    task_pool_wake_idle(pool);
    if (atomic_load(&pool->sleepers) && atomic_exchange(&pool->sleepers, false))
        for (unsigned i = 0; i < pool->slot_count; i++)
            task_pool_wake_slot(&pool->slots[i]);
    if (task_pool_has_peers(pool))
        notify_peers(pool, phase);
}

void task_pool_share(struct task_pool *pool, struct task *task)
{
    sync_lock_acquire(&pool->shared_lock);
    struct task **link = &pool->shared_first;
    if (pool->shared_last && pool->shared_last->priority >= task->priority)
        link = &pool->shared_last->next;
    while (*link && (*link)->priority >= task->priority)
        link = &(*link)->next;
    task->next = *link;
    *link = task;
    if (!task->next)
        pool->shared_last = task;
    atomic_fetch_add(&pool->shared_count, 1);
    sync_lock_release(&pool->shared_lock);
}

struct task *task_pool_take_shared(struct task_pool *pool, const struct task_theft *theft)
{
    sync_lock_acquire(&pool->shared_lock);
    struct task *previous = NULL;
    struct task *task = pool->shared_first;
    for (; task && !theft->accepts(task, theft->thief); task = task->next)
        previous = task;
    if (task) {
        *(previous ? &previous->next : &pool->shared_first) = task->next;
        if (pool->shared_last == task)
            pool->shared_last = previous;
        atomic_fetch_sub(&pool->shared_count, 1);
    }
    sync_lock_release(&pool->shared_lock);
    return task;
}
