#include "runtime/loop/dispenser.h"

#include "runtime/loop/batch.h"
#include "runtime/loop/counter.h"
#include "runtime/loop/record.h"
#include "runtime/loop/steal.h"
#include "runtime/settings/settings.h"

/* With fewer chunks for each member, the plain counter is quicker. A shared pool saves visits sooner. */
#define LEAST_CHUNKS_EACH 16
#define LEAST_CHUNKS_EACH_SHARED 4

/* How long a batch should last. Refilling a shared pool holds up several threads and crosses domains. */
#define BATCH_NS 4000
#define SHARED_BATCH_NS 16000
/* A visit from another node takes about as long as fetching a page. */
#define REMOTE_BATCH_FETCHES 32

static bool has_shared_pools(const struct team_thread *self)
{
    return self->layout->group_count > 1 && self->layout->group_count < self->size &&
           settings_get()->hierarchy;
}

/* A thread that was forced to another node has a pool to itself, and takes no node-local lock, since that
 * would move it back. */
static bool is_at_site(const struct team_thread *self)
{
    return !job_current || job_current->migration.node() == self->layout->sites[self->site].node;
}

static bool shares_pool(const struct team_thread *self)
{
    return has_shared_pools(self) && is_at_site(self);
}

/* Measures how long the last batch lasted, and returns the size that would have lasted `wanted_ns`, or 0. */
static uint64_t measure_pace(struct loop_pool *pool, uint64_t wanted_ns)
{
    uint64_t began_ns = pool->filled_ns;
    pool->filled_ns = base_clock_ns();
    return pool->batches ? loop_batch_resize(pool->batch_size, pool->filled_ns - began_ns, wanted_ns) : 0;
}

/* The size of a batch from the same node. */
static uint64_t paced_size(const struct team_thread *self, struct loop_pool *pool, unsigned takers)
{
    uint64_t size = measure_pace(pool, takers > 1 ? SHARED_BATCH_NS : BATCH_NS);
    uint64_t remembered = loop_of(self)->record->first_batch_size;
    if (pool->batches == 0)
        return remembered ? remembered : takers;
    if (pool->batches == 1)
        atomic_store_explicit(&pool->second_batch_size, size, memory_order_relaxed);
    return size;
}

static bool draw_batch(struct team_thread *self, struct loop_pool *pool, unsigned takers,
                       struct loop_range *batch)
{
    const struct loop *loop = loop_of(self);
    uint64_t last = loop->dispenser.last;
    uint64_t left = last - loop_pool_end(pool);
    pool->is_final = left == 0;
    if (pool->is_final)
        return false;
    if (job_current && job_current->migration.node() != self->layout->sites[0].node) {
        uint64_t paced = measure_pace(pool, REMOTE_BATCH_FETCHES * job_current->fault_cost_ns);
        pool->batch_size = loop_batch_remote(left, takers, self->size, paced);
    } else {
        uint64_t paced = paced_size(self, pool, takers);
        pool->batch_size =
            BASE_MIN(paced, loop_batch_limit(left, takers, self->size, loop->counts_at_origin));
    }
    pool->batches++;
    uint64_t first = loop_counter_draw(self, pool->batch_size);
    *batch = loop_range_from(BASE_MIN(first, last), pool->batch_size, last);
    pool->is_final = first >= last;
    return true;
}

static bool supply_site(struct team_thread *self, unsigned member, struct loop_pool *pool,
                        struct loop_range *batch)
{
    (void)member;
    return draw_batch(self, pool, self->layout->sites[self->site].size, batch);
}

/* As in `refill`, the node-local lock only makes waiting cheap. */
static bool refill_site(struct team_thread *self, unsigned member, struct loop_pool *pool)
{
    if (!is_at_site(self))
        return loop_pool_refill_from(self, member, pool, supply_site);
    struct sync_lock *lock = &loop_site(self, self->site)->refill;
    sync_lock_acquire(lock);
    bool has_chunks = loop_pool_refill_from(self, member, pool, supply_site);
    sync_lock_release(lock);
    return has_chunks;
}

/* A thread draws from its site's pool wherever it runs. Otherwise it could wait for a chunk that it has left
 * there. */
static bool supply_member(struct team_thread *self, unsigned member, struct loop_pool *pool,
                          struct loop_range *batch)
{
    unsigned takers = shares_pool(self) ? self->group_size : 1;
    struct loop_pool *source = loop_site_pool(self, self->site);
    if (!source)
        return draw_batch(self, pool, takers, batch);
    uint64_t size = paced_size(self, pool, takers);
    while (!loop_pool_take_batch(self, source, size, self->layout->sites[self->site].group_count, batch)) {
        pool->is_final = !refill_site(self, member, source);
        if (pool->is_final)
            return false;
    }
    pool->batch_size = loop_range_size(*batch);
    pool->batches++;
    return true;
}

/* The first member to find a shared pool empty refills it. In a job the others wait at a node-local lock,
 * where sleeping costs no message. */
static bool refill(struct team_thread *self)
{
    const struct team_layout *layout = self->layout;
    bool is_shared = shares_pool(self);
    unsigned member =
        is_shared ? layout->groups[layout->bindings[self->number].group].first_thread : self->number;
    loop_of(self)->dispenser.pool = loop_pool_of(self, member);
    if (!is_shared || !job_current)
        return loop_pool_refill(self, member);
    sync_lock_acquire(&self->group->refill);
    bool has_chunks = loop_pool_refill(self, member);
    sync_lock_release(&self->group->refill);
    return has_chunks;
}

/* The loop's next execution should begin as this one began, not as it ended. */
static void remember_batch_size(struct loop *loop)
{
    uint64_t size = atomic_load_explicit(&loop->dispenser.pool->second_batch_size, memory_order_relaxed);
    if (size > 0)
        loop->record->first_batch_size = size;
}

bool loop_dispenser_pays(const struct team_thread *self)
{
    const struct loop *loop = loop_of(self);
    uint64_t least_each = has_shared_pools(self) ? LEAST_CHUNKS_EACH_SHARED : LEAST_CHUNKS_EACH;
    return loop_dynamic_chunks(loop->count, loop->chunk) >= least_each * self->size;
}

void loop_dispenser_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    loop_counter_begin(self);
    loop->dispenser = (struct loop_dispenser){.supply = supply_member,
                                              .pool = loop_pool_of(self, self->number),
                                              .last = loop_dynamic_chunks(loop->count, loop->chunk) - 1};
}

uint64_t loop_dispenser_draw(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    while (!loop->dispenser.is_stealing) {
        uint64_t index;
        if (!refill(self)) {
            remember_batch_size(loop);
            loop_steal_begin(self);
        } else if (loop_pool_serve(self, loop->dispenser.pool, &index)) {
            return index;
        }
    }
    return loop_steal_next(self);
}
