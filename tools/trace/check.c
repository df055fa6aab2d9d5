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
    return nodes >> (start->node_count - 1) >> 1 == 0;
}

static bool is_sound_start(const struct trace_start *start)
{
    return ends_with_zero(&start->head) && start->node_count - 1 < TRACE_MAX_NODES &&
           start->domain_count - 1 < TRACE_MAX_DOMAINS && __builtin_popcount(start->page_size) == 1 &&
           start->fault_cost_ns <= TRACE_MAX_NS;
}

static bool is_sound_module(const struct trace_module *module)
{
    return ends_with_zero(&module->head) && module->start <= module->end &&
           module->build_id_size <= TRACE_MAX_BUILD_ID;
}

static bool is_sound_region(const struct trace_region *region, const struct trace_start *start)
{
    return region->ns <= TRACE_MAX_NS && are_nodes(region->nodes, start) &&
           region->team_size <= TRACE_MAX_THREADS && region->thread < TRACE_MAX_THREADS;
}

static bool is_sound_share(const struct trace_share *share, const struct trace_start *start)
{
    return share->ns <= TRACE_MAX_NS && share->barrier_ns <= TRACE_MAX_NS &&
           share->thread < TRACE_MAX_THREADS && share->domain < start->domain_count;
}

static bool is_sound_region_total(const struct trace_region_total *total, const struct trace_start *start)
{
    return total->ns <= TRACE_MAX_NS && are_nodes(total->nodes, start) &&
           total->team_size <= TRACE_MAX_THREADS;
}

static bool is_sound_share_total(const struct trace_share_total *total, const struct trace_start *start)
{
    return total->ns <= TRACE_MAX_NS && total->barrier_ns <= TRACE_MAX_NS &&
           total->thread < TRACE_MAX_THREADS && total->domain < start->domain_count;
}

static bool is_sound_decision(const struct trace_decision *decision, const struct trace_start *start)
{
    return ends_with_zero(&decision->head) && decision->decision[sizeof decision->decision - 1] == '\0' &&
           are_nodes(decision->nodes, start);
}

static bool is_sound_memory(const struct trace_memory *memory)
{
    return memory->caller_count <= TRACE_MAX_CALLERS &&
           sizeof *memory + memory->caller_count * sizeof *memory->callers <= memory->head.size &&
           memory->size <= UINT64_MAX - memory->address && memory->thread < TRACE_MAX_THREADS;
}

bool trace_record_is_sound(const union trace_record *record, const struct trace_start *start)
{
    const struct trace_head *head = &record->head;
    if (head->size < least_sizes[head->kind] || head->time > TRACE_MAX_NS || head->node >= start->node_count)
        return false;
    switch (head->kind) {
    case TRACE_START:
        return &record->start == start && is_sound_start(start);
    case TRACE_DOMAIN:
        return record->domain.domain < start->domain_count && record->domain.node < start->node_count;
    case TRACE_MODULE:
        return is_sound_module(&record->module);
    case TRACE_FAULT:
        return record->fault.ns <= TRACE_MAX_NS && record->fault.thread < TRACE_MAX_THREADS;
    case TRACE_MIGRATION:
        return record->migration.to < start->node_count && record->migration.thread < TRACE_MAX_THREADS;
    case TRACE_REGION:
        return is_sound_region(&record->region, start);
    case TRACE_SHARE:
        return is_sound_share(&record->share, start);
    case TRACE_REGION_TOTAL:
        return is_sound_region_total(&record->region_total, start);
    case TRACE_SHARE_TOTAL:
        return is_sound_share_total(&record->share_total, start);
    case TRACE_SINGLE_TOTAL:
        return record->single_total.thread < TRACE_MAX_THREADS;
    case TRACE_DECISION:
        return is_sound_decision(&record->decision, start);
    case TRACE_MEMORY:
        return is_sound_memory(&record->memory);
    case TRACE_RELEASE:
        return record->release.size <= UINT64_MAX - record->release.address;
    default:
        return true;
    }
}
