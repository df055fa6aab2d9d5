#include "task/pool.h"

#include <sched.h>
#include <string.h>

#include "task/group.h"
#include "task/memory.h"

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
    struct task_pool *pool = memset(task_memory(size, OS_CACHE_LINE), 0, size);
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

void task_pool_destroy(struct task_pool *pool)
{
    if (!pool)
        return;
    /* Acquires the release at the end of task_fulfill. */
    while (atomic_load_explicit(&pool->visitors, memory_order_acquire) != 0)
        sched_yield();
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

/* Members that wait at the barrier do not look at the queues until they are told that this phase has tasks.
 */
static void offer(struct task_pool *pool, uint32_t phase)
{
    if (atomic_exchange(&pool->offered, phase) == phase)
        return;
    _Atomic uint32_t *previous = NULL;
    for (unsigned i = 0; i < pool->seat_count; i++) {
        _Atomic uint32_t *event = pool->seats[i].team_event;
        if (event && event != previous)
            sync_event_signal(event);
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
