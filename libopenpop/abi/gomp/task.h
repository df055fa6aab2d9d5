/* What GCC's task and taskloop calls have in common. For the worker's thread alone. */
#ifndef OPENPOP_ABI_GOMP_TASK_H
#define OPENPOP_ABI_GOMP_TASK_H

#include <string.h>

#include "task/spawn.h"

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

/* A task with its own copy of the data. */
static inline struct task *gomp_task_create(struct task_worker *worker, const struct gomp_task_code *code,
                                            unsigned flags)
{
    /* The body destroys what `copy` constructs. */
    unsigned task_flags = (flags & GOMP_TASK_FINAL ? TASK_FINAL : 0) | (code->copy ? TASK_MUST_RUN : 0);
    struct task *task =
        task_create(worker, code->body, (size_t)code->size, (size_t)code->alignment, task_flags);
    if (code->copy)
        code->copy(task->data, code->data);
    else if (code->size > 0)
        memcpy(task->data, code->data, (size_t)code->size);
    return task;
}

static inline void gomp_task_run_undeferred(struct task_worker *worker, struct task *task)
{
    task_begin(worker, task);
    task->body(task->data);
    task_end(worker, task);
}

#endif
