#include "tools/report/table.h"

#include <string.h>

#include "common/base/alloc.h"

#define FIRST_SLOTS 16

/* The capacity is the count, rounded up to a power of two. */
void *report_table_grow(void *array, size_t count, size_t size)
{
    if (!array || (count & (count - 1)) == 0)
        array = base_resize(array, count > 0 ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

static uint64_t word_at(const void *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word;
}

int report_table_by_first_word(const void *left, const void *right)
{
    return TABLE_ORDER(word_at(left, 0), word_at(right, 0));
}

size_t report_table_up_to(const void *array, size_t count, size_t size, uint64_t word)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (word_at(array, middle * size) <= word)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

uint64_t report_table_hash(const void *key, size_t words)
{
    uint64_t hash = 0;
    for (size_t i = 0; i <= words; i++) {
        hash = (hash ^ (i < words ? word_at(key, i * sizeof hash) : 0)) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static void *item_at(const struct table *table, size_t index)
{
    return (char *)table->items + index * table->item_size;
}

/* The key's slot, or else the free one where it belongs. */
static uint32_t *slot_of(const struct table *table, const void *key)
{
    for (uint64_t hash = report_table_hash(key, table->key_words);; hash++) {
        uint32_t *slot = &table->slots[hash & (table->slot_count - 1)];
        if (!*slot || memcmp(item_at(table, *slot - 1), key, table->key_words * sizeof(uint64_t)) == 0)
            return slot;
    }
}

void *report_table_find(const struct table *table, const void *key)
{
    uint32_t slot = table->count > 0 ? *slot_of(table, key) : 0;
    return slot ? item_at(table, slot - 1) : NULL;
}

static void double_slots(struct table *table)
{
    free(table->slots);
    table->slot_count = table->slot_count > 0 ? 2 * table->slot_count : FIRST_SLOTS;
    table->slots = base_alloc(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->count; i++)
        *slot_of(table, item_at(table, i)) = (uint32_t)i + 1;
}

void *report_table_add(struct table *table, const void *key)
{
    void *item = report_table_find(table, key);
    if (item)
        return item;
    if (table->count == table->limit) {
        table->overflowed = true;
        return NULL;
    }
    if (2 * table->count >= table->slot_count)
        double_slots(table);
    table->items = report_table_grow(table->items, table->count, table->item_size);
    item = memcpy(item_at(table, table->count), key, table->key_words * sizeof(uint64_t));
    *slot_of(table, key) = (uint32_t)++table->count;
    return item;
}

void *report_table_intern(struct table *links, uint64_t first, uint64_t second, size_t size)
{
    struct table_link *link = report_table_add(links, (uint64_t[]){first, second});
    if (link && !link->target)
        link->target = base_alloc(1, size);
    return link ? link->target : NULL;
}
