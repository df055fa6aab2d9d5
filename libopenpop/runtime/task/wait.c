#include "runtime/task/wait.h"

#include "common/base/clock.h"
#include "common/base/sanitizer.h"
#include "common/job/job.h"
#include "runtime/events/events.h"
#include "runtime/sync/wait.h"
#include "runtime/task/finish.h"
#include "runtime/task/grain.h"
#include "runtime/task/remote.h"
#include "runtime/task/search.h"

struct goal {
    bool (*reached)(const void *subject);
    const void *subject;
    _Atomic uint32_t *event; /* to sleep on */
};

struct signal {
    _Atomic uint32_t *event;
    uint32_t seen;
};

static bool is_signalled(const void *subject)
{
    const struct signal *signal = subject;
    return ((atomic_load(signal->event) ^ signal->seen) & ~JOB_EVENT_SLEEPER) != 0;
}

static struct task *steal_remotely_or_sleep(const struct task_search *search, _Atomic uint32_t *event,
                                            uint32_t seen)
{
    uint64_t pause_ns = 0;
    struct task *task =
        task_pool_has_peers(search->worker->pool) ? task_search_remotely(search, &pause_ns) : NULL;
    if (task)
        return task;
    if (pause_ns > 0)
        sync_event_sleep_for(event, seen, pause_ns);
    else
        sync_event_sleep(event, seen);
    return NULL;
}

/* Sleeps unless a last check finds the goal reached, or finds a task, which it returns. See task/pool.h. */
static struct task *sleep_unless_found(struct task_search search, const struct goal *goal)
{
    struct task_slot *slot = search.worker->slot;
    if (task_deque_is_empty(&slot->deque))
        task_pool_list(slot, false);
    uint32_t seen = sync_event_read(goal->event);
    bool is_idle = goal->reached == is_signalled && goal->event == slot->team_event;
    if (is_idle) {
        task_pool_begin_idling(slot);
    } else {
        atomic_store(&slot->asleep_on, goal->event);
        atomic_store(&slot->pool->sleepers, true);
    }
    struct task *task = NULL;
    search.patient = true;
    search.own_is_exhausted = false;
    if (!goal->reached(goal->subject) && !(task = task_search_nearby(&search)))
        task = steal_remotely_or_sleep(&search, goal->event, seen);
    if (!is_idle)
        atomic_store_explicit(&slot->asleep_on, NULL, memory_order_relaxed);
    else if (task_pool_end_idling(slot) && task)
        task_pool_wake_idle(slot->pool);
    return task;
}

/* Returns NULL when the goal is reached. */
static struct task *await_task(struct task_search *search, const struct goal *goal)
{
    struct sync_spin spin = {0};
    while (!goal->reached(goal->subject)) {
        struct task *task =
            sync_spin_step(&spin) ? task_search_nearby(search) : sleep_unless_found(*search, goal);
        if (task) {
            search->own_is_exhausted = false;
            return task;
        }
    }
    return NULL;
}

static void run(struct task_worker *worker, struct task *task, struct task_report *held)
{
    if (task_pool_has_peers(worker->pool))
        task_remote_run(worker, task, held);
    else
        task_run(worker, task, held);
}

/* Tasks count as work, also where a thread runs them in a barrier. */
static inline void set_busy(const struct task_search *search, bool *busy, bool now)
{
    if (*busy != now && search->scope == TASK_OF_THE_PHASE)
        events_emit(now ? EVENTS_TASKS_BEGIN : EVENTS_TASKS_END, NULL, NULL, NULL);
    *busy = now;
}

static void work_until(struct task_search *search, const struct goal *goal)
{
    struct task_worker *worker = search->worker;
    struct task_report held = {0};
    struct task_grain grain = {0};
    bool busy = false;
    while (!goal->reached(goal->subject)) {
        struct task *task = task_search_nearby(search);
        if (!task) {
            task_report_send(worker, &held);
            task_grain_pause(&grain);
            set_busy(search, &busy, false);
            task = await_task(search, goal);
        }
        if (!task)
            break;
        set_busy(search, &busy, true);
        if (task->home != worker->slot && !task_is_foreign(worker, task))
            task_grain_add(&grain, task);
        run(worker, task, &held);
        if (grain.count == TASK_GRAIN_SAMPLE) {
            task_report_send(worker, &held);
            task_grain_judge(worker->slot, &grain, goal->reached, goal->subject);
        }
    }
    /* A thread leaves a barrier with an empty deque. */
    if (search->scope == TASK_OF_THE_PHASE)
        for (struct task *task; (task = task_search_own(search));)
            run(worker, task, &held);
    task_report_send(worker, &held);
    set_busy(search, &busy, false);
}

void task_wait_until(struct task_worker *worker, enum task_scope scope, bool (*over)(const void *),
                     const void *subject)
{
    work_until(&(struct task_search){.worker = worker, .scope = scope},
               &(struct goal){over, subject, task_pool_own_event(worker->slot)});
}

static void wait_for_all(struct task_worker *worker, enum task_scope scope, bool (*over)(const void *),
                         const void *subject)
{
    struct task *task = worker->current;
    if (!over(subject)) {
        atomic_store_explicit(&task->waits, true, memory_order_relaxed);
        task_wait_until(worker, scope, over, subject);
        atomic_store_explicit(&task->waits, false, memory_order_relaxed);
    }
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    /* The task has no children left, so it is no longer throttled. */
    if (worker->slot && atomic_load_explicit(&worker->slot->throttled, memory_order_relaxed) == task)
        atomic_store_explicit(&worker->slot->throttled, NULL, memory_order_relaxed);
}

bool task_wait_run_one(struct task_worker *worker, enum task_scope scope)
{
    struct task *task = task_search_nearby(&(struct task_search){.worker = worker, .scope = scope});
    if (!task)
        return false;
    struct task_report held = {0};
    task_run(worker, task, &held);
    task_report_send(worker, &held);
    return true;
}

static bool has_no_children(const void *task)
{
    return task_children_outstanding(task) == 0;
}

void task_wait_slowly(struct task_worker *worker, bool is_strict)
{
    wait_for_all(worker, is_strict ? TASK_CHILDREN : TASK_CHILDREN_FIRST, has_no_children, worker->current);
}

static bool group_is_empty(const void *group)
{
    return task_count_outstanding(&((const struct task_group *)group)->count) == 0;
}

void task_group_end(struct task_worker *worker)
{
    struct task_group *group = worker->current->group;
    wait_for_all(worker, TASK_OF_THE_GROUP, group_is_empty, group);
    worker->current->group = group->outer;
    heap_free(group);
}

void task_yield(struct task_worker *worker)
{
    if (worker->slot)
        task_wait_run_one(worker, TASK_DESCENDANTS);
}

static bool has_no_descendants(const void *task)
{
    return task_count_outstanding(&((const struct task *)task)->count) == 0;
}

void task_drain_slowly(struct task_worker *worker)
{
    struct task *task = worker->current;
    work_until(&(struct task_search){.worker = worker, .scope = TASK_OF_THE_PHASE},
               &(struct goal){has_no_descendants, task, task_pool_own_event(worker->slot)});
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    task->count.pending = 0;
    atomic_store_explicit(&task->count.settled, 0, memory_order_relaxed);
}

void task_help(struct task_worker *worker, _Atomic uint32_t *event, uint32_t seen)
{
    work_until(&(struct task_search){.worker = worker, .scope = TASK_OF_THE_PHASE},
               &(struct goal){is_signalled, &(struct signal){event, seen}, event});
}
