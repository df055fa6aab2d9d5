/* Task dependences. Compiled code expands iterators and depend objects into one list on its stack. The
 * translated list is smaller, so it goes on the stack too. The second list of each call is always empty. */
#include "runtime/abi/kmp/entry.h"
#include "runtime/abi/kmp/task.h"
#include "runtime/team/initial.h"

enum kind {
    IN = 1,
    MUTEXINOUTSET = 4,
    INOUTSET = 8,
    ALL_MEMORY = 0x80,
};

/* Stands for omp_all_memory too, whatever the kind. */
#define ALL_MEMORY_ADDRESS UINTPTR_MAX

struct dependence {
    const void *address;
    size_t size;
    uint8_t kind;
};

#define LISTS                                                                                                \
    int32_t count, const struct dependence list[], int32_t second_count KMP_UNUSED,                          \
        const void *second_list KMP_UNUSED

static enum task_access access_of(uint8_t kind)
{
    switch (kind) {
    case IN:
        return TASK_IN;
    case MUTEXINOUTSET:
        return TASK_MUTEX;
    case INOUTSET:
        return TASK_SET;
    default:
        return kind & ALL_MEMORY ? TASK_ALL_MEMORY : TASK_OUT;
    }
}

static struct task_dependences translate(struct task_dependence items[], const struct dependence list[],
                                         int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        bool is_all = (uintptr_t)list[i].address == ALL_MEMORY_ADDRESS;
        items[i] =
            (struct task_dependence){list[i].address, is_all ? TASK_ALL_MEMORY : access_of(list[i].kind)};
    }
    return (struct task_dependences){items, (size_t)count};
}

KMP_ENTRY(int32_t, __kmpc_omp_task_with_deps, KMP_CALLER, struct kmp_task *task, LISTS)
{
    struct task_dependence items[BASE_MAX(count, 1)];
    struct task_dependences dependences = translate(items, list, count);
    kmp_task_submit(team_current->tasks, task, count > 0 ? &dependences : NULL);
    return 0;
}

static void do_nothing(void *data KMP_UNUSED)
{
}

/* For taskwait, and before an undeferred task. The call does not name that task, so the worker remembers one
 * that is detached. */
KMP_ENTRY(void, __kmpc_omp_taskwait_deps_51, KMP_CALLER, LISTS, int32_t nowait)
{
    if (count <= 0)
        return;
    struct task_worker *worker = team_self()->tasks;
    struct task_dependence items[count];
    struct task_dependences dependences = translate(items, list, count);
    struct task *detached = worker->detached;
    worker->detached = NULL;
    if (detached)
        task_await_and_precede(worker, detached, &dependences);
    else if (nowait)
        task_submit(worker, task_create(worker, do_nothing, 0, 1, 0), &dependences);
    else
        task_wait_for(worker, &dependences);
}

/* The same from older compilers. */
KMP_ENTRY(void, __kmpc_omp_wait_deps, KMP_CALLER, LISTS)
{
    __kmpc_omp_taskwait_deps_51(location, thread, count, list, 0, NULL, false);
}
