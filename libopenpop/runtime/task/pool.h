/* Inside task/: the queues of a pool, and waking those who sleep on them. Any thread, unless a worker is
 * named.
 *
 * No wake-up is lost. A thread about to sleep stores `asleep_on` and `sleepers`, then looks once more at the
 * queues and at what it waits for. Whoever changes one of those then loads `sleepers` or `asleep_on`. All of
 * this is sequentially consistent, so one of the two sees the other. At a barrier any sleeper will do for any
 * task, so those are counted in `idle` instead, and a task wakes one of them. */
#ifndef OPENPOP_TASK_POOL_H
#define OPENPOP_TASK_POOL_H

#include "runtime/sync/event.h"
#include "runtime/task/deque.h"
#include "runtime/task/task.h"

/* A member takes the short cut for recursions only after it has queued this many tasks of one in a phase.
 * Until then it defers whatever libgomp would, so a program may make a few tasks while it holds their lock.
 */
#define TASK_WARM_UP 256

#define TASK_SLOTS_A_WORD 64

struct task_slot {
    struct task_deque deque;

    /* Seldom written. */
    _Alignas(ARCH_CACHE_LINE) struct task_pool *pool;
    _Atomic uint32_t *team_event;
    _Atomic(_Atomic uint32_t *) asleep_on;
    _Atomic uint32_t event;              /* see task_pool_own_event */
    uint32_t domain;                     /* counted from 0 in the pool */
    _Atomic(const struct task *) keeps;  /* see task/grain.h; only compared, since the task may be gone */
    _Atomic(const struct task *) floods; /* see task_pool_is_flood; only compared */

    /* Written by the member alone. */
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t kept;
    uint32_t enough;           /* queued tasks, at which the member runs a new one at once */
    uint32_t enough_recursive; /* the same, deep in a recursion */
    bool is_listed;
    uint32_t phase;    /* that `deferred` and `floods` are about */
    uint64_t deferred; /* tasks that the member has queued deep in a recursion */
    uint32_t victim;   /* the slot of its last theft */
    uint32_t watch_delay;
    uint32_t watch_backoff;
    uint32_t first_peer; /* to try; this and the rest are for task/remote.h */
    int64_t balance_ns;
    int64_t grain_ns;    /* of the last task that counted towards that */
    uint64_t settled_ns; /* when the balance last changed */
    bool is_needed;      /* the pool of its last theft was not being served */
};

struct task_pool {
    _Atomic uint32_t offered;
    _Atomic bool sleepers;
    _Atomic bool has_idle; /* some count in `idle` may be above zero */
    _Atomic bool cancelled;
    uint32_t slot_count;
    uint32_t team_size;
    uint32_t domain_count;
    _Atomic uint32_t **events; /* one a domain, and a NULL; other nodes read it */
    _Atomic uint64_t
        *idle; /* one a domain: its sleepers at a barrier, and above, those that are being woken */
    _Atomic uint64_t *listed; /* a bit for each slot whose deque may hold tasks */
    struct task_pool *next_spare;

    const struct task_peer *own; /* among `peers`; NULL if the team is on one node */
    const struct task_peer *peers;
    uint32_t peer_count;
    _Atomic bool is_served;   /* its own node has run a task since a peer last looked */
    _Atomic uint64_t fetched; /* the last phase in which it took tasks from a peer */
    _Atomic uint64_t
        uncalled; /* a bit for each node to call with the next task; `sleepers` covers them too */

    /* Tasks with a priority, and those that a thread without a slot has made ready. The highest first. */
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t shared_count;
    struct sync_lock shared_lock;
    struct task *shared_first;
    struct task *shared_last;
    _Atomic uint32_t visitors;    /* threads inside task_fulfill, which no barrier waits for */
    _Atomic uint32_t open_events; /* of detached tasks */

    struct task_slot slots[];
};

/* Ends the slot's short cuts. For its member. */
void task_pool_cool(struct task_slot *slot, uint32_t phase);
/* For a slot that has deferred TASK_WARM_UP tasks in its phase. */
void task_pool_warm(struct task_slot *slot);

/* Gives a team of one its pool, which it needs from its first deferred task on. */
void task_pool_borrow(struct task_worker *worker);

static inline struct task_slot *task_pool_own_slot(struct task_worker *worker)
{
    if (BASE_UNLIKELY(!worker->slot))
        task_pool_borrow(worker);
    return worker->slot;
}

/* In the child of a fork, no pool has. */
static inline bool task_pool_has_peers(const struct task_pool *pool)
{
    return BASE_UNLIKELY(pool->own) && job_current;
}

/* For every wait but task_help's. Another node wakes an anchored event with one message. */
static inline _Atomic uint32_t *task_pool_own_event(struct task_slot *slot)
{
    return task_pool_has_peers(slot->pool) ? slot->team_event : &slot->event;
}

void task_pool_signal(const struct task_pool *pool, _Atomic uint32_t *event);
void task_pool_wake(struct task_pool *pool, uint32_t phase);
void task_pool_wake_idle(struct task_pool *pool);

/* Around a member's sleep on its team's event, where it will run any task. The second is true if a task has
 * counted on the member to look for it. */
void task_pool_begin_idling(struct task_slot *slot);
bool task_pool_end_idling(struct task_slot *slot);

/* For the slot's member. Only an empty deque may be unlisted. */
void task_pool_list(struct task_slot *slot, bool is_listed);

/* The first listed slot from `index` on, or the number of slots. */
static inline uint32_t task_pool_next_listed(const struct task_pool *pool, uint32_t index)
{
    for (; index < pool->slot_count; index += TASK_SLOTS_A_WORD - index % TASK_SLOTS_A_WORD) {
        uint64_t bits = atomic_load(&pool->listed[index / TASK_SLOTS_A_WORD]) >> index % TASK_SLOTS_A_WORD;
        if (bits)
            return index + (uint32_t)__builtin_ctzll(bits);
    }
    return pool->slot_count;
}

/* Whether both are children of a task that has had more outstanding than libgomp defers. Such tasks cannot
 * count on a later one or on their maker, so they may run at once, or wait behind a thief's other loot. */
bool task_pool_is_flood(const struct task *task, const struct task *sibling);

/* Call after queueing tasks of `phase`. */
static inline void task_pool_announce(struct task_pool *pool, uint32_t phase)
{
    if (BASE_UNLIKELY(atomic_load_explicit(&pool->offered, memory_order_relaxed) != phase ||
                      atomic_load(&pool->sleepers) || atomic_load(&pool->has_idle)))
        task_pool_wake(pool, phase);
}

/* For the slot's member. */
static inline void task_pool_push(struct task_slot *slot, struct task *const *tasks, unsigned count)
{
    uint32_t phase = tasks[0]->phase;
    if (BASE_UNLIKELY(!slot->is_listed))
        task_pool_list(slot, true);
    task_deque_push(&slot->deque, tasks, count);
    task_pool_announce(slot->pool, phase);
}

/* Call after a change that the slot's member may be waiting for. */
static inline void task_pool_wake_slot(struct task_slot *slot)
{
    if (BASE_LIKELY(!atomic_load(&slot->asleep_on)))
        return;
    _Atomic uint32_t *event = atomic_exchange(&slot->asleep_on, NULL);
    if (event)
        task_pool_signal(slot->pool, event);
}

void task_pool_share(struct task_pool *pool, struct task *task);
/* Removes the first shared task that `theft` accepts. NULL if there is none. */
struct task *task_pool_take_shared(struct task_pool *pool, const struct task_theft *theft);

/* Queues a task whose dependences are met. `slot` is the calling thread's in the task's team, or NULL. */
static inline void task_pool_queue(struct task_slot *slot, struct task *task)
{
    /* A thief keeps the successors of another node's task only while that pays. */
    if (slot && task_pool_has_peers(slot->pool) && task->birthplace != slot->pool->own->node &&
        slot->balance_ns <= 0)
        slot = NULL;
    if (BASE_LIKELY(slot && task->priority == 0)) {
        task_pool_push(slot, &task, 1);
        return;
    }
    struct task_pool *pool = slot ? slot->pool : task->home->pool;
    uint32_t phase = task->phase;
    task_pool_share(pool, task);
    task_pool_announce(pool, phase);
}

#endif
