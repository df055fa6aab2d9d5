#include "runtime/loop/steal.h"

#include "runtime/loop/pool.h"
#include "runtime/loop/site.h"

/* The intervals between polls of a pool. Across nodes the first is also at least this many page fetches
 * for each other site, since every site's poll costs the pool's owner two. */
#define FIRST_POLL_FETCHES 32
#define LEAST_POLL_NS (UINT64_C(1) << 22)
#define MOST_POLL_NS (UINT64_C(1) << 27)
/* The first interval doubles after a loop in which polling found nothing to steal, as on a busy machine. */
#define MAX_DOUBLINGS 3
/* The first interval after a loop in which the member had to steal. The same thread is likely to be absent
 * again. */
#define EAGER_POLL_NS (UINT64_C(1) << 18)
/* A pool stands still after one interval if its owner has not begun, and otherwise after this many. */
#define BEGUN_INTERVALS 16
/* About the time that a sleeping thread takes to wake. */
#define NEARBY_PATIENCE_NS 50000

/* A thief gives way to an owner that takes this many chunks in this time. */
#define GIVE_WAY_CHUNKS 3
#define GIVE_WAY_NS 70

/* What a site records of a loop. A record of a later loop implies both. */
enum site_state {
    SITE_IS_EMPTY,
    LAST_IS_TAKEN,
};

static uint64_t word_of(const struct team_thread *self, enum site_state state)
{
    return 2 * self->loop.sequence + state;
}

static unsigned last_site(const struct team_thread *self)
{
    return loop_site_of(self, loop_of(self)->dispenser.last_member);
}

static _Atomic uint64_t *own_state(const struct team_thread *self)
{
    return &loop_site_report(self, self->site, self->site)->ending;
}

/* True for the first member of the site to record it. */
static bool record_state(const struct team_thread *self, enum site_state state)
{
    return loop_site_raise(own_state(self), word_of(self, state));
}

static bool are_all_sites_empty(const struct team_thread *self)
{
    for (unsigned site = 0; site < self->layout->site_count; site++)
        if (atomic_load(&loop_site_report(self, self->site, site)->ending) < word_of(self, SITE_IS_EMPTY))
            return false;
    return true;
}

static bool is_known_empty(const struct team_thread *self)
{
    return atomic_load(own_state(self)) >= word_of(self, SITE_IS_EMPTY);
}

bool loop_steal_site_took_last(const struct team_thread *self, uint64_t sequence)
{
    return atomic_load(own_state(self)) >= 2 * sequence + LAST_IS_TAKEN;
}

bool loop_steal_is_over(const struct team_thread *self)
{
    return loop_steal_site_took_last(self, self->loop.sequence) ||
           atomic_load(&loop_site(self, self->site)->last_taken) >= self->loop.sequence;
}

static bool has_chunks(const struct team_thread *self, struct loop_pool *pool)
{
    sync_lock_await_free(&pool->lock); /* a batch may be on its way in */
    return loop_pool_has_chunks(self, pool);
}

/* The member's pool if that has chunks, or else its site's. NULL is final. */
static struct loop_pool *find_chunks(struct team_thread *self, unsigned member)
{
    struct loop_pool *pool = loop_pool_of(self, member);
    if (loop_of(self)->dispenser.is_preassigned)
        return loop_pool_refill(self, member) ? pool : NULL;
    /* Chunks move from the site's pool to the member's, so the other order could miss them. */
    struct loop_pool *source = loop_site_pool(self, loop_site_of(self, member));
    if (source && !has_chunks(self, source))
        source = NULL;
    return has_chunks(self, pool) ? pool : source;
}

/* Waits while the pool empties so quickly that the cache misses of stealing would slow it down. */
static void give_way(const struct loop_pool *pool)
{
    uint64_t end = atomic_load_explicit(&pool->end, memory_order_relaxed);
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    for (uint64_t expected = 0; next < end && next >= expected;) {
        expected = next + GIVE_WAY_CHUNKS;
        for (uint64_t began = base_clock_ns(); base_clock_ns() - began < GIVE_WAY_NS;)
            arch_cpu_relax();
        next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    }
}

/* The next pool of the caller's site that has chunks, or NULL. */
static struct loop_pool *find_nearby(struct team_thread *self)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    for (; steal->passed < self->size && !is_known_empty(self); steal->passed++, steal->has_stolen = false) {
        unsigned member = loop_member_after(self, steal->passed);
        struct loop_pool *pool = loop_site_of(self, member) == self->site ? find_chunks(self, member) : NULL;
        if (pool)
            return pool;
    }
    steal->passed = self->size;
    return NULL;
}

/* If an older report overwrites a newer one, the reader only has to poll. */
static void report(const struct team_thread *self)
{
    if (!record_state(self, SITE_IS_EMPTY))
        return;
    unsigned site = last_site(self);
    uint64_t word = word_of(self, SITE_IS_EMPTY);
    if (site == self->site)
        sync_event_signal(&loop_site(self, site)->event);
    else
        job_current->messages.post((void *)&loop_site_report(self, site, self->site)->ending, &word,
                                   sizeof word, &loop_site(self, site)->event);
}

static bool take_nearby(struct team_thread *self, uint64_t *index)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    for (struct loop_pool *pool; (pool = find_nearby(self));) {
        if (loop_of(self)->dispenser.is_patient)
            return false;
        if (!steal->has_stolen)
            give_way(pool);
        steal->has_stolen = loop_pool_serve(self, pool, index);
        if (steal->has_stolen)
            return true;
    }
    report(self);
    return false;
}

/* Across nodes the claim must come before the record. The record lets the site's other members leave, and a
 * claim of theirs for a later loop would make this one fail. */
static uint64_t take_last(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    bool won;
    if (loop_spans_nodes(self)) {
        struct job_chunk_counter *counter = &loop_site(self, last_site(self))->last_chunk;
        won = job_current->messages.claim(counter, self->loop.sequence, 1) == 0;
        if (won)
            record_state(self, LAST_IS_TAKEN);
    } else {
        won = record_state(self, LAST_IS_TAKEN);
    }
    if (won && loop_spans_nodes(self))
        loop_site_announce(self, offsetof(struct loop_site, last_taken), self->loop.sequence);
    else if (won)
        sync_event_signal(&loop_site(self, self->site)->event);
    loop->steal.is_over = true;
    return won ? loop->dispenser.last : LOOP_NO_CHUNK;
}

static bool may_take_last(const struct team_thread *self)
{
    const struct loop_dispenser *dispenser = &loop_of(self)->dispenser;
    bool is_ours =
        dispenser->is_patient ? self->number == dispenser->last_member : self->site == last_site(self);
    return is_ours && are_all_sites_empty(self);
}

/* A power of two. */
static uint64_t first_interval_ns(const struct team_thread *self)
{
    const struct loop_steal *steal = &loop_of(self)->steal;
    const struct loop_dispenser *dispenser = &loop_of(self)->dispenser;
    if (steal->is_eager)
        return EAGER_POLL_NS;
    uint64_t ns =
        dispenser->is_patient || dispenser->is_left_out ? MOST_POLL_NS : LEAST_POLL_NS << steal->doublings;
    uint64_t fetches = (uint64_t)FIRST_POLL_FETCHES * BASE_MAX(self->layout->site_count - 1, 1);
    while (job_current && ns < MOST_POLL_NS && ns < fetches * job_current->fault_cost_ns)
        ns *= 2;
    return ns;
}

uint64_t loop_steal_patience_ns(const struct team_thread *self)
{
    if (!loop_spans_nodes(self) && !loop_of(self)->dispenser.is_patient)
        return NEARBY_PATIENCE_NS;
    return 2 * first_interval_ns(self);
}

/* At a multiple of the interval, so that one fetch of a page serves all the node's threads. */
static void schedule_poll(struct loop_steal *steal)
{
    steal->next_poll_ns = BASE_ROUND_UP(base_clock_ns() + steal->interval_ns, steal->interval_ns);
}

enum finding {
    STOLEN,
    BEING_SERVED,
    ALL_EMPTY,
};

/* An owner that has begun may only be waiting for pages, and a thief would take more of them away. */
static bool stands_still(struct team_thread *self, uint64_t served)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    if (steal->has_polled && served != steal->served) {
        steal->interval_ns = BASE_MIN(2 * steal->interval_ns, MOST_POLL_NS);
        steal->had_to_steal = false;
    }
    if (!steal->has_polled || served != steal->served) {
        steal->has_polled = true;
        steal->served = served;
        steal->served_ns = base_clock_ns();
    }
    if (steal->had_to_steal)
        return true;
    uint64_t limit_ns = first_interval_ns(self) * (served == LOOP_NO_CHUNK ? 1 : BEGUN_INTERVALS);
    return base_clock_ns() - steal->served_ns >= BASE_MIN(limit_ns, MOST_POLL_NS);
}

/* Polls the first pool in the team that has chunks. Once one pool has stood still, the caller does not
 * wait for the next. */
static enum finding poll_pools(struct team_thread *self, uint64_t *index)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    while (steal->polled < self->size) {
        struct loop_pool *pool = find_chunks(self, steal->polled);
        if (!pool) {
            steal->polled++;
            steal->has_polled = false;
            continue;
        }
        steal->had_to_steal = stands_still(self, atomic_load_explicit(&pool->served, memory_order_relaxed));
        if (!steal->had_to_steal)
            return BEING_SERVED;
        if (loop_pool_take_if(self, pool, 0, LOOP_NO_CHUNK, index))
            return STOLEN;
    }
    return ALL_EMPTY;
}

static uint64_t await_others(struct team_thread *self)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = loop_site_read_event(self);
        if (loop_steal_is_over(self))
            return LOOP_NO_CHUNK;
        if (may_take_last(self))
            return take_last(self);
        if (steal->interval_ns == 0) {
            steal->interval_ns = first_interval_ns(self);
            /* A site whose members are absent sends no report. */
            if (loop_of(self)->missed != self->loop.sequence)
                schedule_poll(steal);
        }
        if (loop_site_pause(self, seen, &spin, steal->next_poll_ns))
            continue;
        steal->timed_out = steal->next_poll_ns != 0;
        uint64_t index = LOOP_NO_CHUNK;
        enum finding finding = poll_pools(self, &index);
        if (finding == STOLEN)
            return index;
        if (finding == ALL_EMPTY)
            return take_last(self);
        schedule_poll(steal);
    }
}

void loop_steal_begin(struct team_thread *self)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    unsigned doublings =
        steal->had_to_steal ? 0 : BASE_MIN(steal->doublings + steal->timed_out, MAX_DOUBLINGS);
    *steal = (struct loop_steal){.is_eager = steal->had_to_steal, .doublings = doublings};
    steal->is_over = loop_has_left_job(self);
    loop_of(self)->dispenser.is_stealing = true;
    /* Of two members that finish together, one must see the other's pool empty. */
    if (loop_of(self)->dispenser.is_patient)
        atomic_thread_fence(memory_order_seq_cst);
}

uint64_t loop_steal_next(struct team_thread *self)
{
    uint64_t index = LOOP_NO_CHUNK;
    if (loop_of(self)->steal.is_over || take_nearby(self, &index))
        return index;
    return await_others(self);
}

void loop_steal_report_early(struct team_thread *self)
{
    if (!loop_spans_nodes(self) || self->site == last_site(self))
        return;
    loop_of(self)->steal.passed = 0;
    if (!find_nearby(self))
        report(self);
}
