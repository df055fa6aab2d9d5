#include "turns.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <time.h>

#include "caches.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"

/* Enough for a lock's back-off to reach its longest. */
#define LOOKS_BEFORE_WAITING 10
#define NEVER UINT64_MAX

_Thread_local struct turns_thread *turns_self;

static struct turns_thread all[CACHES_MAX_THREADS];
static unsigned thread_count;
static uint64_t seed = 1;

uint64_t turns_random(uint64_t limit)
{
    seed = seed * UINT64_C(6364136223846793005) + 1;
    return (seed >> 32) % limit;
}

static void await_turn(struct turns_thread *self)
{
    while (sem_wait(&self->turn) != 0)
        continue;
}

void turns_join(unsigned thread, unsigned threads, unsigned domain)
{
    static atomic_uint arrivals;
    struct turns_thread *self = &all[thread];
    self->domain_bit = UINT64_C(1) << domain;
    sem_init(&self->turn, 0, 0);
    if (atomic_fetch_add(&arrivals, 1) + 1 == threads) {
        thread_count = threads;
        sem_post(&all[0].turn);
    }
    await_turn(self);
    turns_self = self;
}

static uint64_t ready_at(const struct turns_thread *thread)
{
    if (!thread->waits)
        return thread->ns;
    uint64_t written = NEVER;
    for (unsigned i = 0; i < thread->watched_count; i++) {
        const struct turns_watched *watched = &thread->watched[i];
        if (watched->version->writes != watched->writes && watched->version->ns < written)
            written = watched->version->ns;
    }
    if (written == NEVER)
        return NEVER;
    if (written <= thread->ns)
        return thread->ns;
    /* A back-off doubles, so its period is no longer than the wait so far. */
    uint64_t waited = written - thread->ns;
    uint64_t period = BASE_MIN(thread->look_period_ns, waited * 2 / 3 + 1);
    return thread->ns + (waited + period - 1) / period * period;
}

/* If all of them wait, one has only seemed to spin, so each looks again. */
static struct turns_thread *choose_next(struct turns_thread *self)
{
    struct turns_thread *next = self, *slowest = self;
    uint64_t earliest = ready_at(self);
    for (struct turns_thread *thread = all; thread < all + thread_count; thread++) {
        uint64_t ready = ready_at(thread);
        if (ready < earliest) {
            earliest = ready;
            next = thread;
        }
        if (thread->ns < slowest->ns)
            slowest = thread;
    }
    if (earliest == NEVER) {
        next = slowest;
        earliest = slowest->ns + slowest->look_period_ns;
    }
    next->ns = earliest;
    if (next->waits)
        next->watched_count = 0;
    next->waits = false;
    return next;
}

void turns_take(struct turns_thread *self)
{
    if (self->checked_ns == self->ns && !self->waits)
        return;
    struct turns_thread *next = choose_next(self);
    if (next != self) {
        sem_post(&next->turn);
        await_turn(self);
    }
    self->checked_ns = self->ns;
}

void turns_look(struct turns_thread *self, const volatile void *address, const struct turns_version *version)
{
    struct turns_watched *watched = self->watched;
    while (watched < self->watched + self->watched_count && watched->address != address)
        watched++;
    if (watched == self->watched + TURNS_MAX_WATCHED) {
        self->watched_count = 0;
        watched = self->watched;
    }
    if (watched == self->watched + self->watched_count) {
        *watched = (struct turns_watched){.address = address, .version = version, .writes = version->writes};
        self->watched_count++;
    } else if (watched->writes != version->writes) {
        watched->writes = version->writes;
        watched->looks = 0;
    }
    /* Only a first look is news. The repeats run ahead, and their time is taken back if it is a wait. */
    uint64_t period = self->ns > watched->looked_ns ? self->ns - watched->looked_ns : 1;
    watched->looked_ns = self->ns;
    if (++watched->looks == LOOKS_BEFORE_WAITING) {
        self->waits = true;
        self->look_period_ns = period;
        self->ns = self->checked_ns;
    }
    if (watched->looks == 1 || self->waits)
        turns_take(self);
}

/* The runtime sizes some batches by the time that they take. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    uint64_t ns = turns_self ? turns_self->ns : 0;
    *now = (struct timespec){(time_t)(ns / BASE_NS_PER_SECOND), (long)(ns % BASE_NS_PER_SECOND)};
    return 0;
}

/* No thread shares its CPU. */
int sched_yield(void)
{
    return 0;
}

int getrusage(__rusage_who_t who, struct rusage *usage)
{
    (void)who;
    *usage = (struct rusage){0};
    return 0;
}
