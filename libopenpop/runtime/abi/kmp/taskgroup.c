/* taskgroup, and task reductions. A member makes its copy of a variable when one of its tasks first asks for
 * it, and the group's owner combines the copies as the group ends. For a reduction clause with the task
 * modifier every member opens a group of its own, whose total goes into that member's private variable. */
#include <string.h>

#include "runtime/abi/kmp/entry.h"
#include "runtime/task/group.h"
#include "runtime/task/memory.h"
#include "runtime/task/wait.h"
#include "runtime/team/initial.h"

/* As clang lays it out. */
struct item {
    void *total;
    void *original; /* `total` too, except with the task modifier */
    size_t size;
    void (*initialize)(void *copy, void *original); /* NULL: zeros */
    void (*destroy)(void *copy);                    /* may be NULL */
    void (*combine)(void *total, void *copy);
    uint32_t flags;
};

/* As clang laid it out up to version 8. Its initialiser ignores a second argument. */
struct old_item {
    void *total;
    size_t size;
    void (*initialize)(void *copy, void *original);
    void (*destroy)(void *copy);
    void (*combine)(void *total, void *copy);
    uint32_t flags;
};

struct reductions {
    size_t count;
    unsigned team_size;
    _Atomic(void *) *copies; /* item by item, one for each member; only that member sets it */
    struct item items[];
};

static const char format;

static struct reductions *reductions_of(const struct task_group *group)
{
    return group->reductions_format == &format ? group->reductions : NULL;
}

static _Atomic(void *) *copies_of(const struct reductions *reductions, const struct item *item)
{
    return &reductions->copies[(size_t)(item - reductions->items) * reductions->team_size];
}

static struct task_group *attach(struct team_thread *self, size_t count, const struct item items[])
{
    size_t size = sizeof(struct reductions) + count * (sizeof *items + self->size * sizeof(void *));
    struct reductions *reductions = memset(task_memory(size, _Alignof(struct reductions)), 0, size);
    reductions->count = count;
    reductions->team_size = self->size;
    reductions->copies = (_Atomic(void *) *)(reductions->items + count);
    memcpy(reductions->items, items, count * sizeof *items);
    struct task_group *group = self->tasks->current->group;
    group->reductions = reductions;
    group->reductions_format = &format;
    return group;
}

static void combine_copies(const struct reductions *reductions, const struct item *item)
{
    for (unsigned number = 0; number < reductions->team_size; number++) {
        void *copy = atomic_load_explicit(&copies_of(reductions, item)[number], memory_order_relaxed);
        if (!copy)
            continue;
        item->combine(item->total, copy);
        if (item->destroy)
            item->destroy(copy);
        heap_free(copy);
    }
}

static void end_group(struct task_worker *worker)
{
    struct reductions *reductions = reductions_of(worker->current->group);
    task_group_end(worker);
    if (!reductions)
        return;
    for (size_t i = 0; i < reductions->count; i++)
        combine_copies(reductions, &reductions->items[i]);
    heap_free(reductions);
}

KMP_ENTRY(void, __kmpc_taskgroup, KMP_CALLER)
{
    task_group_begin(team_self()->tasks, false);
}

KMP_ENTRY(void, __kmpc_end_taskgroup, KMP_CALLER)
{
    end_group(team_current->tasks);
}

KMP_ENTRY(struct task_group *, __kmpc_taskred_init, KMP_THREAD, int32_t count, const struct item items[])
{
    return attach(team_current, (size_t)count, items);
}

KMP_ENTRY(struct task_group *, __kmpc_taskred_modifier_init, KMP_CALLER, int32_t is_work_sharing KMP_UNUSED,
          int32_t count, const struct item items[])
{
    struct team_thread *self = team_self();
    task_group_begin(self->tasks, true);
    return attach(self, (size_t)count, items);
}

static struct task_group *attach_old(struct team_thread *self, size_t count, const struct old_item old[])
{
    struct item items[BASE_MAX(count, 1)];
    for (size_t i = 0; i < count; i++)
        items[i] = (struct item){old[i].total,   old[i].total,   old[i].size, old[i].initialize,
                                 old[i].destroy, old[i].combine, old[i].flags};
    return attach(self, count, items);
}

KMP_ENTRY(struct task_group *, __kmpc_task_reduction_init, KMP_THREAD, int32_t count,
          const struct old_item items[])
{
    return attach_old(team_current, (size_t)count, items);
}

KMP_ENTRY(struct task_group *, __kmpc_task_reduction_modifier_init, KMP_CALLER,
          int32_t is_work_sharing KMP_UNUSED, int32_t count, const struct old_item items[])
{
    struct team_thread *self = team_self();
    task_group_begin(self->tasks, true);
    return attach_old(self, (size_t)count, items);
}

KMP_ENTRY(void, __kmpc_task_reduction_modifier_fini, KMP_CALLER, int32_t is_work_sharing KMP_UNUSED)
{
    end_group(team_current->tasks);
}

/* A task that is made by another that takes part names some member's copy. */
static const struct item *find_item(const struct reductions *reductions, const void *address)
{
    const struct item *end = reductions->items + reductions->count;
    for (const struct item *item = reductions->items; item < end; item++)
        if (item->total == address || item->original == address)
            return item;
    for (const struct item *item = reductions->items; item < end; item++)
        for (unsigned number = 0; number < reductions->team_size; number++)
            if (atomic_load_explicit(&copies_of(reductions, item)[number], memory_order_relaxed) == address)
                return item;
    return NULL;
}

static void *own_copy(_Atomic(void *) *place, const struct item *item)
{
    void *copy = atomic_load_explicit(place, memory_order_relaxed);
    if (!copy) {
        copy = task_memory(BASE_ROUND_UP(item->size, ARCH_CACHE_LINE), ARCH_CACHE_LINE);
        if (item->initialize)
            item->initialize(copy, item->original);
        else
            memset(copy, 0, item->size);
        atomic_store_explicit(place, copy, memory_order_relaxed);
    }
    return copy;
}

/* `group` is NULL if the compiler did not see the construct that has the variable. */
KMP_ENTRY(void *, __kmpc_task_reduction_get_th_data, KMP_THREAD, const struct task_group *group,
          void *address)
{
    const struct team_thread *self = team_self();
    for (group = group ? group : self->tasks->current->group; group; group = group->outer) {
        const struct reductions *reductions = reductions_of(group);
        const struct item *item = reductions ? find_item(reductions, address) : NULL;
        if (item && self->number < reductions->team_size)
            return own_copy(&copies_of(reductions, item)[self->number], item);
    }
    base_fatal("in_reduction names the variable at %p, but no enclosing construct has it in a task_reduction "
               "clause or in a reduction clause with the task modifier",
               address);
}
