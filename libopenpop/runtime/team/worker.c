#include "runtime/team/worker.h"

#include <pthread.h>

#include "common/base/sanitizer.h"
#include "common/base/thread.h"
#include "runtime/events/events.h"
#include "runtime/heap/apart.h"
#include "runtime/team/binding.h"
#include "runtime/team/implicit.h"
#include "runtime/team/stack.h"

struct worker {
    struct team_os_thread os_thread;

    _Alignas(ARCH_CACHE_LINE) _Atomic(struct team_thread *) assignment;
    _Atomic bool must_end;
    _Atomic uint32_t wake_event;   /* it is parked on this between teams */
    _Atomic uint32_t *first_event; /* and before its first team on this, its creator's start_event */
    _Atomic unsigned references;   /* its own, and that of the thread that ends it */
    bool is_guarded;
    size_t stack_size;
    pthread_t thread;
    struct worker *next_idle;
};

static struct sync_lock idle_lock;
static struct worker *idle_workers;
static _Atomic int os_thread_count;

static struct worker *worker_of(struct team_os_thread *thread)
{
    _Static_assert(offsetof(struct worker, os_thread) == 0, "a worker begins with its team_os_thread");
    return (struct worker *)thread;
}

/* The worker's side of forks and joins. Returns when the team dismisses it. */
static void run_regions(struct team_thread *self)
{
    team_apply_binding(self);
    team_current = self;
    unsigned flags = team_await_release(self, self->group);
    for (;;) {
        if (BASE_UNLIKELY(self->relays))
            team_site_start(self->layout, self->site, &self->group->start, NULL);
        if (BASE_UNLIKELY(flags & TEAM_DISMISS))
            break;
        const struct team_start *start = &self->group->start;
        team_function *function = start->function;
        void *data = start->data;
        __builtin_prefetch(data); /* the primary thread has just written it */
        team_implicit_begin(self, team_body_of(function, data), &start->icvs);
        events_emit(EVENTS_SHARE_BEGIN, self, self->function, NULL);
        team_begin_phase(self, NULL);
        base_sanitizer_acquire(self->team);
        function(data);
        team_implicit_finish(self);
        base_sanitizer_release(&self->team->members);
        events_emit(EVENTS_SHARE_END, self, NULL, NULL);
        team_join_arrive(self, self->tasks);
        /* The implicit task lasts through the wait, in which the worker helps with the tasks of others. */
        flags = team_await_release(self, self->group);
        task_implicit_end(self->tasks, &self->implicit);
    }
    team_current = NULL;
    self->phase++;
    team_join_arrive(self, NULL);
}

/* Returns the worker's next descriptor, or NULL when it must end. Acquires team_worker_assign or
 * team_worker_end. */
static struct team_thread *park(struct worker *worker, _Atomic uint32_t *event)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(event);
        if (atomic_load_explicit(&worker->assignment, memory_order_relaxed))
            return atomic_exchange_explicit(&worker->assignment, NULL, memory_order_acquire);
        if (atomic_load_explicit(&worker->must_end, memory_order_acquire))
            return NULL;
        sync_event_pause(event, seen, &spin);
    }
}

static void serve_teams(void *argument)
{
    struct worker *worker = argument;
    for (struct team_thread *member = park(worker, worker->first_event); member;
         member = park(worker, &worker->wake_event))
        run_regions(member);
}

static void drop_reference(struct worker *worker)
{
    if (atomic_fetch_sub(&worker->references, 1) == 1)
        heap_free(worker);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    if (worker->is_guarded)
        team_stack_run_guarded(serve_teams, worker, worker->stack_size);
    else
        serve_teams(worker);
    task_worker_release(&worker->os_thread.tasks);
    drop_reference(worker);
    return NULL;
}

static struct worker *create(struct team_os_thread *own, bool pooled, int *error)
{
    struct worker *worker = heap_alloc_apart(sizeof *worker);
    worker->os_thread.is_worker = true;
    worker->first_event = &own->start_event;
    atomic_init(&worker->references, 2);
    worker->is_guarded = team_stack_prepare_guard();
    worker->stack_size = team_stack_size(pooled);
    size_t size =
        BASE_MIN(worker->stack_size, SIZE_MAX / 2) + (worker->is_guarded ? TEAM_SIGNAL_STACK_SIZE : 0);
    *error = base_thread_create(&worker->thread, size, worker_main, worker);
    if (*error != 0) {
        heap_free(worker);
        return NULL;
    }
    team_os_threads_add(1);
    return worker;
}

static struct worker *take_idle(void)
{
    sync_lock_acquire(&idle_lock);
    struct worker *worker = idle_workers;
    if (worker)
        idle_workers = worker->next_idle;
    sync_lock_release(&idle_lock);
    return worker;
}

struct team_os_thread *team_worker_acquire(struct team_os_thread *own, bool pooled, int *error)
{
    struct worker *worker = pooled ? take_idle() : NULL;
    if (!worker)
        worker = create(own, pooled, error);
    return worker ? &worker->os_thread : NULL;
}

void team_worker_assign(struct team_thread *member)
{
    struct worker *worker = worker_of(member->os_thread);
    atomic_store_explicit(&worker->assignment, member, memory_order_release);
    sync_event_signal(&worker->wake_event);
}

void team_workers_start(struct team_os_thread *own)
{
    sync_event_signal(&own->start_event);
}

void team_worker_keep_idle(struct team_os_thread *thread)
{
    struct worker *worker = worker_of(thread);
    sync_lock_acquire(&idle_lock);
    worker->next_idle = idle_workers;
    idle_workers = worker;
    sync_lock_release(&idle_lock);
}

void team_worker_end(struct team_os_thread *thread, bool waits)
{
    struct worker *worker = worker_of(thread);
    pthread_t handle = worker->thread;
    team_os_threads_add(-1);
    if (!waits)
        pthread_detach(handle);
    atomic_store_explicit(&worker->must_end, true, memory_order_release);
    sync_event_signal(&worker->wake_event);
    drop_reference(worker);
    if (waits)
        pthread_join(handle, NULL);
}

void team_workers_end_idle(void)
{
    for (struct worker *worker; (worker = take_idle());)
        team_worker_end(&worker->os_thread, true);
}

void team_workers_after_fork(void)
{
    os_thread_count = team_current != NULL;
    sync_lock_init(&idle_lock);
    idle_workers = NULL;
}

unsigned team_os_thread_count(void)
{
    return (unsigned)atomic_load_explicit(&os_thread_count, memory_order_relaxed);
}

void team_os_threads_add(int change)
{
    atomic_fetch_add_explicit(&os_thread_count, change, memory_order_relaxed);
}
