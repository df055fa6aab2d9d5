#include "work/hetprobe_member.h"

#include "heap/heap.h"
#include "team/memory.h"

#define FIRST_CAPACITY 32
#define MAX_CAPACITY 16384

/* A loop's address cannot name its lease: a compiler may copy the call, as after a `single nowait`, and
 * members then pass different ones. So leases go by the region, the loop's place in it and its magnitude.
 * Places wrap around, to serve a region that repeats 1, 2, 3, 4, 6 or 12 loops. With another period, loops of
 * like size may borrow each other's plans, which costs only balance. */
#define PLACES 12

static unsigned variant_of(struct team_thread *self)
{
    unsigned place = self->hetprobe_place;
    self->hetprobe_place = place + 1 < PLACES ? place + 1 : 0;
    return place * 64 + __builtin_clzll(self->loop.count | 1);
}

/* Drops every lease. */
static struct work_member *start_afresh(struct team_thread *self, unsigned capacity)
{
    heap_free(self->loop.hetprobe);
    struct work_member *member = team_alloc(sizeof *member + capacity * sizeof *member->leases);
    member->layout = self->layout;
    member->capacity = capacity;
    self->loop.hetprobe = member;
    return member;
}

/* The matching lease, or else the free one where it belongs. */
static struct work_lease *look_up(struct work_member *member, void (*function)(void *), unsigned variant)
{
    uint64_t hash = ((uintptr_t)function + variant) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; hash++) {
        struct work_lease *lease = &member->leases[hash & (member->capacity - 1)];
        if (!lease->function || (lease->function == function && lease->variant == variant))
            return lease;
    }
}

struct work_lease *work_member_lease(struct team_thread *self)
{
    struct work_member *member = self->loop.hetprobe;
    if (!member || member->layout != self->layout)
        member = start_afresh(self, FIRST_CAPACITY);
    else if (member->used > member->capacity / 2)
        member = start_afresh(self, BASE_MIN(4 * member->capacity, MAX_CAPACITY));

    unsigned variant = variant_of(self);
    struct work_lease *lease = look_up(member, self->function, variant);
    if (!lease->function) {
        *lease = (struct work_lease){.function = self->function, .variant = variant};
        member->used += self->function != NULL;
    }
    return lease;
}
