#include "tools/trace/check.h"

#include <stddef.h>

static const size_t least_sizes[TRACE_KINDS] = {
    [TRACE_START] = sizeof(struct trace_start) + 1,
    [TRACE_END] = sizeof(struct trace_head),
    [TRACE_DOMAIN] = sizeof(struct trace_domain),
    [TRACE_MODULE] = sizeof(struct trace_module) + 1,
    [TRACE_FAULT] = sizeof(struct trace_fault),
    [TRACE_MIGRATION] = sizeof(struct trace_migration),
    [TRACE_REGION] = sizeof(struct trace_region),
    [TRACE_SHARE] = sizeof(struct trace_share),
    [TRACE_REGION_TOTAL] = sizeof(struct trace_region_total),
    [TRACE_SHARE_TOTAL] = sizeof(struct trace_share_total),
    [TRACE_SINGLE_TOTAL] = sizeof(struct trace_single_total),
    [TRACE_DECISION] = sizeof(struct trace_decision) + 1,
    [TRACE_MEMORY] = sizeof(struct trace_memory),
    [TRACE_RELEASE] = sizeof(struct trace_release),
    [TRACE_DROPPED] = sizeof(struct trace_dropped),
};

static bool ends_with_zero(const struct trace_head *head)
{
    return ((const char *)head)[head->size - 1] == '\0';
}

static bool are_nodes(uint64_t nodes, const struct trace_start *start)
{
    return start->node_count >= 64 || nodes >> start->node_count == 0;
}

bool trace_record_is_sound(const union trace_record *record, const struct trace_start *start)
{
    const struct trace_head *head = &record->head;
    if (head->size < least_sizes[head->kind] || head->time > TRACE_MAX_NS || head->node >= start->node_count)
        return false;
    switch (head->kind) {
    case TRACE_START:
        return &record->start == start && ends_with_zero(&start->head) &&
               start->node_count - 1 < TRACE_MAX_NODES && start->domain_count - 1 < TRACE_MAX_DOMAINS &&
               __builtin_popcount(start->page_size) == 1 && start->fault_cost_ns <= TRACE_MAX_NS;
    case TRACE_DOMAIN:
        return record->domain.domain < start->domain_count && record->domain.node < start->node_count;
    case TRACE_MODULE:
        return ends_with_zero(head) && record->module.start <= record->module.end &&
               record->module.build_id_size <= TRACE_MAX_BUILD_ID;
    case TRACE_FAULT:
        return record->fault.ns <= TRACE_MAX_NS && record->fault.thread < TRACE_MAX_THREADS;
    case TRACE_MIGRATION:
        return record->migration.to < start->node_count && record->migration.thread < TRACE_MAX_THREADS;
    case TRACE_REGION:
        return record->region.ns <= TRACE_MAX_NS && are_nodes(record->region.nodes, start) &&
               record->region.team_size <= TRACE_MAX_THREADS && record->region.thread < TRACE_MAX_THREADS;
    case TRACE_SHARE:
        return record->share.ns <= TRACE_MAX_NS && record->share.barrier_ns <= TRACE_MAX_NS &&
               record->share.thread < TRACE_MAX_THREADS && record->share.domain < start->domain_count;
    case TRACE_REGION_TOTAL:
        return record->region_total.ns <= TRACE_MAX_NS && are_nodes(record->region_total.nodes, start) &&
               record->region_total.team_size <= TRACE_MAX_THREADS;
    case TRACE_SHARE_TOTAL:
        return record->share_total.ns <= TRACE_MAX_NS && record->share_total.barrier_ns <= TRACE_MAX_NS &&
               record->share_total.thread < TRACE_MAX_THREADS &&
               record->share_total.domain < start->domain_count;
    case TRACE_SINGLE_TOTAL:
        return record->single_total.thread < TRACE_MAX_THREADS;
    case TRACE_DECISION:
        return ends_with_zero(head) &&
               record->decision.decision[sizeof record->decision.decision - 1] == '\0' &&
               are_nodes(record->decision.nodes, start);
    case TRACE_MEMORY:
        return record->memory.caller_count <= TRACE_MAX_CALLERS &&
               sizeof record->memory + record->memory.caller_count * sizeof *record->memory.callers <=
                   head->size &&
               record->memory.size <= UINT64_MAX - record->memory.address &&
               record->memory.thread < TRACE_MAX_THREADS;
    case TRACE_RELEASE:
        return record->release.size <= UINT64_MAX - record->release.address;
    default:
        return true;
    }
}
