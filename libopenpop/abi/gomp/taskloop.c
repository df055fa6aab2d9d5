/* taskloop. A task's data begins with its first value and its limit, and then, with a reduction clause,
 * points to the descriptor of the reductions. */
#include "abi/gomp/entry.h"
#include "abi/gomp/reductions.h"
#include "abi/gomp/task.h"
#include "sched/range.h"
#include "task/group.h"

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

/* Every task gets `size` iterations, or what is left. The first `larger` tasks get one more. */
struct split {
    uint64_t size;
    uint64_t larger;
};

static struct split split_of(const struct taskloop *loop, unsigned team_size)
{
    uint64_t tasks = loop->amount ? loop->amount : team_size;
    if (loop->flags & GOMP_TASK_GRAINSIZE) {
        uint64_t grain = BASE_MAX(loop->amount, 1);
        if (loop->flags & GOMP_TASK_STRICT)
            return (struct split){grain, 0};
        tasks = BASE_MAX(loop->count / grain, 1);
    }
    return (struct split){loop->count / tasks, loop->count % tasks};
}

static void make_task(struct task_worker *worker, const struct taskloop *loop, struct sched_range range)
{
    uint64_t bounds[] = {loop->start + range.begin * loop->stride, loop->start + range.end * loop->stride};
    if (!loop->code.copy && loop->priority <= 0) {
        /* Without a copy function, a body only reads its data. */
        memcpy(loop->code.data, bounds, sizeof bounds);
        if (!task_try_at_once(worker, loop->code.body, loop->code.data, gomp_task_finality(loop->flags)))
            gomp_task_spawn(worker, &loop->code, loop->flags & GOMP_TASK_IF, loop->flags, NULL);
        return;
    }
    struct task *task = gomp_task_create(worker, &loop->code, loop->flags);
    memcpy(task->data, bounds, sizeof bounds);
    task_set_priority(task, loop->priority);
    gomp_task_start(worker, task, loop->flags & GOMP_TASK_IF, NULL);
}

static void make_tasks(struct task_worker *worker, const struct taskloop *loop, struct split split)
{
    struct sched_range range = {0, 0};
    for (uint64_t i = 0; range.end < loop->count && !task_cancelled(worker); i++) {
        range = sched_range_from(range.end, split.size + (i < split.larger), loop->count);
        make_task(worker, loop, range);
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
    make_tasks(self->tasks, loop, split_of(loop, self->size));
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
