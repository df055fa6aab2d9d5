#include "runtime/task/search.h"

#include "runtime/task/group.h"
#include "runtime/task/history.h"
#include "runtime/task/remote.h"

#define MAX_THEFT 64

static bool descends(const struct task *task, const struct task *ancestor)
{
    while (task && task != ancestor)
        task = task->parent;
    return task != NULL;
}

/* Whether its parent cannot end before it does. */
static bool holds_up_parent(const struct task *task)
{
    return !(task->flags & TASK_ORPHAN) && (!(task->flags & TASK_DEFERRED) ||
                                            atomic_load_explicit(&task->parent->waits, memory_order_relaxed));
}

static bool holds_up_child(const struct task *task, const struct task *parent)
{
    for (; task->parent != parent; task = task->parent)
        if (!task->parent || !holds_up_parent(task))
            return false;
    return !(task->flags & TASK_ORPHAN);
}

static bool is_in_group(const struct task *task, const struct task_group *group)
{
    const struct task_group *around = task->group;
    while (around && around != group)
        around = around->outer;
    return around != NULL;
}

static bool may_run(const struct task *task, const void *context)
{
    const struct task_search *search = context;
    const struct task *current = search->worker->current;
    if (search->scope == TASK_OF_THE_PHASE)
        return task->phase == search->worker->phase;
    if (search->scope == TASK_OF_THE_GROUP
            ? is_in_group(task, current->group) || (task->parent == current && task->node)
            : holds_up_child(task, current))
        return true;
    /* Any descendant may be the one to fulfill an event. */
    return (search->scope == TASK_DESCENDANTS || (search->scope == TASK_CHILDREN_FIRST && search->patient) ||
            atomic_load_explicit(&search->worker->pool->open_events, memory_order_relaxed) > 0) &&
           descends(task, current);
}

static bool is_watched(const struct task *task, const void *parent)
{
    return task->parent == parent && task->node && task->node->is_watched;
}

/* Returns the oldest stolen task and queues the rest, where others can steal them in turn. */
static struct task *queue_surplus(struct task_worker *worker, struct task *const *stolen, unsigned count)
{
    if (count > 1)
        task_pool_push(worker->slot, stolen + 1, count - 1);
    return count > 0 ? stolen[0] : NULL;
}

static struct task *steal_from(const struct task_search *search, struct task_slot *victim)
{
    struct task *stolen[MAX_THEFT];
    struct task_theft theft = {may_run, search, search->patient, MAX_THEFT, stolen, task_pool_are_throttled};
    unsigned count = task_deque_steal(&victim->deque, &theft);
    if (count == 0 && search->patient && search->scope != TASK_OF_THE_PHASE)
        return task_deque_extract(&victim->deque, &theft, 0);
    /* One sleeper is woken for each push, which may have held several tasks. */
    if (count > 0 && !task_deque_is_empty(&victim->deque))
        task_pool_wake_idle(victim->pool);
    return queue_surplus(search->worker, stolen, count);
}

struct task *task_search_remotely(const struct task_search *search, uint64_t *pause_ns)
{
    struct task *stolen[MAX_THEFT];
    struct task_theft theft = {may_run, search, true, MAX_THEFT, stolen, task_pool_are_throttled};
    return queue_surplus(search->worker, stolen, task_remote_steal(search->worker, &theft, pause_ns));
}

/* Among the listed slots from `first` up to `end`, in the thief's own domain or in the others. */
static struct task *steal_among(const struct task_search *search, uint32_t first, uint32_t end, bool near)
{
    struct task_pool *pool = search->worker->pool;
    struct task_slot *own = search->worker->slot;
    for (uint32_t i = first; (i = task_pool_next_listed(pool, i)) < end; i++) {
        struct task_slot *victim = &pool->slots[i];
        if (victim == own || (victim->domain == own->domain) != near)
            continue;
        struct task *task = steal_from(search, victim);
        if (task) {
            own->victim = i;
            return task;
        }
    }
    return NULL;
}

/* Tries the thief's own domain, then the others; each from the last victim on. */
static struct task *steal(const struct task_search *search)
{
    const struct task_pool *pool = search->worker->pool;
    uint32_t last = search->worker->slot->victim;
    struct task *task = NULL;
    for (int near = 1; near >= (pool->domain_count > 1 ? 0 : 1) && !task; near--) {
        task = steal_among(search, last, pool->slot_count, near);
        task = task ? task : steal_among(search, 0, last, near);
    }
    return task;
}

struct task *task_search_own(const struct task_search *search)
{
    struct task *task;
    struct task_theft theft = {may_run, search, true, 1, &task, NULL};
    return task_deque_steal(&search->worker->slot->deque, &theft) ? task : NULL;
}

/* The newest task if that will do, and otherwise the oldest that will. */
static struct task *take_own(struct task_worker *worker, bool (*accepts)(const struct task *, const void *),
                             const void *context)
{
    struct task_deque *deque = &worker->slot->deque;
    struct task *task = task_deque_pop(deque, worker->current->mark);
    if (!task || accepts(task, context))
        return task;
    task_pool_push(worker->slot, &task, 1);
    return task_deque_extract(deque, &(struct task_theft){.accepts = accepts, .thief = context},
                              worker->current->mark);
}

static struct task *search_own(struct task_search *search)
{
    struct task_worker *worker = search->worker;
    if (search->scope == TASK_OF_THE_PHASE) {
        bool is_alone = worker->pool->slot_count == 1 && !worker->pool->own;
        return search->has_released && !is_alone ? task_deque_pop(&worker->slot->deque, 0)
                                                 : task_search_own(search);
    }
    struct task *task =
        search->scope == TASK_PREDECESSORS ? take_own(worker, is_watched, worker->current) : NULL;
    return task ? task : take_own(worker, may_run, search);
}

struct task *task_search_nearby(struct task_search *search)
{
    struct task_worker *worker = search->worker;
    struct task *task = NULL;
    if (BASE_UNLIKELY(atomic_load(&worker->pool->shared_count) != 0))
        task = task_pool_take_shared(worker->pool, &(struct task_theft){.accepts = may_run, .thief = search});
    if (!task && !search->own_is_exhausted)
        task = search_own(search);
    if (!task)
        task = steal(search);
    search->own_is_exhausted = !task;
    search->has_released = task && task->node;
    return task;
}
