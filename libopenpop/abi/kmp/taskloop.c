/* taskloop. The compiled code makes one task for the whole loop, which is the pattern of those that run, and
 * opens the taskgroup itself. */
#include <string.h>

#include "abi/kmp/entry.h"
#include "abi/kmp/task.h"
#include "task/group.h"
#include "team/team.h"

/* Without a clause: enough to even out iterations of unequal cost. */
#define TASKS_PER_THREAD 8

enum clause {
    NO_CLAUSE,
    GRAINSIZE,
    NUM_TASKS,
};

/* Constructs the private variables of a copy, and tells it whether it has the last iteration. */
typedef void finisher(struct kmp_task *copy, struct kmp_task *pattern, int32_t has_last);

static struct sched_split split_of(uint64_t count, enum clause clause, uint64_t amount, unsigned team_size)
{
    if (clause == NO_CLAUSE)
        return sched_split_into(count, team_size == 1 ? 1 : (uint64_t)TASKS_PER_THREAD * team_size);
    amount = BASE_MAX(amount, 1);
    return clause == GRAINSIZE ? sched_split_by_grain(count, amount) : sched_split_into(count, amount);
}

/* `field` points into the pattern. */
static void set_bound(struct kmp_task *copy, const struct kmp_task *pattern, const int64_t *field,
                      uint64_t value)
{
    memcpy((char *)copy + ((const char *)field - (const char *)pattern), &value, sizeof value);
}

KMP_ENTRY(void, __kmpc_taskloop, KMP_CALLER, struct kmp_task *pattern, int32_t deferrable,
          const int64_t *lower, const int64_t *upper, int64_t increment KMP_UNUSED,
          int32_t nogroup KMP_UNUSED, int32_t clause, uint64_t amount, finisher *finish)
{
    struct task_worker *worker = team_current->tasks;
    uint64_t count = *upper < *lower ? 0 : (uint64_t)*upper - (uint64_t)*lower + 1;
    struct sched_split split = {0};
    if (count > 0)
        split = split_of(count, (enum clause)clause, amount, team_current->size);
    for (uint64_t i = 0; i < split.tasks && !task_cancelled(worker); i++) {
        struct sched_range range = {sched_split_begin(&split, count, i),
                                    sched_split_begin(&split, count, i + 1)};
        struct kmp_task *task = kmp_task_copy(worker, pattern);
        set_bound(task, pattern, lower, (uint64_t)*lower + range.begin);
        set_bound(task, pattern, upper, (uint64_t)*lower + range.end - 1);
        if (finish)
            finish(task, pattern, range.end == count);
        if (deferrable)
            kmp_task_submit(worker, task, NULL);
        else
            kmp_task_run_undeferred(worker, task);
    }
    kmp_task_discard(worker, pattern);
}
