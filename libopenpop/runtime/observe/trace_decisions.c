#include "runtime/observe/trace_decisions.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "runtime/observe/reasons.h"
#include "runtime/observe/recorder.h"

static void put(const struct trace_recorder *recorder, struct trace_decision decision,
                enum trace_change change, const struct observe_reason *words)
{
    decision.head.kind = TRACE_DECISION;
    decision.head.flags = change == TRACE_CHANGED ? 0 : TRACE_DECISION_REPEATED;
    memcpy(decision.decision, words->decision, strnlen(words->decision, sizeof decision.decision - 1));
    observe_put_text(recorder, &decision.head, sizeof decision, words->reason);
}

static enum trace_change change_of(const struct trace_recorder *recorder,
                                   const struct trace_decision *decision, uint64_t detail)
{
    return recorder->change_of(decision->region + 3 * decision->code + decision->subject,
                               decision->nodes * 31 + detail);
}

static uint64_t bits_of(struct job_nodes nodes)
{
    uint64_t bits = 0;
    JOB_NODES_FOR_EACH (node, &nodes)
        bits |= trace_node_bit(node);
    return bits;
}

static uint64_t all_nodes(void)
{
    return bits_of(job_nodes_all(observe_node_count()));
}

void observe_trace_loop(const struct trace_recorder *recorder, const struct events_event *event)
{
    const struct team_thread *self = event->self;
    const struct policy_cache *cache = event->detail->decision.cache;
    if (!self->function)
        return;
    struct trace_decision decision = {
        .subject = TRACE_OF_LOOP,
        .region = (uintptr_t)self->function,
        .code = (uintptr_t)event->code,
        .nodes = cache->node == POLICY_ALL_NODES ? all_nodes() : trace_node_bit((unsigned)cache->node)};
    enum trace_change change =
        change_of(recorder, &decision, 4 * cache->mode + 2 * cache->brief + cache->has_tail);
    if (change == TRACE_UNCHANGED)
        return;
    struct observe_loop *loop = observe_loop_of(self->function, event->code);
    struct observe_reason words;
    observe_note_decision(loop, event->detail);
    pthread_mutex_lock(&loop->verdict->lock);
    observe_explain_loop(loop->verdict, &words);
    pthread_mutex_unlock(&loop->verdict->lock);
    put(recorder, decision, change, &words);
}

static void put_placement(const struct trace_recorder *recorder, const struct policy_decision *placement,
                          bool last)
{
    struct trace_decision decision = {.subject = TRACE_OF_PLACEMENT,
                                      .region = (uintptr_t)placement->region,
                                      .nodes = bits_of(placement->epoch.nodes)};
    enum trace_change change = change_of(recorder, &decision, placement->epoch.cause);
    if (change == TRACE_UNCHANGED && !last)
        return;
    struct observe_reason words = {0};
    observe_explain_decision(placement, &words);
    put(recorder, decision, change, &words);
}

/* Records the decision in force for each region, which is its last in the list. */
static void put_placements(const struct trace_recorder *recorder, bool last)
{
    struct policy_decision *all = base_alloc(POLICY_DECISIONS, sizeof *all);
    unsigned count = policy_governor_list(all);
    for (unsigned i = 0; i < count; i++) {
        unsigned later = i + 1;
        while (later < count && all[later].region != all[i].region)
            later++;
        if (later == count)
            put_placement(recorder, &all[i], last);
    }
    free(all);
}

void observe_trace_placements(const struct trace_recorder *recorder)
{
    put_placements(recorder, false);
}

static void put_reason(const struct trace_recorder *recorder, const struct observe_region *region)
{
    struct trace_decision decision = {.subject = TRACE_OF_REGION,
                                      .region = (uintptr_t)region->code.address,
                                      .nodes = bits_of(job_atomic_nodes_load(&region->calls->nodes))};
    struct policy_decision placement;
    if (region->calls->spans && policy_governor_decision_of(region->code.address, &placement))
        decision.nodes = bits_of(placement.epoch.nodes);
    enum trace_change change = change_of(recorder, &decision, 0);
    if (change != TRACE_CHANGED && !job_current)
        return;
    struct observe_reason words;
    observe_explain_region(region, &words);
    put(recorder, decision, change, &words);
}

void observe_trace_region_reason(const struct trace_recorder *recorder, const struct team_thread *primary)
{
    /* On another node this would fetch the origin's pages. */
    if (!job_current || job_current->migration.node() == 0)
        put_reason(recorder, observe_note_team(primary, primary->function));
}

void observe_trace_last_reasons(const struct trace_recorder *recorder)
{
    put_placements(recorder, true);
    size_t count;
    struct observe_region **regions = observe_regions(&count);
    for (size_t i = 0; i < count; i++)
        put_reason(recorder, regions[i]);
    free(regions);

    struct observe_reason words;
    if (!policy_balancer_known())
        return;
    observe_explain_balance(policy_balancer_known(), &words);
    put(recorder, (struct trace_decision){.subject = TRACE_OF_BALANCE, .nodes = all_nodes()}, TRACE_CHANGED,
        &words);
}
