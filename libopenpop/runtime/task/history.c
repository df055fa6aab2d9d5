#include "runtime/task/history.h"

#include <string.h>

#include "runtime/task/memory.h"

#define FIRST_CAPACITY 8

static struct task_use *uses_of(struct task_record *record)
{
    return record->capacity > TASK_RECORD_INLINE ? record->many : record->few;
}

static void release(struct task_record *record)
{
    if (record->capacity > TASK_RECORD_INLINE)
        heap_free(record->many);
}

static bool joins_last_generation(const struct task_record *record, enum task_access access)
{
    return access == record->access && (access == TASK_IN || access == TASK_SET);
}

uint32_t task_record_conflicts(struct task_record *record, enum task_access access,
                               const struct task_use **uses)
{
    bool joins = joins_last_generation(record, access);
    *uses = uses_of(record) + (joins ? 0 : record->split);
    return joins ? record->split : record->count - record->split;
}

static void drop_uses_that_are_over(struct task_record *record)
{
    struct task_use *uses = uses_of(record);
    uint32_t count = 0;
    uint32_t split = 0;
    for (uint32_t i = 0; i < record->count; i++) {
        if (task_use_is_over(uses[i]))
            continue;
        uses[count++] = uses[i];
        split += i < record->split;
    }
    record->count = count;
    record->split = split;
}

static void make_room(struct task_record *record)
{
    drop_uses_that_are_over(record);
    if (record->count <= record->capacity / 2)
        return;
    struct task_use *many = task_memory(sizeof *many * 2 * record->capacity, _Alignof(struct task_use));
    memcpy(many, uses_of(record), record->count * sizeof *many);
    release(record);
    record->many = many;
    record->capacity *= 2;
}

void task_record_add(struct task_record *record, enum task_access access, struct task_use use)
{
    if (!joins_last_generation(record, access)) {
        /* A writer's generation never gets another member, so the one before it is of no further use. */
        uint32_t kept = access == TASK_IN || access == TASK_SET ? record->count - record->split : 0;
        struct task_use *uses = uses_of(record);
        for (uint32_t i = 0; i < kept; i++)
            uses[i] = uses[record->split + i];
        record->count = record->split = kept;
        record->access = access;
    }
    if (record->count == record->capacity)
        make_room(record);
    uses_of(record)[record->count++] = use;
}

/* The record of `address`, or the free slot for it. */
static struct task_record *probe(const struct task_history *history, const void *address)
{
    size_t index =
        (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzl(history->capacity));
    while (history->records[index].capacity && history->records[index].address != address)
        index = (index + 1) & (history->capacity - 1);
    return &history->records[index];
}

struct task_record *task_history_find(struct task_history *history, const void *address)
{
    struct task_record *record = history->count ? probe(history, address) : NULL;
    return record && record->capacity ? record : NULL;
}

/* Keeps the records that still order something, in a table that they fill to a quarter at most. */
static void rebuild(struct task_history *history)
{
    struct task_history old = *history;
    size_t count = 0;
    for (size_t i = 0; i < old.capacity; i++) {
        drop_uses_that_are_over(&old.records[i]);
        count += old.records[i].count > 0;
    }
    size_t capacity = BASE_MAX(FIRST_CAPACITY, old.capacity / 2);
    while (capacity < 4 * count)
        capacity *= 2;
    size_t size = capacity * sizeof *old.records;
    *history = (struct task_history){memset(task_memory(size, HEAP_ALIGNMENT), 0, size), capacity, count};
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.records[i].count > 0)
            *probe(history, old.records[i].address) = old.records[i];
        else
            release(&old.records[i]);
    }
    heap_free(old.records);
}

struct task_record *task_history_enter(struct task_history *history, const void *address)
{
    struct task_record *record = task_history_find(history, address);
    if (record)
        return record;
    if (history->count >= history->capacity / 2)
        rebuild(history);
    history->count++;
    record = probe(history, address);
    *record = (struct task_record){.address = address, .capacity = TASK_RECORD_INLINE, .access = TASK_OUT};
    return record;
}

void task_history_destroy(struct task_history *history)
{
    for (size_t i = 0; i < history->capacity; i++)
        release(&history->records[i]);
    heap_free(history->records);
}
