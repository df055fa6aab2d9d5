#include "runtime/loop/record.h"

#include "runtime/heap/apart.h"
#include "runtime/heap/heap.h"
#include "runtime/loop/state.h"
#include "runtime/topo/topo.h"

#define FIRST_CAPACITY 32
#define MAX_CAPACITY 16384

/* A loop's address cannot identify its record, because a compiler may duplicate the call, as after a
 * `single nowait`, and members then pass different addresses. So the key is the region, the loop's
 * position in it and the magnitude of its count. Positions wrap around, which suits a region that repeats
 * 1, 2, 3, 4, 6 or 12 loops. With another period, loops of similar size may share a record. */
#define PLACES 12

/* team/ frees this whenever the team is formed or its bindings change. */
struct table {
    unsigned capacity; /* a power of two */
    unsigned used;
    size_t record_size;
    _Alignas(struct loop_record) char records[];
};

static unsigned variant_of(struct team_thread *self)
{
    unsigned place = self->hetprobe_place;
    self->hetprobe_place = place + 1 < PLACES ? place + 1 : 0;
    return place * 64 + __builtin_clzll(loop_of(self)->count | 1);
}

/* Drops every record. */
static struct table *start_afresh(struct team_thread *self, unsigned capacity)
{
    heap_free(self->loop.hetprobe);
    size_t size = BASE_ROUND_UP(sizeof(struct loop_record) + topo_domains()->count * sizeof(uint32_t),
                                _Alignof(struct loop_record));
    struct table *table = heap_alloc_apart(sizeof *table + capacity * size);
    *table = (struct table){.capacity = capacity, .record_size = size};
    self->loop.hetprobe = table;
    return table;
}

/* The matching record, or else the free one where it belongs. */
static struct loop_record *look_up(struct table *table, void (*function)(void *), unsigned variant)
{
    uint64_t hash = ((uintptr_t)function + variant) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; hash++) {
        struct loop_record *record =
            (struct loop_record *)(table->records + (hash & (table->capacity - 1)) * table->record_size);
        if (!record->function || (record->function == function && record->variant == variant))
            return record;
    }
}

struct loop_record *loop_record_find(struct team_thread *self)
{
    struct table *table = self->loop.hetprobe;
    if (!table)
        table = start_afresh(self, FIRST_CAPACITY);
    else if (table->used > table->capacity / 2)
        table = start_afresh(self, BASE_MIN(4 * table->capacity, MAX_CAPACITY));

    unsigned variant = variant_of(self);
    struct loop_record *record = look_up(table, self->function, variant);
    if (!record->function) {
        record->function = self->function;
        record->variant = variant;
        table->used++;
    }
    return record;
}
