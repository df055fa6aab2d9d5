#include "task/wait.h"

#include "base/span.h"
#include "os/clock.h"
#include "sync/wait.h"
#include "task/finish.h"
#include "task/grain.h"
#include "task/remote.h"
#include "task/spawn.h"
#include "trace/event.h"

#define MAX_THEFT 64

struct search {
    struct task_worker *worker;
    /* The task scheduling constraint: only its descendants may run. NULL in a barrier, where any task may. */
    const struct task *ancestor;
    int64_t mark;
    bool patient; /* the last look before sleeping, which must miss nothing */
};

static struct search search_below_current(struct task_worker *worker)
{
    return (struct search){worker, worker->current, worker->current->mark, false};
}

static bool may_run(const struct task *task, const void *context)
{
    const struct search *search = context;
    if (!search->ancestor)
        return task->phase == search->worker->phase;
    while (task && task != search->ancestor)
        task = task->parent;
    return task != NULL;
}

/* Returns the oldest of the loot and queues the rest, where others can steal it in turn. */
static struct task *stow(struct task_worker *worker, struct task *const *loot, unsigned count)
{
    if (count == 0)
        return NULL;
    if (count > 1) {
        task_deque_push(&worker->seat->deque, loot + 1, count - 1);
        task_pool_announce(worker->pool, loot[0]->phase);
    }
    return loot[0];
}

struct raid {
    const struct search *search;
    struct task *const *loot;
};

/* Siblings only. A parent that waits may take back nothing but its descendants, and only from the top of the
 * thief's deque: an older stranger there would keep it idle. */
static bool may_take(const struct task *task, const void *context)
{
    const struct raid *raid = context;
    return task->parent == raid->loot[0]->parent && may_run(task, raid->search);
}

static struct task *steal_from(const struct search *search, struct task_seat *victim, unsigned limit)
{
    struct task *loot[MAX_THEFT];
    struct task_theft theft = {may_take, &(struct raid){search, loot}, search->patient, limit, loot};
    return stow(search->worker, loot, task_deque_steal(&victim->deque, &theft));
}

static struct task *steal_remotely(const struct search *search, uint64_t *rest_ns)
{
    struct task_worker *worker = search->worker;
    struct task *loot[MAX_THEFT];
    unsigned count =
        task_remote_steal(worker, &(struct task_theft){may_run, search, true, MAX_THEFT, loot}, rest_ns);
    /* The call woke only the first domain. */
    if (count == 1 && worker->pool->seat_count > 1)
        task_pool_announce(worker->pool, worker->phase);
    return stow(worker, loot, count);
}

/* Tries the thief's own domain, then the others; each from the last victim on. */
static struct task *steal(const struct search *search)
{
    struct task_pool *pool = search->worker->pool;
    struct task_seat *own = search->worker->seat;
    for (int near = 1; near >= 0; near--) {
        uint32_t index = own->victim;
        for (uint32_t i = 0; i < pool->seat_count;
             i++, index = index + 1 == pool->seat_count ? 0 : index + 1) {
            struct task_seat *victim = &pool->seats[index];
            if (victim == own || (victim->domain == own->domain) != near)
                continue;
            struct task *task = steal_from(search, victim, MAX_THEFT);
            if (task) {
                own->victim = index;
                return task;
            }
        }
    }
    return NULL;
}

static struct task *find(const struct search *search)
{
    struct task_worker *worker = search->worker;
    struct task *task = NULL;
    if (BASE_UNLIKELY(atomic_load(&worker->pool->shared_count) != 0))
        task = task_pool_take_shared(worker->pool, &(struct task_theft){.accepts = may_run, .thief = search});
    if (task)
        return task;
    /* As with libgomp, a team of one runs the tasks at a barrier in the order of their making. */
    if (!search->ancestor && worker->pool->seat_count == 1 && !worker->pool->own)
        return steal_from(search, worker->seat, 1);
    task = task_deque_pop(&worker->seat->deque, search->mark);
    return task ? task : steal(search);
}

struct goal {
    bool (*reached)(const void *subject);
    const void *subject;
    _Atomic uint32_t *event; /* to sleep on */
};

static struct task *steal_remotely_or_sleep(const struct search *search, _Atomic uint32_t *event,
                                            uint32_t seen)
{
    uint64_t rest_ns = 0;
    struct task *task = task_pool_has_peers(search->worker->pool) ? steal_remotely(search, &rest_ns) : NULL;
    if (task)
        return task;
    if (rest_ns > 0)
        sync_event_sleep_for(event, seen, rest_ns);
    else
        sync_event_sleep(event, seen);
    return NULL;
}

/* Sleeps unless a last look finds the goal reached or a task, which it returns. See task/pool.h. */
static struct task *doze(struct search search, const struct goal *goal)
{
    struct task_seat *seat = search.worker->seat;
    uint32_t seen = sync_event_read(goal->event);
    atomic_store(&seat->asleep_on, goal->event);
    atomic_store(&seat->pool->sleepers, true);
    struct task *task = NULL;
    search.patient = true;
    if (!goal->reached(goal->subject) && !(task = find(&search)))
        task = steal_remotely_or_sleep(&search, goal->event, seen);
    atomic_store_explicit(&seat->asleep_on, NULL, memory_order_relaxed);
    return task;
}

/* Returns NULL when the goal is reached. */
static struct task *await_task(const struct search *search, const struct goal *goal)
{
    struct sync_spin spin = {0};
    while (!goal->reached(goal->subject)) {
        struct task *task = sync_spin_step(&spin) ? find(search) : doze(*search, goal);
        if (task)
            return task;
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

/* The trace counts tasks as work, also where a thread runs them in a barrier. */
static inline void set_busy(const struct search *search, bool *busy, bool now)
{
    const struct trace_recorder *recorder = *busy != now && !search->ancestor ? base_recorder() : NULL;
    *busy = now;
    if (BASE_UNLIKELY(recorder))
        recorder->step(now ? TRACE_HELP : TRACE_IDLE, &(struct trace_event){0});
}

static void work_until(const struct search *search, const struct goal *goal)
{
    struct task_worker *worker = search->worker;
    struct task_report held = {0};
    struct task_grain grain = {0};
    bool busy = false;
    while (!goal->reached(goal->subject)) {
        struct task *task = find(search);
        if (!task) {
            task_report_send(worker, &held);
            task_grain_pause(&grain);
            set_busy(search, &busy, false);
            task = await_task(search, goal);
        }
        if (!task)
            break;
        set_busy(search, &busy, true);
        if (task->home != worker->seat && !task_is_foreign(worker, task))
            task_grain_add(&grain, task);
        run(worker, task, &held);
        if (grain.count == TASK_GRAIN_SAMPLE) {
            task_report_send(worker, &held);
            task_grain_judge(worker->seat, &grain, goal->reached, goal->subject);
        }
    }
    /* A thread leaves a barrier with an empty deque: all in there must descend from the task that it resumes.
     */
    if (!search->ancestor)
        for (struct task *task; (task = task_deque_pop(&worker->seat->deque, 0));)
            run(worker, task, &held);
    task_report_send(worker, &held);
    set_busy(search, &busy, false);
}

void task_wait_until(struct task_worker *worker, bool (*over)(const void *), const void *subject)
{
    struct search search = search_below_current(worker);
    work_until(&search, &(struct goal){over, subject, task_pool_own_event(worker->seat)});
}

bool task_wait_run_one(struct task_worker *worker)
{
    struct search search = search_below_current(worker);
    struct task *task = find(&search);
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

void task_wait_slowly(struct task_worker *worker)
{
    if (!has_no_children(worker->current))
        task_wait_until(worker, has_no_children, worker->current);
}

void task_yield(struct task_worker *worker)
{
    if (worker->seat)
        task_wait_run_one(worker);
}

static bool has_no_descendants(const void *task)
{
    return task_count_outstanding(&((const struct task *)task)->count) == 0;
}

void task_drain_slowly(struct task_worker *worker)
{
    struct task *task = worker->current;
    work_until(&(struct search){.worker = worker},
               &(struct goal){has_no_descendants, task, task_pool_own_event(worker->seat)});
    task->count.pending = 0;
    atomic_store_explicit(&task->count.settled, 0, memory_order_relaxed);
}

struct signal {
    _Atomic uint32_t *event;
    uint32_t seen;
};

static bool has_come(const void *subject)
{
    const struct signal *signal = subject;
    return ((atomic_load(signal->event) ^ signal->seen) & ~SPAN_EVENT_SLEEPER) != 0;
}

void task_help(struct task_worker *worker, _Atomic uint32_t *event, uint32_t seen)
{
    work_until(&(struct search){.worker = worker},
               &(struct goal){has_come, &(struct signal){event, seen}, event});
}
