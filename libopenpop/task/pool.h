/* Inside task/: the queues of a pool, and waking those who sleep on them. Any thread, unless a worker is
 * named.
 *
 * No wake-up is lost. A thread about to sleep stores `asleep_on` and `sleepers`, then looks once more at the
 * queues and at what it waits for. Whoever changes one of those then loads `sleepers` or `asleep_on`. All of
 * this is sequentially consistent, so one of the two sees the other. */
#ifndef OPENPOP_TASK_POOL_H
#define OPENPOP_TASK_POOL_H

#include "sync/event.h"
#include "task/deque.h"
#include "task/task.h"

/* A member takes the short cuts for fine tasks only after it has queued this many in a phase. Until then it
 * defers whatever libgomp would, so a program may make a few tasks while it holds their lock. */
#define TASK_WARM_UP 256

struct task_seat {
    struct task_deque deque;

    /* Seldom written. */
    _Alignas(OS_CACHE_LINE) struct task_pool *pool;
    _Atomic uint32_t *team_event;
    _Atomic(_Atomic uint32_t *) asleep_on;
    _Atomic uint32_t event; /* see task_pool_own_event */
    uint32_t domain;
    _Atomic(const struct task *) keeps; /* see task/grain.h; only compared, since the task may be gone */

    /* Written by the member alone. */
    _Alignas(OS_CACHE_LINE) _Atomic uint32_t kept;
    uint32_t enough;           /* queued tasks, at which the member runs a new one at once */
    uint32_t enough_recursive; /* the same, deep in a recursion */
    uint32_t warm_phase;       /* the last in which it took the short cuts for fine tasks */
    uint32_t phase;            /* that `deferred` is about */
    uint64_t deferred;         /* tasks that the member has queued */
    uint32_t victim;           /* the seat of its last theft */
    uint32_t watch_delay;
    uint32_t watch_backoff;
    uint32_t first_peer; /* to try; this and the rest are for task/remote.h */
    int64_t balance_ns;
    int64_t grain_ns;    /* of the last task that counted towards that */
    uint64_t settled_ns; /* when the balance last changed */
};

struct task_pool {
    _Atomic uint32_t offered;
    _Atomic bool sleepers;
    _Atomic bool cancelled;
    uint32_t seat_count;
    struct task_pool *next_spare;

    const struct task_peer *own; /* among `peers`; NULL if the team is on one node */
    const struct task_peer *peers;
    uint32_t peer_count;
    _Atomic uint64_t fetched; /* the last phase in which it took tasks from a peer */
    _Atomic uint64_t
        uncalled; /* a bit for each node to call with the next task; `sleepers` covers them too */

    /* Tasks with a priority, and those that a thread without a seat has made ready. The highest first. */
    _Alignas(OS_CACHE_LINE) _Atomic uint32_t shared_count;
    struct sync_lock shared_lock;
    struct task *shared_first;
    struct task *shared_last;
    _Atomic uint32_t visitors;    /* threads inside task_fulfill, which no barrier waits for */
    _Atomic uint32_t open_events; /* of detached tasks */

    struct task_seat seats[];
};

/* Counts the seat's deferred tasks from zero, and so ends its short cuts. For its member. */
void task_pool_cool(struct task_seat *seat, uint32_t phase);
/* For a seat that has deferred TASK_WARM_UP tasks in its phase. */
void task_pool_warm(struct task_seat *seat);

/* Gives a team of one its pool, which it needs from its first deferred task on. */
void task_pool_borrow(struct task_worker *worker);

static inline struct task_seat *task_pool_own_seat(struct task_worker *worker)
{
    if (BASE_UNLIKELY(!worker->seat))
        task_pool_borrow(worker);
    return worker->seat;
}

/* In the child of a fork, no pool has. */
static inline bool task_pool_has_peers(const struct task_pool *pool)
{
    return BASE_UNLIKELY(pool->own) && base_span;
}

/* For every wait but task_help's. Another node wakes an anchored event with one message. */
static inline _Atomic uint32_t *task_pool_own_event(struct task_seat *seat)
{
    return task_pool_has_peers(seat->pool) ? seat->team_event : &seat->event;
}

void task_pool_signal(const struct task_pool *pool, _Atomic uint32_t *event);
void task_pool_wake(struct task_pool *pool, uint32_t phase);

/* Call after queueing tasks of `phase`. */
static inline void task_pool_announce(struct task_pool *pool, uint32_t phase)
{
    if (BASE_UNLIKELY(atomic_load_explicit(&pool->offered, memory_order_relaxed) != phase ||
                      atomic_load(&pool->sleepers)))
        task_pool_wake(pool, phase);
}

/* Call after a change that the seat's member may be waiting for. */
static inline void task_pool_wake_seat(struct task_seat *seat)
{
    if (BASE_LIKELY(!atomic_load(&seat->asleep_on)))
        return;
    _Atomic uint32_t *event = atomic_exchange(&seat->asleep_on, NULL);
    if (event)
        task_pool_signal(seat->pool, event);
}

void task_pool_share(struct task_pool *pool, struct task *task);
/* Removes the first shared task that `theft` accepts. NULL if there is none. */
struct task *task_pool_take_shared(struct task_pool *pool, const struct task_theft *theft);

/* Queues a task whose dependences are met. `seat` is the calling thread's in the task's team, or NULL. */
static inline void task_pool_queue(struct task_seat *seat, struct task *task)
{
    /* A thief keeps the successors of another node's task only while that pays. */
    if (seat && task_pool_has_peers(seat->pool) && task->birthplace != seat->pool->own->node &&
        seat->balance_ns <= 0)
        seat = NULL;
    struct task_pool *pool = seat ? seat->pool : task->home->pool;
    uint32_t phase = task->phase;
    if (BASE_LIKELY(seat && task->priority == 0))
        task_deque_push(&seat->deque, &task, 1);
    else
        task_pool_share(pool, task);
    task_pool_announce(pool, phase);
}

#endif
