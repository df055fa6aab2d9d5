/* What the members of a team share for one work-sharing construct. For those members.
 *
 * Each member knows the construct's bounds, so all that they need is a slot that starts zeroed. Slots lie in
 * a chain of blocks, through which each member moves at its own pace. So all members must take a slot for the
 * same constructs. */
#ifndef OPENPOP_TEAM_SLOT_H
#define OPENPOP_TEAM_SLOT_H

#include "runtime/team/team.h"

enum team_slot_use {
    TEAM_SLOT_SCRATCH,
    TEAM_SLOT_DOACROSS,
    TEAM_SLOT_HETPROBE,
    TEAM_SLOT_ORDERED,
    TEAM_SLOT_REDUCTION,
    TEAM_SLOT_USES,
};

struct team_slot {
    _Alignas(ARCH_CACHE_LINE) char storage[32]; /* loop/'s struct loop_shared */
    _Atomic uint32_t event;
    _Atomic uint32_t claims; /* a bit for each pointer below that a member is about to set */
    _Atomic(void *) message;
    _Atomic(void *) memory[TEAM_SLOT_USES];
};

/* The caller's next slot. It stays valid until the caller takes another. */
struct team_slot *team_slot_take(struct team_thread *self);

/* Returns the same `size` zeroed bytes to every member that asks. They last as long as the slot. The first
 * to ask passes them to `prepare`, unless that is NULL, before any other sees them. */
void *team_slot_memory(struct team_slot *slot, enum team_slot_use use, size_t size,
                       void (*prepare)(void *memory, const void *argument), const void *argument);

/* True for the first member to call. It sends a pointer, not NULL, which the others wait to receive. */
bool team_slot_claim(struct team_slot *slot);
void team_slot_send(struct team_slot *slot, void *message);
void *team_slot_receive(struct team_slot *slot);

/* The same for a sender that runs the program's code first. The others run tasks while they wait, as in a
 * barrier. */
void team_slot_broadcast(struct team_thread *self, struct team_slot *slot, void *message);
void *team_slot_await_broadcast(struct team_thread *self, struct team_slot *slot);

/* After team_slot_claim: makes the slot free `block`, which is from the heap. A later call replaces it. */
static inline void team_slot_keep(struct team_slot *slot, enum team_slot_use use, void *block)
{
    atomic_store_explicit(&slot->memory[use], block, memory_order_relaxed);
}

/* Frees the chain and rewinds every member, while none is in a region. */
void team_slots_clear(struct team *team);

#endif
