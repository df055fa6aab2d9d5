#include "runtime/loop/steal.h"

#include "runtime/loop/pace.h"
#include "runtime/loop/pool.h"
#include "runtime/loop/site.h"

#define NONE_LEFT UINT64_MAX

/* Times between looks at a pool. The first across nodes is in page fetches: a look costs its owner two. */
#define FIRST_LOOK_FETCHES 32
#define LEAST_LOOK_NS (UINT64_C(1) << 22)
#define MOST_LOOK_NS (UINT64_C(1) << 27)
/* The first time doubles after a loop whose looks were in vain, as on a busy machine. */
#define MAX_DOUBLINGS 3
/* After a loop in which the member had to steal, since the same thread is likely to be missing again. */
#define EAGER_LOOK_NS (UINT64_C(1) << 18)
/* A pool stands still after one such time if its owner has not begun, and otherwise after this many. */
#define BEGUN_INTERVALS 16
/* About the time that a sleeping thread takes to wake. */
#define NEARBY_PATIENCE_NS 50000

/* What a site tells another of a loop. Whatever it tells of a later loop implies both. */
enum news {
    SITE_IS_EMPTY,
    LAST_IS_TAKEN,
};

static uint64_t word_of(const struct team_thread *self, enum news news)
{
    return 2 * self->loop.sequence + news;
}

static struct loop_pool *pool_of(const struct team_thread *self, unsigned member)
{
    return loop_pool_of(self->team->members[member]);
}

/* True for the first of the caller's site to note it. */
static bool note(const struct team_thread *self, enum news news)
{
    return loop_site_raise(&loop_site(self, self->site)->news[self->site], word_of(self, news));
}

/* News that is overtaken by older news only costs its reader a look. */
static void tell(const struct team_thread *self, unsigned site, enum news news)
{
    struct loop_site *share = loop_site(self, site);
    uint64_t word = word_of(self, news);
    if (site == self->site)
        sync_event_signal(&share->event);
    else
        job_current->messages.post((void *)&share->news[self->site], &word, sizeof word, &share->event);
}

static unsigned sites_that_told(const struct team_thread *self, enum news news)
{
    const struct loop_site *share = loop_site(self, self->site);
    unsigned count = 0;
    for (unsigned site = 0; site < self->layout->site_count; site++)
        count += atomic_load(&share->news[site]) >= word_of(self, news);
    return count;
}

static bool is_known_empty(const struct team_thread *self)
{
    return atomic_load(&loop_site(self, self->site)->news[self->site]) >= word_of(self, SITE_IS_EMPTY);
}

static bool has_tickets(struct team_thread *self, const struct loop_steal_rules *rules, unsigned member)
{
    if (rules->refill)
        return rules->refill(self, member);
    struct loop_pool *pool = pool_of(self, member);
    sync_lock_await_free(&pool->refill); /* a batch may be on its way in */
    return !loop_pool_is_empty(pool) && loop_pool_sequence(pool) == self->loop.sequence;
}

/* Passes over the empty pools of the caller's site. NULL if all are. */
static struct loop_pool *find_nearby(struct team_thread *self, const struct loop_steal_rules *rules)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    for (; steal->passed < self->size && !is_known_empty(self); steal->passed++, steal->has_stolen = false) {
        unsigned member = loop_member_after(self, steal->passed);
        if (loop_site_of(self, member) == self->site && has_tickets(self, rules, member))
            return pool_of(self, member);
    }
    steal->passed = self->size;
    return NULL;
}

static void report(const struct team_thread *self, const struct loop_steal_rules *rules)
{
    if (note(self, SITE_IS_EMPTY))
        tell(self, loop_site_of(self, rules->last_member), SITE_IS_EMPTY);
}

static bool take_nearby(struct team_thread *self, const struct loop_steal_rules *rules, uint64_t *ticket)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    for (struct loop_pool *pool; (pool = find_nearby(self, rules));) {
        if (rules->is_patient)
            return false;
        if (!steal->has_stolen)
            loop_pace_give_way(&pool->next, atomic_load_explicit(&pool->end, memory_order_relaxed));
        steal->has_stolen = loop_pool_serve(pool, self->loop.sequence, ticket);
        if (steal->has_stolen)
            return true;
    }
    report(self, rules);
    return false;
}

static uint64_t take_last(struct team_thread *self, const struct loop_steal_rules *rules)
{
    struct loop *loop = loop_of(self);
    bool won = note(self, LAST_IS_TAKEN);
    if (won && loop_spans_nodes(self))
        won = job_current->messages.claim(&loop_site(self, loop_site_of(self, rules->last_member))->last,
                                          self->loop.sequence, 1) == 0;
    for (unsigned site = 0; won && site < self->layout->site_count; site++)
        tell(self, site, LAST_IS_TAKEN);
    loop->steal.is_over = true;
    return won ? loop_dynamic_chunks(loop->count, loop->chunk) - 1 : NONE_LEFT;
}

static bool may_take_last(const struct team_thread *self, const struct loop_steal_rules *rules)
{
    bool is_ours = rules->is_patient ? self->number == rules->last_member
                                     : self->site == loop_site_of(self, rules->last_member);
    return is_ours && sites_that_told(self, SITE_IS_EMPTY) == self->layout->site_count;
}

/* A power of two. */
static uint64_t first_interval_ns(const struct loop_steal *steal, const struct loop_steal_rules *rules)
{
    if (steal->is_eager)
        return EAGER_LOOK_NS;
    uint64_t ns = rules->is_patient || rules->is_left_out ? MOST_LOOK_NS : LEAST_LOOK_NS << steal->doublings;
    while (job_current && ns < MOST_LOOK_NS && ns < FIRST_LOOK_FETCHES * job_current->fault_cost_ns)
        ns *= 2;
    return ns;
}

uint64_t loop_steal_patience_ns(const struct team_thread *self, const struct loop_steal_rules *rules)
{
    if (!loop_spans_nodes(self) && !rules->is_patient)
        return NEARBY_PATIENCE_NS;
    return 2 * first_interval_ns(&loop_of(self)->steal, rules);
}

/* At a multiple of the interval, so that one fetch of a page serves all the node's threads. */
static void schedule_look(struct loop_steal *steal)
{
    steal->look_ns = BASE_ROUND_UP(base_clock_ns() + steal->interval_ns, steal->interval_ns);
}

enum finding {
    STOLEN,
    BEING_SERVED,
    ALL_EMPTY,
};

/* An owner that has begun may only be waiting for pages, and a thief would take more of them away. */
static bool stands_still(struct loop_steal *steal, const struct loop_steal_rules *rules, uint64_t served)
{
    if (steal->has_looked && served != steal->served) {
        steal->interval_ns = BASE_MIN(2 * steal->interval_ns, MOST_LOOK_NS);
        steal->had_to_steal = false;
    }
    if (!steal->has_looked || served != steal->served) {
        steal->has_looked = true;
        steal->served = served;
        steal->served_ns = base_clock_ns();
    }
    if (steal->had_to_steal)
        return true;
    uint64_t limit_ns =
        first_interval_ns(steal, rules) * (served == LOOP_POOL_UNSERVED ? 1 : BEGUN_INTERVALS);
    return base_clock_ns() - steal->served_ns >= BASE_MIN(limit_ns, MOST_LOOK_NS);
}

/* Watches the first pool in the team that has tickets. After one that stood still, it does not wait for the
 * next. */
static enum finding look(struct team_thread *self, const struct loop_steal_rules *rules, uint64_t *ticket)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    while (steal->watched < self->size) {
        if (!has_tickets(self, rules, steal->watched)) {
            steal->watched++;
            steal->has_looked = false;
            continue;
        }
        struct loop_pool *pool = pool_of(self, steal->watched);
        steal->had_to_steal =
            stands_still(steal, rules, atomic_load_explicit(&pool->served, memory_order_relaxed));
        if (!steal->had_to_steal)
            return BEING_SERVED;
        if (loop_pool_take(pool, self->loop.sequence, ticket))
            return STOLEN;
    }
    return ALL_EMPTY;
}

static uint64_t await_others(struct team_thread *self, const struct loop_steal_rules *rules)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = loop_site_read_event(self);
        if (sites_that_told(self, LAST_IS_TAKEN) > 0)
            return NONE_LEFT;
        if (may_take_last(self, rules))
            return take_last(self, rules);
        if (steal->interval_ns == 0) {
            steal->interval_ns = first_interval_ns(steal, rules);
            schedule_look(steal);
        }
        if (loop_site_pause(self, seen, &spin, steal->look_ns))
            continue;
        uint64_t ticket = NONE_LEFT;
        enum finding finding = look(self, rules, &ticket);
        if (finding == STOLEN)
            return ticket;
        if (finding == ALL_EMPTY)
            return take_last(self, rules);
        schedule_look(steal);
    }
}

void loop_steal_begin(struct team_thread *self, const struct loop_steal_rules *rules)
{
    struct loop_steal *steal = &loop_of(self)->steal;
    bool looked_in_vain = steal->watched > 0 || steal->has_looked;
    unsigned doublings = steal->had_to_steal ? 0 : BASE_MIN(steal->doublings + looked_in_vain, MAX_DOUBLINGS);
    *steal = (struct loop_steal){.is_eager = steal->had_to_steal, .doublings = doublings};
    /* The child of a fork has left the job, and the rest of the loop to its parent. */
    steal->is_over = self->layout->site_count > 1 && !job_current;
    /* Of two members that finish together, one must see the other's pool empty. */
    if (rules->is_patient)
        atomic_thread_fence(memory_order_seq_cst);
}

uint64_t loop_steal_next(struct team_thread *self, const struct loop_steal_rules *rules)
{
    uint64_t ticket = NONE_LEFT;
    if (loop_of(self)->steal.is_over || take_nearby(self, rules, &ticket))
        return ticket;
    return await_others(self, rules);
}

void loop_steal_report_early(struct team_thread *self, const struct loop_steal_rules *rules)
{
    if (!loop_spans_nodes(self) || self->site == loop_site_of(self, rules->last_member))
        return;
    loop_of(self)->steal.passed = 0;
    if (!find_nearby(self, rules))
        report(self, rules);
}
