/* taskloop. A task's data begins with its first value and its limit, and then, with a reduction clause,
 * points to the descriptor of the reductions. */
#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/reductions.h"
#include "runtime/abi/gomp/task.h"
#include "runtime/loop/chunks.h"
#include "runtime/task/group.h"
#include "runtime/task/wait.h"
#include "runtime/team/initial.h"

/* If a loop has more tasks than this for each thread, libgomp runs them all at once, in order. */
#define DEFERRED_PER_THREAD 64

struct data_head {
    uint64_t first;
    uint64_t limit;
    uintptr_t *reductions;
};

struct taskloop {
    struct gomp_task_code code;
    unsigned flags;
    uint64_t amount; /* the grain size or the number of tasks; 0 without either clause */
    int priority;
    uint64_t start;
    uint64_t stride;
    uint64_t count;
};

/* A loop of many tasks, which several threads take in batches. */
struct batches {
    const struct taskloop *loop;
    struct loop_split split;
    uint64_t size;
    _Atomic uint64_t taken;
    struct sync_lock copying; /* the program expects its copy constructors to run one at a time */
};

static struct loop_split split_of(const struct taskloop *loop, unsigned team_size)
{
    if (!(loop->flags & GOMP_TASK_GRAINSIZE))
        return loop_split_into(loop->count, loop->amount ? loop->amount : team_size);
    uint64_t grain = BASE_MAX(loop->amount, 1);
    if (loop->flags & GOMP_TASK_STRICT)
        return (struct loop_split){loop_divide_up(loop->count, grain), grain, 0};
    return loop_split_by_grain(loop->count, grain);
}

static uint64_t first_value(const struct taskloop *loop, const struct loop_split *split, uint64_t task)
{
    return loop->start + loop_split_begin(split, loop->count, task) * loop->stride;
}

/* The body only reads its data if that has no copy function, so one copy serves all the tasks that run at
 * once. */
static bool is_plain(const struct taskloop *loop)
{
    return !loop->code.copy && loop->priority <= 0;
}

/* `copying` is NULL if one thread creates all the loop's tasks. */
static void make_tasks(struct task_worker *worker, const struct taskloop *loop, struct loop_split split,
                       struct loop_range tasks, struct sync_lock *copying)
{
    const struct gomp_task_code *code = &loop->code;
    bool deferrable = loop->flags & GOMP_TASK_IF;
    bool plain = is_plain(loop);
    unsigned finality = gomp_task_finality(loop->flags);
    uint64_t bounds[] = {0, first_value(loop, &split, tasks.begin)};
    for (uint64_t i = tasks.begin; i < tasks.end && !task_cancelled(worker); i++) {
        bounds[0] = bounds[1];
        bounds[1] = first_value(loop, &split, i + 1);
        if (BASE_LIKELY(plain)) {
            memcpy(code->data, bounds, sizeof bounds);
            if (task_is_due(worker, deferrable))
                task_run_at_once(worker, code->body, code->data, finality);
            else
                gomp_task_spawn(worker, code, deferrable, loop->flags, NULL);
            continue;
        }
        if (copying)
            sync_lock_acquire(copying);
        struct task *task = gomp_task_create(worker, code, loop->flags);
        if (copying)
            sync_lock_release(copying);
        memcpy(task->data, bounds, sizeof bounds);
        task_set_priority(task, loop->priority);
        gomp_task_start(worker, task, deferrable, NULL);
    }
}

/* Batches go out in order and their tasks run at once, so a task may wait for any earlier one. */
static void run_batches(void *argument)
{
    struct batches *batches = *(struct batches **)argument;
    struct task_worker *worker = team_self()->tasks;
    struct taskloop own = *batches->loop;
    own.flags &= ~GOMP_TASK_IF;
    void *data = NULL;
    if (is_plain(&own)) {
        size_t size = (size_t)own.code.size;
        size_t alignment = BASE_MAX((size_t)own.code.alignment, ARCH_CACHE_LINE);
        data = task_memory(BASE_ROUND_UP(size, alignment), alignment);
        own.code.data = memcpy(data, own.code.data, size);
    }
    struct loop_split split = batches->split;
    for (uint64_t first; (first = atomic_fetch_add(&batches->taken, batches->size)) < split.tasks;)
        make_tasks(worker, &own, split, loop_range_from(first, batches->size, split.tasks),
                   &batches->copying);
    heap_free(data);
}

/* A loop of many tasks is run by one hidden task for each thread. That needs a taskgroup, in which it does
 * not matter whose children the tasks are, and which keeps `batches` alive. */
static void make_all(struct team_thread *self, const struct taskloop *loop, struct batches *batches)
{
    struct loop_split split = split_of(loop, self->size);
    uint64_t most = DEFERRED_PER_THREAD * (uint64_t)self->size;
    if (split.tasks > most && self->size > 1 &&
        (loop->flags & (GOMP_TASK_IF | GOMP_TASK_NOGROUP)) == GOMP_TASK_IF) {
        *batches = (struct batches){
            .loop = loop, .split = split, .size = split.tasks / self->size / DEFERRED_PER_THREAD};
        for (unsigned i = 0; i < self->size; i++)
            task_spawn(self->tasks, run_batches, &batches, sizeof(void *), _Alignof(void *), 0, NULL);
        return;
    }
    struct taskloop own = *loop;
    if (split.tasks > most)
        own.flags &= ~GOMP_TASK_IF;
    make_tasks(self->tasks, &own, split, (struct loop_range){0, split.tasks}, NULL);
}

static void run(const struct taskloop *loop)
{
    struct team_thread *self = team_self();
    uintptr_t *reductions =
        loop->flags & GOMP_TASK_REDUCTION ? ((struct data_head *)loop->code.data)->reductions : NULL;
    if (loop->count == 0 || task_cancelled(self->tasks)) {
        if (reductions)
            gomp_reductions_skip(reductions);
        return;
    }
    bool grouped = !(loop->flags & GOMP_TASK_NOGROUP);
    if (grouped)
        task_group_begin(self->tasks, false);
    if (reductions)
        gomp_reductions_register(self, reductions);
    struct batches batches;
    make_all(self, loop, &batches);
    if (grouped)
        task_group_end(self->tasks);
}

GOMP_ENTRY(void, GOMP_taskloop, void (*body)(void *), void *data, void (*copy)(void *, void *), long size,
           long alignment, unsigned flags, unsigned long amount, int priority, long start, long end,
           long stride)
{
    struct gomp_task_code code = {body, data, copy, size, alignment};
    uint64_t count = loop_count_signed(start, end, stride);
    run(&(struct taskloop){code, flags, amount, priority, (uint64_t)start, (uint64_t)stride, count});
}

GOMP_ENTRY(void, GOMP_taskloop_ull, void (*body)(void *), void *data, void (*copy)(void *, void *), long size,
           long alignment, unsigned flags, unsigned long amount, int priority, unsigned long long start,
           unsigned long long end, unsigned long long stride)
{
    struct gomp_task_code code = {body, data, copy, size, alignment};
    uint64_t count = loop_count_unsigned(flags & GOMP_TASK_UP, start, end, stride);
    run(&(struct taskloop){code, flags, amount, priority, start, stride, count});
}
