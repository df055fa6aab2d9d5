#include "runtime/loop/hetprobe_execution.h"

#include <string.h>

#include "runtime/events/events.h"
#include "runtime/loop/state.h"
#include "runtime/team/layout.h"
#include "runtime/topo/topo.h"

struct opening {
    const struct team_thread *self;
    uint64_t chunks;
};

static void copy_decision(struct loop_execution *execution)
{
    const struct policy_history *history = execution->history;
    const struct policy_cache *cache = &history->state->cache;
    execution->node = cache->node;
    memcpy(execution->weights, cache->weights, history->machine.domain_count * sizeof *cache->weights);
}

static struct policy_history *history_of(const struct team_thread *self)
{
    unsigned threads[topo_domains()->count];
    memset(threads, 0, sizeof threads);
    for (unsigned thread = 0; thread < self->size; thread++)
        threads[self->layout->bindings[thread].position.domain]++;
    return policy_history_of(loop_of(self)->key, threads);
}

static void open_execution(void *memory, const void *argument)
{
    struct loop_execution *execution = memory;
    const struct opening *opening = argument;
    const struct team_thread *self = opening->self;
    struct policy_history *history = history_of(self);
    const struct policy_cache *cache = &history->state->cache;
    execution->history = history;
    execution->key = loop_of(self)->key;
    execution->chunks = opening->chunks;
    execution->weights = (uint32_t *)&execution->reports[self->size];

    sync_lock_acquire(&history->state->lock);
    execution->mode = cache->mode;
    execution->lease = policy_cache_lease(cache, &history->machine, execution->chunks);
    execution->has_tail = cache->has_tail;
    execution->iteration_ns = cache->iteration_ns;
    copy_decision(execution);
    sync_lock_release(&history->state->lock);

    if (execution->mode == POLICY_PROBE) {
        execution->probe_size =
            policy_probe_size(execution->chunks, self->size, history->machine.probe_share);
        atomic_init(&execution->cursor, execution->probe_size * self->size);
    }
}

struct loop_execution *loop_execution_join(struct team_thread *self, uint64_t chunks)
{
    size_t size = sizeof(struct loop_execution) + self->size * sizeof(struct loop_report) +
                  topo_domains()->count * sizeof(uint32_t);
    return team_slot_memory(loop_slot(self), TEAM_SLOT_HETPROBE, size, open_execution,
                            &(struct opening){self, chunks});
}

/* Each count releases the caller's report, and the last acquires them all. */
static bool is_last(_Atomic unsigned *count, const struct team_thread *self)
{
    return atomic_fetch_add_explicit(count, 1, memory_order_acq_rel) + 1 == self->size;
}

/* Sums the probes, or the whole executions, for each domain. Call with the history locked. */
static const struct policy_sample *gather(const struct loop_execution *execution,
                                          const struct team_thread *self, bool probes)
{
    struct policy_sample *samples = execution->history->state->samples;
    memset(samples, 0, execution->history->machine.domain_count * sizeof *samples);
    for (unsigned thread = 0; thread < self->size; thread++) {
        const struct loop_report *report = &execution->reports[thread];
        policy_sample_add(&samples[self->layout->bindings[thread].position.domain],
                          probes ? &report->probe : &report->whole);
    }
    return samples;
}

static void note_decision(const struct loop_execution *execution, const struct team_thread *self, bool probed)
{
    union events_detail detail = {
        .decision = {&execution->history->machine, &execution->history->state->cache, probed}};
    events_emit(EVENTS_LOOP_DECIDED, self, execution->key, &detail);
}

/* Early finishers keep taking chunks meanwhile, so the split begins wherever the cursor is by then. */
static void publish_split(struct loop_execution *execution, uint64_t count, uint64_t tail)
{
    uint64_t cursor = atomic_load_explicit(&execution->cursor, memory_order_relaxed);
    do
        execution->split = (struct loop_range){cursor, BASE_MAX(cursor, count - tail)};
    /* Pairs with the acquire in take_early. */
    while (!atomic_compare_exchange_weak_explicit(&execution->cursor, &cursor, LOOP_DECIDED,
                                                  memory_order_release, memory_order_relaxed));
}

void loop_execution_probed(struct loop_execution *execution, const struct team_thread *self,
                           const struct policy_sample *probe)
{
    execution->reports[self->number].probe = *probe;
    if (!is_last(&execution->probed, self))
        return;
    struct policy_history *history = execution->history;
    uint64_t left = execution->chunks - atomic_load_explicit(&execution->cursor, memory_order_relaxed);

    sync_lock_acquire(&history->state->lock);
    const struct policy_sample *samples = gather(execution, self, true);
    uint64_t fixed = 0;
    /* Each probe may have been stolen. */
    if (policy_sample_total(&history->machine, samples).iterations > 0)
        fixed = policy_cache_probed(&history->state->cache, &history->machine, samples, left);
    copy_decision(execution);
    note_decision(execution, self, true);
    sync_lock_release(&history->state->lock);

    execution->iteration_ns = loop_sample_chunk_ns(probe);
    publish_split(execution, execution->chunks, left - fixed);
}

/* As policy_cache_finished wants it. */
static uint64_t slowest_ns(const struct loop_execution *execution, const struct team_thread *self,
                           const struct policy_sample *samples)
{
    double slowest = 0;
    for (unsigned thread = 0; thread < self->size; thread++) {
        const struct policy_sample *whole = &execution->reports[thread].whole;
        unsigned domain = self->layout->bindings[thread].position.domain;
        double ns = (double)policy_sample_work_ns(whole);
        if (execution->mode == POLICY_PROBE && whole->iterations > 0)
            ns *= (double)samples[domain].iterations / execution->history->machine.domains[domain].threads /
                  (double)whole->iterations;
        slowest = BASE_MAX(slowest, ns);
    }
    return (uint64_t)slowest;
}

void loop_execution_finished(struct loop_execution *execution, const struct team_thread *self,
                             const struct policy_sample *whole)
{
    execution->reports[self->number].whole = *whole;
    if (!is_last(&execution->finished, self))
        return;
    struct policy_history *history = execution->history;
    sync_lock_acquire(&history->state->lock);
    const struct policy_sample *samples = gather(execution, self, false);
    policy_cache_finished(&history->state->cache, &history->machine, execution->mode, samples,
                          slowest_ns(execution, self, samples));
    note_decision(execution, self, false);
    sync_lock_release(&history->state->lock);
}
