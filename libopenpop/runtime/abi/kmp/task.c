/* task, taskwait and taskyield. Dependences are in depend.c. */
#include "runtime/abi/kmp/task.h"

#include <string.h>

#include "common/base/message.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/task/finish.h"
#include "runtime/task/group.h"
#include "runtime/task/wait.h"
#include "runtime/team/initial.h"

enum flags {
    FINAL = 1 << 1,
    DESTRUCTOR = 1 << 3,
    PROXY = 1 << 4,
    PRIORITY = 1 << 5,
};

static bool is_detached(struct kmp_task *task)
{
    return task_of_data(task)->flags & TASK_DETACHED;
}

/* An untied task's body ends at each scheduling point, after submitting itself again. It goes on at once, on
 * the same thread. */
static void run_remaining_parts(struct kmp_task *task)
{
    while (task->has_next_part) {
        task->has_next_part = false;
        task->body(KMP_THREAD_NUMBER, task);
    }
}

static void destroy_privates(struct kmp_task *task)
{
    if (task->has_destructor)
        task->destructor(KMP_THREAD_NUMBER, task);
}

static void run(void *data)
{
    struct kmp_task *task = data;
    task->body(KMP_THREAD_NUMBER, task);
    run_remaining_parts(task);
}

/* The core calls this even if the task is cancelled. */
static void run_and_destroy(void *data)
{
    if (!task_cancelled(team_current->tasks) || is_detached(data))
        run(data);
    destroy_privates(data);
}

static struct kmp_task *create(struct task_worker *worker, void (*start)(void *task), size_t size, bool final,
                               bool has_destructor)
{
    unsigned flags = (final ? TASK_FINAL : 0) | (has_destructor ? TASK_MUST_RUN : 0);
    if (!start)
        start = has_destructor ? run_and_destroy : run;
    return task_create(worker, start, size, TASK_DATA_ALIGNMENT, flags)->data;
}

/* The body of a task that stands for a taskwait with nowait. */
static int32_t do_nothing(KMP_THREAD, struct kmp_task *task KMP_UNUSED)
{
    return 0;
}

struct kmp_task *kmp_task_create(struct task_worker *worker, void (*start)(void *task), int32_t flags,
                                 size_t size, size_t shareds_size, kmp_task_function *body)
{
    if (shareds_size >> KMP_SHAREDS_SIZE_BITS)
        base_fatal("a task has %zu bytes of addresses of shared variables; the limit is %u", shareds_size,
                   (1U << KMP_SHAREDS_SIZE_BITS) - 1);
    /* libomptarget leaves out the end of the head. */
    size_t offset = BASE_ROUND_UP(BASE_MAX(size, sizeof(struct kmp_task)), _Alignof(max_align_t));
    struct kmp_task *task = create(worker, start, offset + shareds_size, flags & FINAL, flags & DESTRUCTOR);
    *task = (struct kmp_task){
        .shareds = (char *)task + offset,
        .body = BASE_LIKELY(body) ? body : do_nothing,
        .shareds_size = shareds_size,
        .has_destructor = (flags & DESTRUCTOR) != 0,
        .has_priority = (flags & PRIORITY) != 0,
    };
    if (BASE_UNLIKELY(flags & PROXY))
        task_detach(worker, task_of_data(task));
    return task;
}

void kmp_task_run(struct kmp_task *task)
{
    run(task);
    destroy_privates(task);
}

KMP_ENTRY(struct kmp_task *, __kmpc_omp_task_alloc, KMP_CALLER, int32_t flags, size_t size,
          size_t shareds_size, kmp_task_function *body)
{
    return kmp_task_create(team_self()->tasks, NULL, flags, size, shareds_size, body);
}

/* A proxy task stands for work that goes on elsewhere. Any thread. */
KMP_ENTRY(void, __kmpc_proxy_task_completed_ooo, struct kmp_task *task)
{
    task_fulfill(task_of_data(task));
}

KMP_ENTRY(void, __kmpc_proxy_task_completed, KMP_THREAD, struct kmp_task *task)
{
    task_fulfill(task_of_data(task));
}

struct kmp_task *kmp_task_copy(struct task_worker *worker, struct kmp_task *pattern)
{
    size_t offset = (size_t)((char *)pattern->shareds - (char *)pattern);
    size_t size = offset + pattern->shareds_size;
    struct kmp_task *task =
        create(worker, NULL, size, task_of_data(pattern)->flags & TASK_FINAL, pattern->has_destructor);
    memcpy(task, pattern, size);
    task->shareds = (char *)task + offset;
    return task;
}

void kmp_task_submit(struct task_worker *worker, struct kmp_task *task,
                     const struct task_dependences *dependences)
{
    if (task->has_priority)
        task_set_priority(task_of_data(task), task->priority);
    if (BASE_UNLIKELY(is_detached(task))) {
        worker->detached = NULL;
        task_submit_detached(worker, task_of_data(task), dependences);
    } else {
        task_submit(worker, task_of_data(task), dependences);
    }
}

/* Unlike GCC's, clang's programs may fulfill such a task's event after the construct. */
static void end_undeferred(struct task_worker *worker, struct kmp_task *task)
{
    destroy_privates(task);
    if (is_detached(task))
        task_end_before_event(worker, task_of_data(task));
    else
        task_end(worker, task_of_data(task));
}

void kmp_task_run_undeferred(struct task_worker *worker, struct kmp_task *task)
{
    task_begin(worker, task_of_data(task));
    run(task);
    end_undeferred(worker, task);
}

void kmp_task_discard(struct task_worker *worker, struct kmp_task *task)
{
    destroy_privates(task);
    task_discard(worker, task_of_data(task));
}

KMP_ENTRY(int32_t, __kmpc_omp_task, KMP_CALLER, struct kmp_task *task)
{
    struct task_worker *worker = team_current->tasks;
    if (worker->current == task_of_data(task))
        task->has_next_part = true;
    else
        kmp_task_submit(worker, task, NULL);
    return 0;
}

/* With a false `if` clause, the compiled code calls the body once between these two. */
KMP_ENTRY(void, __kmpc_omp_task_begin_if0, KMP_CALLER, struct kmp_task *task)
{
    struct task_worker *worker = team_current->tasks;
    worker->detached = NULL;
    task_begin(worker, task_of_data(task));
}

KMP_ENTRY(void, __kmpc_omp_task_complete_if0, KMP_CALLER, struct kmp_task *task)
{
    run_remaining_parts(task);
    end_undeferred(team_current->tasks, task);
}

/* Returns the event's handle. */
KMP_ENTRY(struct task *, __kmpc_task_allow_completion_event, KMP_CALLER, struct kmp_task *task)
{
    struct task_worker *worker = team_current->tasks;
    worker->detached = task_of_data(task);
    task_detach(worker, worker->detached);
    return worker->detached;
}

/* The affinity clause is a hint, which we do not use. */
KMP_ENTRY(int32_t, __kmpc_omp_reg_task_with_affinity, KMP_CALLER, struct kmp_task *task KMP_UNUSED,
          int32_t count KMP_UNUSED, const void *list KMP_UNUSED)
{
    return 0;
}

KMP_ENTRY(int32_t, __kmpc_omp_taskwait, KMP_CALLER)
{
    task_wait(team_self()->tasks);
    return 0;
}

KMP_ENTRY(int32_t, __kmpc_omp_taskyield, KMP_CALLER, int32_t part KMP_UNUSED)
{
    task_yield(team_self()->tasks);
    return 0;
}
