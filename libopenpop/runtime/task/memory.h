/* Memory for tasks and what goes with them. Running out ends the process with a message. */
#ifndef OPENPOP_TASK_MEMORY_H
#define OPENPOP_TASK_MEMORY_H

#include "common/base/message.h"
#include "runtime/heap/heap.h"
#include "runtime/task/task.h"

/* A task with a small payload takes a block of this size, which a worker keeps for the next. */
#define TASK_BLOCK_SIZE 256
#define TASK_BLOCK_ALIGNMENT 128
#define TASK_MAX_SPARES 256

_Static_assert(sizeof(struct task) == TASK_BLOCK_ALIGNMENT, "the payload follows the task, aligned");

/* Any thread. Release with heap_free. */
static inline void *task_memory(size_t size, size_t alignment)
{
    void *block = alignment <= HEAP_ALIGNMENT ? heap_alloc(size) : heap_alloc_aligned(alignment, size);
    if (BASE_UNLIKELY(!block))
        base_fatal("out of memory: tasks need %zu bytes more", size);
    return block;
}

static inline struct task *task_block_take(struct task_worker *worker)
{
    struct task *task = worker->spares;
    if (BASE_UNLIKELY(!task)) {
        task = task_memory(TASK_BLOCK_SIZE, TASK_BLOCK_ALIGNMENT);
        task->heap_node = worker->node;
        return task;
    }
    worker->spares = task->next;
    worker->spare_count--;
    return task;
}

/* `worker` is the calling thread's, or NULL. Another node's block goes back: its page is in use there. */
static inline void task_block_give(struct task_worker *worker, struct task *task)
{
    if (BASE_UNLIKELY(!worker || (task->flags & TASK_OVERSIZED) || worker->spare_count == TASK_MAX_SPARES ||
                      task->heap_node != worker->node)) {
        heap_free(task);
        return;
    }
    task->next = worker->spares;
    worker->spares = task;
    worker->spare_count++;
}

#endif
