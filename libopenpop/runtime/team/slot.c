#include "runtime/team/slot.h"

#include <string.h>

#include "common/base/message.h"
#include "common/base/sanitizer.h"
#include "runtime/heap/apart.h"
#include "runtime/team/layout.h"

#define BLOCK_SLOTS 16

struct team_slot_block {
    _Atomic(struct team_slot_block *) next;
    _Atomic uint32_t departures;
    struct team_slot slots[BLOCK_SLOTS];
};

static void free_slot_memory(struct team_slot_block *block)
{
    for (unsigned i = 0; i < BLOCK_SLOTS; i++)
        if (atomic_load_explicit(&block->slots[i].claims, memory_order_relaxed))
            for (unsigned use = 0; use < TEAM_SLOT_USES; use++)
                heap_free(atomic_load_explicit(&block->slots[i].memory[use], memory_order_relaxed));
}

/* Puts a zeroed block at `link`, or frees it if another is there. Returns the one that is there now. */
static struct team_slot_block *append(_Atomic(struct team_slot_block *) *link, struct team_slot_block *block)
{
    struct team_slot_block *found = NULL;
    if (atomic_compare_exchange_strong(link, &found, block))
        return block;
    heap_free(block);
    return found;
}

static struct team_slot_block *follow(_Atomic(struct team_slot_block *) *link)
{
    struct team_slot_block *block = atomic_load_explicit(link, memory_order_acquire); /* append */
    return block ? block : append(link, heap_alloc_apart(sizeof *block));
}

/* The last member to leave a block appends it to the next, so a team that keeps in step alternates between
 * two blocks. */
static struct team_slot_block *leave(struct team_slot_block *block, unsigned team_size)
{
    struct team_slot_block *next = follow(&block->next);
    if (atomic_fetch_add_explicit(&block->departures, 1, memory_order_acq_rel) + 1 == team_size) {
        free_slot_memory(block);
        append(&next->next, memset(block, 0, sizeof *block));
    }
    return next;
}

struct team_slot *team_slot_take(struct team_thread *self)
{
    struct team_slot_cursor *cursor = &self->cursor;
    unsigned index = cursor->taken++ % BLOCK_SLOTS;
    if (BASE_UNLIKELY(index == 0))
        cursor->block = cursor->block ? leave(cursor->block, self->size) : follow(&self->team->first_block);
    return &cursor->block->slots[index];
}

void team_slots_clear(struct team *team)
{
    struct team_slot_cursor last = team->members[0]->cursor;
    for (unsigned number = 0; number < team->size; number++) {
        struct team_slot_cursor *cursor = &team->members[number]->cursor;
        if (cursor->taken < last.taken)
            last = *cursor;
        *cursor = (struct team_slot_cursor){0};
    }
    /* The first block is still the head only if some member has taken no slot. */
    struct team_slot_block *first = atomic_exchange(&team->first_block, NULL);
    for (struct team_slot_block *block = last.block ? last.block : first; block;) {
        struct team_slot_block *next = atomic_load(&block->next);
        free_slot_memory(block);
        heap_free(block);
        block = next;
    }
}

static bool claim(struct team_slot *slot, unsigned bit)
{
    return !(atomic_fetch_or_explicit(&slot->claims, 1U << bit, memory_order_relaxed) & 1U << bit);
}

static void send(struct team_slot *slot, _Atomic(void *) *place, void *pointer)
{
    atomic_store_explicit(place, pointer, memory_order_release);
    sync_event_signal(&slot->event);
}

static void *receive(struct team_slot *slot, _Atomic(void *) *place)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&slot->event);
        void *pointer = atomic_load_explicit(place, memory_order_acquire); /* send */
        if (pointer)
            return pointer;
        sync_event_pause(&slot->event, seen, &spin);
    }
}

void *team_slot_memory(struct team_slot *slot, enum team_slot_use use, size_t size,
                       void (*prepare)(void *memory, const void *argument), const void *argument)
{
    if (!claim(slot, use))
        return receive(slot, &slot->memory[use]);
    void *memory = job_current ? heap_alloc_apart(size) : heap_alloc_zeroed(size);
    if (!memory)
        base_fatal("out of memory: cannot allocate %zu bytes for a work-sharing construct", size);
    if (prepare)
        prepare(memory, argument);
    send(slot, &slot->memory[use], memory);
    return memory;
}

bool team_slot_claim(struct team_slot *slot)
{
    return claim(slot, TEAM_SLOT_USES);
}

void team_slot_send(struct team_slot *slot, void *message)
{
    send(slot, &slot->message, message);
}

void *team_slot_receive(struct team_slot *slot)
{
    return receive(slot, &slot->message);
}

/* The waiters also run tasks, so they wait on their groups' events, which new tasks signal too. */
void team_slot_broadcast(struct team_thread *self, struct team_slot *slot, void *message)
{
    base_sanitizer_release(&slot->message);
    atomic_store_explicit(&slot->message, message, memory_order_release);
    for (unsigned i = 0; self->size > 1 && i < self->layout->group_count; i++) {
        const struct team_group_plan *group = &self->layout->groups[i];
        team_signal_event(self, group->site, &group->shared->event);
    }
}

void *team_slot_await_broadcast(struct team_thread *self, struct team_slot *slot)
{
    _Atomic uint32_t *event = &self->group->event;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(event);
        void *message = atomic_load_explicit(&slot->message, memory_order_acquire); /* team_slot_broadcast */
        if (message) {
            base_sanitizer_acquire(&slot->message);
            return message;
        }
        if (task_offered(self->tasks))
            task_help(self->tasks, event, seen);
        else
            sync_event_pause(event, seen, &spin);
    }
}
