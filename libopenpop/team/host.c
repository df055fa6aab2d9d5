#include "team/host.h"

#include <limits.h>
#include <sys/resource.h>

#include "heap/heap.h"
#include "settings/settings.h"
#include "sync/event.h"
#include "team/memory.h"
#include "team/overflow.h"

/* glibc takes a thread's stack size from the limit, but falls back to 2 MiB when there is none. */
#define UNLIMITED_STACK ((size_t)32 << 20)

static struct sync_lock spares_lock;
static struct team_host *spares;
static _Atomic size_t chosen_stack_size;

/* NULL when the worker must end. */
static struct team_thread *park(struct team_host *host)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&host->bell);
        if (atomic_load_explicit(&host->assignment, memory_order_relaxed))
            return atomic_exchange_explicit(&host->assignment, NULL,
                                            memory_order_acquire); /* team_host_assign */
        if (atomic_load_explicit(&host->must_end, memory_order_relaxed))
            return NULL;
        sync_event_pause(&host->bell, seen, &spin);
    }
}

static void *work(void *argument)
{
    struct team_host *host = argument;
    void *watch = team_overflow_watch();
    for (struct team_thread *member; (member = park(host));)
        team_serve(member);
    task_worker_release(&host->tasks);
    team_overflow_unwatch(watch);
    return NULL;
}

void team_host_set_stack_size(size_t size)
{
    chosen_stack_size = size;
}

size_t team_host_stack_size(void)
{
    size_t size = chosen_stack_size;
    if (size == 0)
        size = settings_get()->stack_size;
    if (size != 0)
        return BASE_MAX(size, (size_t)PTHREAD_STACK_MIN);

    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
    struct rlimit limit;
    bool unlimited = getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
    return unlimited ? BASE_MAX(size, UNLIMITED_STACK) : size;
}

static struct team_host *create(int *error)
{
    team_overflow_prepare();
    struct team_host *host = team_alloc(sizeof *host);
    host->is_worker = true;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    *error = pthread_attr_setstacksize(&attributes, team_host_stack_size());
    if (*error == 0)
        *error = pthread_create(&host->thread, &attributes, work, host);
    pthread_attr_destroy(&attributes);
    if (*error == 0)
        return host;
    heap_free(host);
    return NULL;
}

static struct team_host *take_spare(void)
{
    sync_lock_acquire(&spares_lock);
    struct team_host *host = spares;
    if (host)
        spares = host->next_spare;
    sync_lock_release(&spares_lock);
    return host;
}

struct team_host *team_host_hire(int *error)
{
    struct team_host *host = take_spare();
    return host ? host : create(error);
}

void team_host_assign(struct team_host *worker, struct team_thread *member)
{
    atomic_store_explicit(&worker->assignment, member, memory_order_release);
    sync_event_signal(&worker->bell);
}

void team_host_spare(struct team_host *worker)
{
    sync_lock_acquire(&spares_lock);
    worker->next_spare = spares;
    spares = worker;
    sync_lock_release(&spares_lock);
}

void team_hosts_end_spares(void)
{
    for (struct team_host *host; (host = take_spare());) {
        atomic_store_explicit(&host->must_end, true, memory_order_relaxed);
        sync_event_signal(&host->bell);
        pthread_join(host->thread, NULL);
        heap_free(host);
    }
}

void team_hosts_forget(void)
{
    sync_lock_init(&spares_lock);
    spares = NULL;
}
