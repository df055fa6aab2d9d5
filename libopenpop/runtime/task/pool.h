/* The queues of a pool, and the waking of threads that sleep on them. For task/ only. Any thread, unless a
 * function says otherwise.
 *
 * No wake-up is lost. A thread that is about to sleep stores `asleep_on` and `sleepers`, and then checks
 * the queues and its own condition once more. A thread that changes either of those then loads `sleepers`
 * or `asleep_on`. All of this is sequentially consistent, so one of the two sees the other. At a barrier
 * any sleeper can run any task, so those sleepers are counted in `idle` instead, and each new task wakes
 * one of them. */
#ifndef OPENPOP_TASK_POOL_H
#define OPENPOP_TASK_POOL_H

#include "runtime/sync/event.h"
#include "runtime/task/deque.h"
#include "runtime/task/task.h"

#define TASK_SLOTS_A_WORD 64

struct task_slot {
    struct task_deque deque;

    /* Seldom written. */
    _Alignas(ARCH_CACHE_LINE) struct task_pool *pool;
    _Atomic uint32_t *team_event;
    _Atomic(_Atomic uint32_t *) asleep_on;
    _Atomic uint32_t event;                 /* see task_pool_own_event */
    uint32_t domain;                        /* counted from 0 in the pool */
    _Atomic(const struct task *) keeps;     /* see task/grain.h; never dereferenced */
    _Atomic(const struct task *) throttled; /* see task_pool_are_throttled */

    /* Written by the member alone. */
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t kept;
    uint32_t cutoff;           /* with this many tasks queued, it runs a new one at once */
    uint32_t recursive_cutoff; /* the same, deep in a recursion */
    bool is_listed;
    uint32_t phase;    /* that `deferred` and `throttled` are about */
    uint64_t deferred; /* tasks that the member has queued deep in a recursion */
    uint32_t victim;   /* the slot of its last theft */
    uint32_t observe_delay;
    uint32_t observe_backoff;
    uint32_t first_peer; /* to try; the rest are for task/remote.h too */
    int64_t balance_ns;
    int64_t grain_ns;    /* of the last task that counted towards that */
    uint64_t settled_ns; /* when the balance last changed */
    bool is_needed;      /* the last victim's own node was running no tasks */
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
    _Atomic uint64_t *idle;    /* one a domain: see BEING_WOKEN */
    _Atomic uint64_t *listed;  /* a bit for each slot whose deque may hold tasks */
    struct task_pool *next_spare;

    const struct task_peer *own; /* among `peers`; NULL if the team is on one node */
    const struct task_peer *peers;
    uint32_t peer_count;
    _Atomic bool is_served;            /* its own node has run a task since a peer last looked */
    _Atomic uint64_t fetched;          /* the last phase in which it took tasks from a peer */
    struct job_atomic_nodes to_notify; /* the nodes that wait for an offer; see `sleepers` */

    /* Tasks with a priority, and those that a thread without a slot has made ready. The highest first. */
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t shared_count;
    struct sync_lock shared_lock;
    struct task *shared_first;
    struct task *shared_last;
    _Atomic uint32_t fulfillers;  /* threads inside task_fulfill, which no barrier waits for */
    _Atomic uint32_t open_events; /* of detached tasks */

    struct task_slot slots[];
};

/* Makes the slot defer as many tasks as libgomp would. For the slot's member. */
void task_pool_reset_cutoff(struct task_slot *slot, uint32_t phase);

/* Gives a team of one its pool, which it needs from its first deferred task on. */
void task_pool_borrow(struct task_worker *worker);

static inline struct task_slot *task_pool_own_slot(struct task_worker *worker)
{
    if (BASE_UNLIKELY(!worker->slot))
        task_pool_borrow(worker);
    return worker->slot;
}

/* False in the child of a fork, which has left the job. */
static inline bool task_pool_has_peers(const struct task_pool *pool)
{
    return BASE_UNLIKELY(pool->own) && job_current;
}

/* A phase number as it is stored in an inbox, where 0 means none. */
static inline uint64_t task_phase_tag(uint32_t phase)
{
    return UINT64_C(1) << 32 | phase;
}

/* The event to sleep on outside task_help. In a team that spans nodes it must be node-local, so that one
 * message can signal it. */
static inline _Atomic uint32_t *task_pool_own_event(struct task_slot *slot)
{
    return task_pool_has_peers(slot->pool) ? slot->team_event : &slot->event;
}

void task_pool_signal(const struct task_pool *pool, _Atomic uint32_t *event);
void task_pool_wake(struct task_pool *pool, uint32_t phase);
void task_pool_wake_idle(struct task_pool *pool);

/* Call these around a sleep at a barrier. The second is true if the caller was woken for a task, and so
 * must look for it or wake another. */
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

/* Whether both are children of a throttled task, which is one that has had more children outstanding than
 * libgomp defers. Under libgomp such a task may run as it is created, so it cannot wait for a later
 * sibling or for its parent. We may therefore run it at once, or steal it in a batch. */
bool task_pool_are_throttled(const struct task *task, const struct task *sibling);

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
    /* A thief keeps the successors of another node's task only while its balance is positive. Otherwise
     * they go back to that node. */
    if (slot && task_pool_has_peers(slot->pool) && task->heap_node != slot->pool->own->node &&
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
