#include "runtime/loop/trial.h"

#include "runtime/loop/site.h"

/* The slot's word counts the chunks that were taken, and holds the verdict above. */
#define PASSED (UINT64_C(1) << 63)
#define FAILED (UINT64_C(1) << 62)
#define VERDICT (PASSED | FAILED)

/* If neighbouring chunks wait for each other in pairs, one of any two in a row waits. */
#define LEAST_CHUNKS 2
/* Beyond those chunks, the member that runs alone stops at this fraction of its fair share or of the time. */
#define FRACTION 4
#define MOST_ALONE_NS 200000

/* On one machine a trial may take a small part of the time that the plain counter would cost. Across nodes
 * there is far more to gain, and the first chunks have to wait for their pages. */
#define LEAST_ALLOWED_NS 10000
#define ALLOWED_NS_A_CHUNK 2
#define LONG_NS 50000000
#define ALLOWED_FETCHES 256
#define MOST_ALLOWED_NS 1000000000

/* Each failure doubles the time allowed, and multiplies the executions until the next trial. */
#define MAX_FAILURES 4
#define BACKOFF_BITS 3

static uint64_t chunks_of(const struct loop *loop)
{
    return loop_dynamic_chunks(loop->count, loop->chunk);
}

static uint64_t allowed_ns(const struct team_thread *self)
{
    uint64_t ns = LEAST_ALLOWED_NS +
                  BASE_MIN(chunks_of(loop_of(self)), LONG_NS / ALLOWED_NS_A_CHUNK) * ALLOWED_NS_A_CHUNK;
    if (loop_spans_nodes(self))
        ns = BASE_MAX(BASE_MIN(ALLOWED_FETCHES * job_current->fault_cost_ns, MOST_ALLOWED_NS), LONG_NS);
    return ns << loop_of(self)->record->failures;
}

bool loop_trial_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    if (loop->record->backoff > 0) {
        loop->record->backoff--;
        return false;
    }
    if (chunks_of(loop) < 1 + LEAST_CHUNKS + 1)
        return false;
    loop_slot(self);
    self->loop.sequence++;
    loop->alone_since_ns = 0;
    return true;
}

/* The first verdict holds. Returns the word that has it. */
static uint64_t decide(const struct team_thread *self, uint64_t verdict)
{
    uint64_t word = atomic_load(&loop_shared(loop_of(self))->trial);
    do {
        if (word & VERDICT)
            return word;
    } while (!atomic_compare_exchange_weak(&loop_shared(loop_of(self))->trial, &word, word | verdict));
    loop_site_announce(self, offsetof(struct loop_site, decided_trial), self->loop.sequence);
    return word | verdict;
}

/* False if the time ran out first. It does not read the slot's word, because across nodes each read takes its
 * page from the member that runs alone. */
static bool await_verdict(const struct team_thread *self, uint64_t ns)
{
    uint64_t deadline_ns = base_clock_ns() + ns;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = loop_site_read_event(self);
        if (atomic_load(&loop_site(self, self->site)->decided_trial) >= self->loop.sequence)
            return true;
        if (!loop_site_pause(self, seen, &spin, deadline_ns))
            return false;
    }
}

/* False if there is a verdict, or if `end` chunks have been taken. Then `index` gets the whole word. */
static bool take(struct team_thread *self, uint64_t end, uint64_t *index)
{
    *index = atomic_load(&loop_shared(loop_of(self))->trial);
    while (*index < end)
        if (atomic_compare_exchange_weak(&loop_shared(loop_of(self))->trial, index, *index + 1))
            return true;
    return false;
}

static bool take_alone(struct team_thread *self, uint64_t *index)
{
    const struct loop *loop = loop_of(self);
    uint64_t chunks = LEAST_CHUNKS;
    if (base_clock_ns() - loop->alone_since_ns < BASE_MIN(allowed_ns(self) / FRACTION, MOST_ALONE_NS))
        chunks = BASE_MAX(BASE_MIN(chunks_of(loop) / self->size / FRACTION, MOST_ALONE_NS), chunks);
    return take(self, 1 + chunks, index);
}

/* The first member gets chunk 0, but holds it back until the verdict. The second gets chunk 1 and runs alone.
 */
static bool arrive(struct team_thread *self, uint64_t *index)
{
    /* If the first site has both of those members, the others need to fetch the word only once. */
    if (self->site != 0 && self->layout->sites[0].size > 1)
        await_verdict(self, allowed_ns(self) / FRACTION);
    bool has_chunk = take(self, 2, index);
    if (has_chunk && *index == 1)
        loop_of(self)->alone_since_ns = base_clock_ns();
    else if (!(*index & VERDICT) && !await_verdict(self, allowed_ns(self)))
        decide(self, FAILED);
    return has_chunk;
}

static void conclude(struct loop *loop, uint64_t word)
{
    struct loop_record *record = loop->record;
    record->has_passed = word & PASSED;
    if (!record->has_passed) {
        record->failures = BASE_MIN(record->failures + 1, MAX_FAILURES);
        record->backoff = (1U << BACKOFF_BITS * record->failures) - 1;
    }
    uint64_t iterations = (word & ~VERDICT) * loop->chunk;
    loop->first += iterations * loop->stride;
    loop->count -= iterations;
}

bool loop_trial_next(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    uint64_t index;
    bool has_chunk =
        loop->round++ == 0 ? arrive(self, &index) : loop->alone_since_ns != 0 && take_alone(self, &index);
    if (!has_chunk) {
        conclude(loop, decide(self, PASSED));
        return false;
    }
    loop_dynamic_chunk(loop->count, loop->chunk, index, range);
    return true;
}
