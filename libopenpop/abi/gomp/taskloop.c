/* taskloop. A task's data begins with its first value and its limit, and then, with a reduction clause,
 * points to the descriptor of the reductions. */
#include "abi/gomp/entry.h"
#include "abi/gomp/reductions.h"
#include "abi/gomp/task.h"
#include "sched/chunks.h"
#include "task/group.h"

#define MIN_TASKS_PER_MAKER 256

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

/* Some of a loop's tasks, by number. */
struct part {
    const struct taskloop *loop;
    struct sched_split split;
    struct sched_range tasks;
};

static struct sched_split split_of(const struct taskloop *loop, unsigned team_size)
{
    if (!(loop->flags & GOMP_TASK_GRAINSIZE))
        return sched_split_into(loop->count, loop->amount ? loop->amount : team_size);
    uint64_t grain = BASE_MAX(loop->amount, 1);
    if (loop->flags & GOMP_TASK_STRICT)
        return (struct sched_split){sched_divide_up(loop->count, grain), grain, 0};
    return sched_split_by_grain(loop->count, grain);
}

static uint64_t first_value(const struct part *part, uint64_t task)
{
    uint64_t iteration = sched_split_begin(&part->split, part->loop->count, task);
    return part->loop->start + iteration * part->loop->stride;
}

/* A body only reads such data, so one copy serves all the tasks that run at once. */
static bool is_plain(const struct taskloop *loop)
{
    return !loop->code.copy && loop->priority <= 0;
}

static void make_tasks(struct task_worker *worker, const struct part *part, const struct gomp_task_code *code)
{
    const struct taskloop *loop = part->loop;
    bool deferrable = loop->flags & GOMP_TASK_IF;
    bool plain = is_plain(loop);
    unsigned finality = gomp_task_finality(loop->flags);
    uint64_t bounds[] = {0, first_value(part, part->tasks.begin)};
    for (uint64_t i = part->tasks.begin; i < part->tasks.end && !task_cancelled(worker); i++) {
        bounds[0] = bounds[1];
        bounds[1] = first_value(part, i + 1);
        if (BASE_LIKELY(plain)) {
            memcpy(code->data, bounds, sizeof bounds);
            if (task_is_due(worker, deferrable))
                task_run_at_once(worker, code->body, code->data, finality);
            else
                gomp_task_spawn(worker, code, deferrable, loop->flags, NULL);
        } else {
            struct task *task = gomp_task_create(worker, code, loop->flags);
            memcpy(task->data, bounds, sizeof bounds);
            task_set_priority(task, loop->priority);
            gomp_task_start(worker, task, deferrable, NULL);
        }
    }
}

static void make_part(void *argument)
{
    const struct part *part = argument;
    struct gomp_task_code code = part->loop->code;
    size_t alignment = BASE_MAX((size_t)code.alignment, OS_CACHE_LINE);
    code.data = memcpy(task_memory(BASE_ROUND_UP((size_t)code.size, alignment), alignment), code.data,
                       (size_t)code.size);
    make_tasks(team_self()->tasks, part, &code);
    heap_free(code.data);
}

/* One maker cannot keep a pool busy with many small tasks, so hidden tasks make a part each. Only in a group,
 * where it does not matter whose children the tasks are, and which keeps `loop` alive. */
static void make_all(struct task_worker *worker, const struct taskloop *loop, struct sched_split split)
{
    uint64_t makers =
        worker->pool ? BASE_MIN(worker->pool->seat_count, split.tasks / MIN_TASKS_PER_MAKER) : 1;
    struct part part = {loop, split, {0, split.tasks}};
    if (makers < 2 || !is_plain(loop) || (loop->flags & (GOMP_TASK_IF | GOMP_TASK_NOGROUP)) != GOMP_TASK_IF) {
        make_tasks(worker, &part, &loop->code);
        return;
    }
    uint64_t share = sched_divide_up(split.tasks, makers);
    for (part.tasks.end = 0; part.tasks.end < split.tasks;) {
        part.tasks = sched_range_from(part.tasks.end, share, split.tasks);
        task_spawn(worker, make_part, &part, sizeof part, _Alignof(struct part), 0, NULL);
    }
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
    make_all(self->tasks, loop, split_of(loop, self->size));
    if (grouped)
        task_group_end(self->tasks);
}

GOMP_ENTRY(void, GOMP_taskloop, void (*body)(void *), void *data, void (*copy)(void *, void *), long size,
           long alignment, unsigned flags, unsigned long amount, int priority, long start, long end,
           long stride)
{
    struct gomp_task_code code = {body, data, copy, size, alignment};
    uint64_t count = sched_count_signed(start, end, stride);
    run(&(struct taskloop){code, flags, amount, priority, (uint64_t)start, (uint64_t)stride, count});
}

GOMP_ENTRY(void, GOMP_taskloop_ull, void (*body)(void *), void *data, void (*copy)(void *, void *), long size,
           long alignment, unsigned flags, unsigned long amount, int priority, unsigned long long start,
           unsigned long long end, unsigned long long stride)
{
    struct gomp_task_code code = {body, data, copy, size, alignment};
    uint64_t count = sched_count_unsigned(flags & GOMP_TASK_UP, start, end, stride);
    run(&(struct taskloop){code, flags, amount, priority, start, stride, count});
}
