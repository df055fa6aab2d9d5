#include "runtime/team/host.h"

#include <limits.h>
#include <sys/resource.h>

#include "common/base/thread.h"
#include "runtime/heap/heap.h"
#include "runtime/settings/settings.h"
#include "runtime/sync/event.h"
#include "runtime/team/memory.h"
#include "runtime/team/overflow.h"

/* glibc takes a thread's stack size from the limit, but falls back to this when there is none. */
#define GLIBC_STACK ((size_t)2 << 20)
/* Whoever lifts the limit wants more, and gets it where address space is free. */
#define UNLIMITED_STACK ((size_t)32 << 20)
/* libomp takes it from the limit too, up to this. */
#define MOST_POOLED_STACK ((size_t)64 << 20)

static struct sync_lock spares_lock;
static struct team_host *spares;
static _Atomic size_t chosen_stack_size;
static _Atomic int host_count;

/* Set before the first worker is made. */
static rlim_t stack_limit;
static bool address_space_is_limited;

/* NULL when the worker must end. */
static struct team_thread *park(struct team_host *host, _Atomic uint32_t *event)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(event);
        if (atomic_load_explicit(&host->assignment, memory_order_relaxed))
            return atomic_exchange_explicit(&host->assignment, NULL,
                                            memory_order_acquire);       /* team_host_assign */
        if (atomic_load_explicit(&host->must_end, memory_order_acquire)) /* team_host_end */
            return NULL;
        sync_event_pause(event, seen, &spin);
    }
}

static void let_go(struct team_host *host)
{
    if (atomic_exchange(&host->half_freed, true))
        heap_free(host);
}

static void serve(void *argument)
{
    struct team_host *host = argument;
    for (struct team_thread *member = park(host, host->first_event); member; member = park(host, &host->bell))
        team_serve(member);
}

static void *work(void *argument)
{
    struct team_host *host = argument;
    if (host->is_watched)
        team_overflow_watch(serve, host, host->stack_size);
    else
        serve(host);
    task_worker_release(&host->tasks);
    let_go(host);
    return NULL;
}

static rlim_t limit_of(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static void survey_once(void)
{
    stack_limit = limit_of(RLIMIT_STACK);
    address_space_is_limited = limit_of(RLIMIT_AS) != RLIM_INFINITY || limit_of(RLIMIT_DATA) != RLIM_INFINITY;
}

static void survey(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survey_once);
}

void team_host_set_stack_size(size_t size)
{
    chosen_stack_size = size;
}

size_t team_host_stack_size_of(bool pooled)
{
    size_t size = chosen_stack_size;
    if (size == 0)
        size = settings_get()->stack_size;
    if (size != 0)
        return BASE_MAX(size, (size_t)PTHREAD_STACK_MIN);

    survey();
    if (pooled)
        return BASE_MAX(BASE_MIN(stack_limit, MOST_POOLED_STACK), (size_t)PTHREAD_STACK_MIN);
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
    /* glibc raises its default until the thread-local data just fits, but that is added later. */
    if (base_thread_tls_size() > 0 && size < base_thread_tls_size() + 2 * BASE_TLS_UNIT)
        size = stack_limit == RLIM_INFINITY ? GLIBC_STACK : BASE_MIN(size, stack_limit);
    return stack_limit == RLIM_INFINITY && !address_space_is_limited ? BASE_MAX(size, UNLIMITED_STACK) : size;
}

static struct team_host *create(struct team_host *own, bool pooled, int *error)
{
    survey();
    struct team_host *host = team_alloc(sizeof *host);
    host->is_worker = true;
    host->first_event = &own->start_event;
    host->is_watched = !address_space_is_limited && team_overflow_prepare();
    host->stack_size = team_host_stack_size_of(pooled);
    size_t size = BASE_MIN(host->stack_size, SIZE_MAX / 2) + (host->is_watched ? TEAM_OVERFLOW_ROOM : 0);
    *error = base_thread_create(&host->thread, size, work, host);
    if (*error == 0) {
        team_hosts_add(1);
        return host;
    }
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

struct team_host *team_host_hire(struct team_host *own, bool pooled, int *error)
{
    struct team_host *host = pooled ? take_spare() : NULL;
    return host ? host : create(own, pooled, error);
}

void team_host_assign(struct team_host *worker, struct team_thread *member)
{
    atomic_store_explicit(&worker->assignment, member, memory_order_release);
    sync_event_signal(&worker->bell);
}

void team_hosts_start(struct team_host *own)
{
    sync_event_signal(&own->start_event);
}

void team_host_spare(struct team_host *worker)
{
    sync_lock_acquire(&spares_lock);
    worker->next_spare = spares;
    spares = worker;
    sync_lock_release(&spares_lock);
}

void team_host_end(struct team_host *worker, bool waits)
{
    pthread_t thread = worker->thread;
    team_hosts_add(-1);
    if (!waits)
        pthread_detach(thread);
    atomic_store_explicit(&worker->must_end, true, memory_order_release);
    sync_event_signal(&worker->bell);
    let_go(worker);
    if (waits)
        pthread_join(thread, NULL);
}

void team_hosts_end_spares(void)
{
    for (struct team_host *host; (host = take_spare());)
        team_host_end(host, true);
}

unsigned team_host_count(void)
{
    return (unsigned)atomic_load_explicit(&host_count, memory_order_relaxed);
}

void team_hosts_add(int change)
{
    atomic_fetch_add_explicit(&host_count, change, memory_order_relaxed);
}

void team_hosts_forget(void)
{
    host_count = team_current != NULL;
    sync_lock_init(&spares_lock);
    spares = NULL;
}
