/* What libomptarget and clang's target constructs need of the host's runtime. As under libomp, a construct
 * with nowait runs on a helper thread, so the thread that met it goes on meanwhile. Its task is detached
 * until then. */
#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/thread.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/abi/kmp/task.h"
#include "runtime/settings/settings.h"
#include "runtime/task/finish.h"
#include "runtime/task/wait.h"
#include "runtime/team/initial.h"
#include "runtime/team/stack.h"

#define MAX_HELPERS 8
/* A process ends only with its last thread, so idle helpers must end too. */
#define IDLE_SECONDS 1

struct request {
    struct request *next;
    struct kmp_task *task;
};

struct helpers {
    pthread_mutex_t lock;
    pthread_cond_t has_request;
    pthread_cond_t has_finished;
    struct request *first;
    struct request *last;
    unsigned count;
    unsigned unfinished; /* requests, queued or running */
};

#define NO_HELPERS                                                                                           \
    ((struct helpers){.lock = PTHREAD_MUTEX_INITIALIZER,                                                     \
                      .has_request = PTHREAD_COND_INITIALIZER,                                               \
                      .has_finished = PTHREAD_COND_INITIALIZER})

static struct helpers helpers = NO_HELPERS;
static _Thread_local bool is_helper;

/* Under the lock. NULL if none comes. */
static struct request *await_request(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    while (!helpers.first && pthread_cond_timedwait(&helpers.has_request, &helpers.lock, &deadline) == 0)
        continue;
    struct request *request = helpers.first;
    if (request)
        helpers.first = request->next;
    return request;
}

static void *help(void *unused)
{
    is_helper = true;
    if (topo_binding() != TOPO_BIND_NOTHING)
        topo_unbind();
    struct team_thread *self = team_self();
    pthread_mutex_lock(&helpers.lock);
    for (struct request *request; (request = await_request());) {
        pthread_mutex_unlock(&helpers.lock);
        *team_icvs(self) = task_of_data(request->task)->icvs;
        kmp_task_run(request->task);
        task_wait(self->tasks);
        task_fulfill(task_of_data(request->task));
        free(request);
        pthread_mutex_lock(&helpers.lock);
        if (--helpers.unfinished == 0)
            pthread_cond_broadcast(&helpers.has_finished);
    }
    helpers.count--;
    pthread_mutex_unlock(&helpers.lock);
    return unused;
}

static bool start_helper(void)
{
    pthread_t thread;
    return base_thread_create(&thread, team_stack_size(true), help, NULL) == 0 && pthread_detach(thread) == 0;
}

/* libomptarget unloads the code that helpers may be running. */
static void finish_at_exit(void)
{
    if (is_helper)
        return;
    pthread_mutex_lock(&helpers.lock);
    while (helpers.unfinished > 0)
        pthread_cond_wait(&helpers.has_finished, &helpers.lock);
    pthread_mutex_unlock(&helpers.lock);
}

static void forget_in_child(void)
{
    helpers = NO_HELPERS;
}

static void prepare(void)
{
    (void)atexit(finish_at_exit);
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* False if the system refuses even one helper. */
static bool enqueue(struct kmp_task *task)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    pthread_mutex_lock(&helpers.lock);
    if (helpers.unfinished >= helpers.count && helpers.count < MAX_HELPERS)
        helpers.count += start_helper();
    bool has_helper = helpers.count > 0;
    if (has_helper) {
        struct request *request = base_alloc(1, sizeof *request);
        request->task = task;
        *(helpers.first ? &helpers.last->next : &helpers.first) = request;
        helpers.last = request;
        helpers.unfinished++;
        pthread_cond_signal(&helpers.has_request);
    }
    pthread_mutex_unlock(&helpers.lock);
    return has_helper;
}

static void hand_over(void *task)
{
    if (enqueue(task))
        return;
    kmp_task_run(task);
    task_fulfill(task_of_data(task));
}

KMP_ENTRY(struct kmp_task *, __kmpc_omp_target_task_alloc, KMP_CALLER, int32_t flags, size_t size,
          size_t shareds_size, kmp_task_function *body, int64_t device KMP_UNUSED)
{
    struct task_worker *worker = team_self()->tasks;
    /* A helper that waited for others could wait for ever. */
    if (is_helper || (worker->current->flags & TASK_FINAL))
        return kmp_task_create(worker, NULL, flags, size, shareds_size, body);
    struct kmp_task *task = kmp_task_create(worker, hand_over, flags, size, shareds_size, body);
    task_detach(worker, task_of_data(task));
    return task;
}

KMP_ENTRY(int, __kmpc_get_target_offload, void)
{
    static const int numbers[] = {
        [SETTINGS_OFFLOAD_DISABLED] = 0, [SETTINGS_OFFLOAD_DEFAULT] = 1, [SETTINGS_OFFLOAD_MANDATORY] = 2};
    return numbers[settings_complete()->target_offload];
}

/* These two tell libomptarget that no task is run again to poll a device, so it waits for the device itself.
 */
KMP_ENTRY(bool, __kmpc_omp_has_task_team, KMP_THREAD)
{
    return false;
}

KMP_ENTRY(void **, __kmpc_omp_get_target_async_handle_ptr, KMP_THREAD)
{
    return NULL;
}
