/* Entering and leaving a team. */
#include "runtime/task/finish.h"

void task_implicit_begin(struct task_worker *worker, struct task_implicit *implicit,
                         const struct settings_icvs *icvs, struct task_pool *pool, unsigned slot,
                         uint32_t phase)
{
    /* Field by field: a whole initialiser becomes a slow string instruction, in every region. */
    struct task *task = &implicit->task;
    task->icvs = *icvs;
    task_clear(task);
    task->parent = NULL;
    task->group = NULL;
    task->flags = 0;
    task->data = NULL;
    task->mark = 0;
    implicit->outer = worker->membership;
    implicit->alone = !pool;

    worker->current = task;
    worker->pool = pool;
    worker->slot = pool ? &pool->slots[slot] : NULL;
    worker->offered = pool ? &pool->offered : NULL;
    worker->phase = phase;
}

void task_initial_begin(struct task_worker *worker, struct task_implicit *implicit,
                        const struct settings_icvs *icvs)
{
    task_implicit_begin(worker, implicit, icvs, NULL, 0, 0);
    implicit->task.flags = TASK_IMMEDIATE;
}

void task_implicit_reslot(struct task_worker *worker, struct task_pool *pool, unsigned slot)
{
    worker->pool = pool;
    worker->slot = &pool->slots[slot];
    worker->offered = &pool->offered;
}

void task_implicit_end(struct task_worker *worker, struct task_implicit *implicit)
{
    BASE_ASSERT(worker->current == &implicit->task && task_count_outstanding(&implicit->task.count) == 0);
    if (BASE_UNLIKELY(implicit->task.group))
        task_group_abandon(&implicit->task, NULL);
    if (implicit->task.graph)
        task_graph_destroy(implicit->task.graph);
    if (implicit->alone && worker->pool) {
        worker->pool->next_spare = worker->spare_pools;
        worker->spare_pools = worker->pool;
    }
    worker->membership = implicit->outer;
}

static void free_blocks(struct task_worker *worker)
{
    while (worker->spares)
        heap_free(task_block_take(worker));
    while (worker->frames) {
        struct task *frame = worker->frames;
        worker->frames = frame->next;
        heap_free(frame);
    }
}

void task_worker_settle(struct task_worker *worker, unsigned node)
{
    if (worker->node != node)
        free_blocks(worker);
    worker->node = (uint16_t)node;
}

void task_worker_release(struct task_worker *worker)
{
    free_blocks(worker);
    while (worker->spare_pools) {
        struct task_pool *pool = worker->spare_pools;
        worker->spare_pools = pool->next_spare;
        task_pool_destroy(pool);
    }
}
