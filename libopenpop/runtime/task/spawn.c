/* Creating a task, and choosing between queueing it and running it at once. */
#include "runtime/task/spawn.h"

#include <string.h>

#include "common/base/sanitizer.h"
#include "runtime/settings/settings.h"
#include "runtime/task/at_once.h"
#include "runtime/task/remote.h"
#include "runtime/task/wait.h"

/* Incomplete children with dependences that a task may have: how far ahead the pool can look for ready ones.
 */
#define MIN_WINDOW 2048
#define WINDOW_PER_SLOT 256

/* In a recursion a few queued tasks are enough, since the oldest are the large ones. A member applies this
 * cut-off only after it has queued so many recursive tasks in a phase. Until then it defers whatever libgomp
 * would, because a program may create a few tasks while it holds a lock that they need. */
#define RECURSIVE_QUEUED_PER_SLOT 2
#define RECURSIVE_WARM_UP 256

static struct task *create_oversized(size_t size, size_t alignment)
{
    size_t offset = BASE_MAX(alignment, sizeof(struct task));
    struct task *task = task_memory(offset + size, offset);
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    task->data = (char *)task + offset;
    return task;
}

struct task *task_create(struct task_worker *worker, void (*body)(void *), size_t size, size_t alignment,
                         unsigned flags)
{
    struct task *task;
    if (BASE_LIKELY(size <= TASK_BLOCK_SIZE - sizeof *task && alignment <= TASK_BLOCK_ALIGNMENT)) {
        task = task_block_take(worker);
        base_sanitizer_acquire(task);
        task->data = task + 1;
    } else {
        task = create_oversized(size, alignment);
        task->heap_node = worker->node;
        flags |= TASK_OVERSIZED;
    }
    task->body = body;
    task_clear(task);
    task_inherit(task, worker->current, flags);
    return task;
}

void task_discard(struct task_worker *worker, struct task *task)
{
    task_block_give(worker, task);
}

void task_set_priority(struct task *task, int priority)
{
    if (priority > 0)
        task->priority = BASE_MIN(priority, settings_get()->max_task_priority);
}

void task_detach(struct task_worker *worker, struct task *task)
{
    /* Even in a cancelled group: its body may be what fulfills the event. */
    task->flags |= TASK_DETACHED | TASK_MUST_RUN;
    task->home = task_pool_own_slot(worker);
    atomic_fetch_add(&worker->pool->open_events, 1);
}

void task_begin(struct task_worker *worker, struct task *task)
{
    task_enter(worker, task);
}

static bool is_fulfilled(const void *task)
{
    return atomic_load(&((const struct task *)task)->is_half_complete);
}

void task_end(struct task_worker *worker, struct task *task)
{
    task_leave(worker, task->parent);
    if (BASE_UNLIKELY(task->flags & TASK_DETACHED))
        task_wait_until(worker, TASK_CHILDREN, is_fulfilled, task);
    task_retire(worker, task);
}

/* Whether no earlier child of the current task stands in the way. A task that runs at once then needs no
 * place in the graph: it is complete before the next is made. */
static bool dependences_met(const struct task *parent, const struct task_dependences *dependences)
{
    if (!dependences || !parent->graph)
        return true;
    bool met = task_children_outstanding(parent) == 0 || task_graph_allows(parent->graph, dependences);
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    return met;
}

void task_wait_for(struct task_worker *worker, const struct task_dependences *dependences)
{
    if (dependences_met(worker->current, dependences))
        return;
    struct task_node *node = task_graph_watch(worker->current->graph, dependences);
    task_wait_until(worker, TASK_PREDECESSORS, task_graph_unblocked, node);
    task_graph_unwatch(node);
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
}

static uint32_t window(const struct task_worker *worker)
{
    return BASE_MAX(MIN_WINDOW, WINDOW_PER_SLOT * worker->pool->team_size);
}

static bool window_has_room(const void *subject)
{
    const struct task_worker *worker = subject;
    return task_children_outstanding(worker->current) < window(worker) - WINDOW_PER_SLOT / 2;
}

/* Bounds the memory of tasks that cannot run yet. While an event is open, the current task may be the one to
 * fulfill it, so it only helps and never waits. */
static void limit_children(struct task_worker *worker)
{
    if (task_children_outstanding(worker->current) < window(worker))
        return;
    if (atomic_load(&worker->pool->open_events) == 0)
        task_wait_until(worker, TASK_CHILDREN, window_has_room, worker);
    else
        while (!window_has_room(worker) && task_wait_run_one(worker, TASK_CHILDREN))
            ;
}

/* Throttles a parent with many outstanding children. Without dependences those are in the deque, whose
 * length is cheaper to read. */
static void note_throttling(struct task_slot *slot, const struct task *parent, bool has_dependences)
{
    if (atomic_load_explicit(&slot->throttled, memory_order_relaxed) == parent)
        task_remote_note_served(slot->pool); /* the creator runs the surplus */
    else if ((has_dependences || task_deque_length(&slot->deque) + 1 >= slot->cutoff) &&
             task_children_outstanding(parent) + 1 >= slot->cutoff)
        atomic_store_explicit(&slot->throttled, parent, memory_order_relaxed);
}

static void defer(struct task_worker *worker, struct task *task, const struct task_dependences *dependences)
{
    struct task_slot *slot = task_pool_own_slot(worker);
    if (dependences || (task->flags & TASK_DETACHED))
        limit_children(worker);
    if (BASE_UNLIKELY(slot->phase != worker->phase))
        task_pool_reset_cutoff(slot, worker->phase);
    if (worker->nesting >= TASK_RECURSIVE_NESTING && ++slot->deferred == RECURSIVE_WARM_UP)
        slot->recursive_cutoff = RECURSIVE_QUEUED_PER_SLOT * slot->pool->slot_count;
    note_throttling(slot, task->parent, dependences);
    base_sanitizer_release(task);
    task->flags |= TASK_DEFERRED;
    task->phase = worker->phase;
    task_count_in_parent(worker, task, TASK_CHILD + TASK_SUBTREE);
    if (!dependences || task_graph_add(task, dependences))
        task_pool_queue(slot, task);
}

/* Runs earlier children until the dependences are met. False if none is at hand before that. */
static bool catch_up(struct task_worker *worker, const struct task_dependences *dependences)
{
    while (!dependences_met(worker->current, dependences))
        if (!task_wait_run_one(worker, TASK_CHILDREN))
            return false;
    return true;
}

static bool may_run_at_once(struct task_worker *worker, enum task_demand demand,
                            const struct task_dependences *dependences)
{
    switch (demand) {
    case TASK_SURPLUS:
        return dependences_met(worker->current, dependences);
    case TASK_UNDEFERRED: /* deferred only behind a sibling's event, which the parent may fulfill */
    case TASK_KEPT:
        return catch_up(worker, dependences);
    default:
        return false;
    }
}

static enum task_demand demand_for(struct task_worker *worker, const struct task *task)
{
    enum task_demand demand = task_demand(worker);
    if (demand == TASK_UNDEFERRED)
        return demand;
    if (task->flags & TASK_DETACHED)
        return TASK_WANTED;
    if (task->priority == 0 || !worker->pool || worker->nesting >= TASK_MAX_NESTING)
        return demand;
    uint32_t queued = atomic_load_explicit(&worker->pool->shared_count, memory_order_relaxed);
    return queued >= worker->slot->cutoff ? TASK_SURPLUS : TASK_WANTED;
}

void task_submit(struct task_worker *worker, struct task *task, const struct task_dependences *dependences)
{
    if (!may_run_at_once(worker, demand_for(worker, task), dependences)) {
        defer(worker, task, dependences);
        return;
    }
    task_begin(worker, task);
    if ((task->flags & TASK_MUST_RUN) || !task_is_cancelled(worker, task))
        task->body(task->data);
    task_end(worker, task);
}

void task_submit_detached(struct task_worker *worker, struct task *task,
                          const struct task_dependences *dependences)
{
    if (!may_run_at_once(worker, demand_for(worker, task), dependences)) {
        defer(worker, task, dependences);
        return;
    }
    if (dependences)
        task_graph_add(task, dependences);
    task_begin(worker, task);
    task->body(task->data);
    task_end_before_event(worker, task);
}

void task_await_and_precede(struct task_worker *worker, struct task *task,
                            const struct task_dependences *dependences)
{
    task_wait_for(worker, dependences);
    task_graph_add(task, dependences);
}

void task_run_released(struct task_worker *worker)
{
    if ((worker->current->flags & TASK_INHERITED) && worker->current->has_deferred)
        while (task_wait_run_one(worker, TASK_DESCENDANTS))
            continue;
}

void task_spawn(struct task_worker *worker, void (*body)(void *), void *data, size_t size, size_t alignment,
                unsigned flags, const struct task_dependences *dependences)
{
    if (may_run_at_once(worker, task_demand(worker), dependences)) {
        if ((flags & TASK_MUST_RUN) || !task_cancelled(worker))
            task_run_at_once(worker, body, data, flags & TASK_FINAL);
        return;
    }
    struct task *task = task_create(worker, body, size, alignment, flags);
    if (size > 0)
        memcpy(task->data, data, size);
    defer(worker, task, dependences);
}
