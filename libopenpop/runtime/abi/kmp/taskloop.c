/* taskloop. The compiled code makes one task for the whole loop, which is the pattern of those that run.
 * Clang's opens the taskgroup itself. */
#include <string.h>

#include "runtime/abi/kmp/entry.h"
#include "runtime/abi/kmp/task.h"
#include "runtime/loop/chunks.h"
#include "runtime/task/group.h"
#include "runtime/task/wait.h"
#include "runtime/team/team.h"

/* Without a clause: as many as libomp makes. */
#define TASKS_PER_THREAD 10

enum clause {
    NO_CLAUSE,
    GRAINSIZE,
    NUM_TASKS,
};

/* Constructs the private variables of a copy, and tells it whether it has the last iteration. */
typedef void finisher(struct kmp_task *copy, struct kmp_task *pattern, int32_t has_last);

static struct loop_split split_of(uint64_t count, enum clause clause, uint64_t amount, bool strict,
                                  unsigned team_size)
{
    if (clause == NO_CLAUSE)
        return loop_split_into(count, team_size == 1 ? 1 : (uint64_t)TASKS_PER_THREAD * team_size);
    amount = BASE_MAX(amount, 1);
    if (clause == NUM_TASKS)
        return loop_split_into(count, amount);
    return strict ? (struct loop_split){loop_divide_up(count, amount), amount, 0}
                  : loop_split_by_grain(count, amount);
}

/* `field` points into the pattern. */
static void set_bound(struct kmp_task *copy, const struct kmp_task *pattern, const int64_t *field,
                      uint64_t value)
{
    memcpy((char *)copy + ((const char *)field - (const char *)pattern), &value, sizeof value);
}

static uint64_t count_of(int64_t lower, int64_t upper, int64_t increment)
{
    if (increment > 0)
        return upper < lower ? 0 : ((uint64_t)upper - (uint64_t)lower) / (uint64_t)increment + 1;
    return upper > lower || increment == 0 ? 0
                                           : ((uint64_t)lower - (uint64_t)upper) / -(uint64_t)increment + 1;
}

#define LOOP_PARAMETERS                                                                                      \
    KMP_CALLER, struct kmp_task *pattern, int32_t deferrable, const int64_t *lower, const int64_t *upper,    \
        int64_t increment, int32_t nogroup, int32_t clause, uint64_t amount

KMP_ENTRY(void, __kmpc_taskloop_5, LOOP_PARAMETERS, int32_t strict, finisher *finish)
{
    struct task_worker *worker = team_current->tasks;
    uint64_t count = count_of(*lower, *upper, increment);
    struct loop_split split = {0};
    if (count > 0)
        split = split_of(count, (enum clause)clause, amount, strict, team_current->size);
    if (!nogroup)
        task_group_begin(worker, false);
    for (uint64_t i = 0; i < split.tasks && !task_cancelled(worker); i++) {
        struct loop_range range = {loop_split_begin(&split, count, i),
                                   loop_split_begin(&split, count, i + 1)};
        struct kmp_task *task = kmp_task_copy(worker, pattern);
        set_bound(task, pattern, lower, (uint64_t)*lower + range.begin * (uint64_t)increment);
        set_bound(task, pattern, upper, (uint64_t)*lower + (range.end - 1) * (uint64_t)increment);
        if (finish)
            finish(task, pattern, range.end == count);
        if (deferrable)
            kmp_task_submit(worker, task, NULL);
        else
            kmp_task_run_undeferred(worker, task);
    }
    if (!nogroup)
        task_group_end(worker);
    kmp_task_discard(worker, pattern);
}

KMP_ENTRY(void, __kmpc_taskloop, LOOP_PARAMETERS, finisher *finish)
{
    __kmpc_taskloop_5(location, thread, pattern, deferrable, lower, upper, increment, nogroup, clause, amount,
                      false, finish);
}
