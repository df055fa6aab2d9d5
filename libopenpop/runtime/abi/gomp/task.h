/* What GCC's task and taskloop calls have in common. For the worker's thread alone. */
#ifndef OPENPOP_ABI_GOMP_TASK_H
#define OPENPOP_ABI_GOMP_TASK_H

#include <string.h>

#include "runtime/task/at_once.h"
#include "runtime/task/spawn.h"

/* Untied and mergeable are permissions, which we do not use. */
enum gomp_task_flags {
    GOMP_TASK_FINAL = 1 << 1,
    GOMP_TASK_DEPEND = 1 << 3,
    GOMP_TASK_PRIORITY = 1 << 4,
    GOMP_TASK_UP = 1 << 8,
    GOMP_TASK_GRAINSIZE = 1 << 9,
    GOMP_TASK_IF = 1 << 10,
    GOMP_TASK_NOGROUP = 1 << 11,
    GOMP_TASK_REDUCTION = 1 << 12,
    GOMP_TASK_DETACH = 1 << 13,
    GOMP_TASK_STRICT = 1 << 14,
};

/* The arguments that both calls begin with. */
struct gomp_task_code {
    void (*body)(void *data);
    void *data;
    void (*copy)(void *to, void *from); /* NULL if copying the bytes will do */
    long size;
    long alignment;
};

static inline unsigned gomp_task_finality(unsigned flags)
{
    return flags & GOMP_TASK_FINAL ? TASK_FINAL : 0;
}

/* A task with its own copy of the data. */
static inline struct task *gomp_task_create(struct task_worker *worker, const struct gomp_task_code *code,
                                            unsigned flags)
{
    /* The body destroys what `copy` constructs. */
    unsigned task_flags = gomp_task_finality(flags) | (code->copy ? TASK_MUST_RUN : 0);
    struct task *task =
        task_create(worker, code->body, (size_t)code->size, (size_t)code->alignment, task_flags);
    if (code->copy)
        code->copy(task->data, code->data);
    else if (code->size > 0)
        memcpy(task->data, code->data, (size_t)code->size);
    return task;
}

static inline void gomp_task_start(struct task_worker *worker, struct task *task, bool deferrable,
                                   const struct task_dependences *dependences)
{
    if (deferrable) {
        task_submit(worker, task, dependences);
        return;
    }
    if (dependences)
        task_wait_for(worker, dependences);
    task_begin(worker, task);
    task->body(task->data);
    task_end(worker, task);
}

/* Both in one, for a task without `copy`, priority or event: its data is copied only if it is deferred. */
static inline void gomp_task_spawn(struct task_worker *worker, const struct gomp_task_code *code,
                                   bool deferrable, unsigned flags,
                                   const struct task_dependences *dependences)
{
    if (deferrable) {
        task_spawn(worker, code->body, code->data, (size_t)code->size, (size_t)code->alignment,
                   gomp_task_finality(flags), dependences);
        return;
    }
    if (dependences)
        task_wait_for(worker, dependences);
    task_run_at_once(worker, code->body, code->data, gomp_task_finality(flags));
}

#endif
