#include "task/pool.h"

#include <sched.h>
#include <string.h>

#include "task/group.h"
#include "task/memory.h"
#include "task/remote.h"

/* Ready tasks that a member may queue, for each member of the pool. */
#define QUEUED_PER_SEAT 64
/* In a recursion a few are enough, since the oldest are the large ones. */
#define RECURSIVE_QUEUED_PER_SEAT 2

void task_pool_cool(struct task_seat *seat, uint32_t phase)
{
    seat->enough = seat->enough_recursive = QUEUED_PER_SEAT * seat->pool->seat_count;
    seat->warm_phase = phase - 1;
    seat->phase = phase;
    seat->deferred = 0;
}

void task_pool_warm(struct task_seat *seat)
{
    seat->enough_recursive = RECURSIVE_QUEUED_PER_SEAT * seat->pool->seat_count;
    seat->warm_phase = seat->phase;
}

struct task_pool *task_pool_create(unsigned seat_count)
{
    size_t size = sizeof(struct task_pool) + seat_count * sizeof(struct task_seat);
    size_t unit = base_span ? base_span->page_size : OS_CACHE_LINE;
    struct task_pool *pool = memset(task_memory(BASE_ROUND_UP(size, unit), unit), 0, size);
    /* Far from the first phases, wherever a team starts to count. */
    atomic_init(&pool->offered, UINT32_MAX / 2);
    pool->seat_count = seat_count;
    for (unsigned i = 0; i < seat_count; i++) {
        pool->seats[i].pool = pool;
        pool->seats[i].victim = i;
        task_pool_cool(&pool->seats[i], 0);
    }
    return pool;
}

void task_pool_seat(struct task_pool *pool, unsigned seat, unsigned domain, _Atomic uint32_t *event)
{
    pool->seats[seat].domain = domain;
    pool->seats[seat].team_event = event;
}

void task_pools_connect(const struct task_peer *peers, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        peers[i].pool->own = &peers[i];
        peers[i].pool->peers = peers;
        peers[i].pool->peer_count = count;
    }
}

static void await_visitors(const struct task_pool *pool)
{
    /* Acquires the release at the end of task_fulfill. */
    while (atomic_load_explicit(&pool->visitors, memory_order_acquire) != 0)
        sched_yield();
}

void task_pool_destroy(struct task_pool *pool)
{
    if (!pool)
        return;
    await_visitors(pool);
    /* A visitor to a peer may be reporting to an ancestor here. */
    for (unsigned i = 1; pool->own == pool->peers && i < pool->peer_count; i++)
        await_visitors(pool->peers[i].pool);
    for (unsigned i = 0; i < pool->seat_count; i++)
        task_deque_destroy(&pool->seats[i].deque);
    heap_free(pool);
}

void task_pool_set_cancelled(struct task_pool *pool, bool cancelled)
{
    if (cancelled)
        task_note_cancellation();
    if (atomic_load_explicit(&pool->cancelled, memory_order_relaxed) != cancelled)
        atomic_store_explicit(&pool->cancelled, cancelled, memory_order_relaxed);
}

void task_pool_borrow(struct task_worker *worker)
{
    struct task_pool *pool = worker->spare_pools;
    if (pool)
        worker->spare_pools = pool->next_spare;
    else
        pool = task_pool_create(1);
    worker->pool = pool;
    worker->seat = pool->seats;
    task_pool_cool(worker->seat, worker->phase);
}

void task_pool_signal(const struct task_pool *pool, _Atomic uint32_t *event)
{
    /* Touching the event from another node would move the thread. */
    if (task_pool_has_peers(pool) && base_span->node() != pool->own->node)
        base_span->post((void *)event, event, 0, event);
    else
        sync_event_signal(event);
}

/* Members that wait at the barrier do not look at the queues until they are told that this phase has tasks.
 */
static void offer(struct task_pool *pool, uint32_t phase)
{
    if (atomic_exchange(&pool->offered, phase) == phase)
        return;
    if (pool->own)
        atomic_store(&pool->uncalled, UINT64_MAX);
    _Atomic uint32_t *previous = NULL;
    for (unsigned i = 0; i < pool->seat_count; i++) {
        _Atomic uint32_t *event = pool->seats[i].team_event;
        if (event && event != previous)
            task_pool_signal(pool, event);
        previous = event;
    }
}

void task_pool_wake(struct task_pool *pool, uint32_t phase)
{
    if (atomic_load_explicit(&pool->offered, memory_order_relaxed) != phase)
        offer(pool, phase);
    if (atomic_load(&pool->sleepers) && atomic_exchange(&pool->sleepers, false))
        for (unsigned i = 0; i < pool->seat_count; i++)
            task_pool_wake_seat(&pool->seats[i]);
    if (task_pool_has_peers(pool))
        task_remote_call(pool, phase);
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
