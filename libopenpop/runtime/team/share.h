/* What a team keeps for its work-sharing constructs. Each `storage` starts zeroed and belongs to loop/, which
 * checks that its type fits. A function that takes `self` is for the thread whose descriptor that is.
 *
 * Each member knows a construct's bounds, so all that they share is a slot that starts zeroed. Slots lie in a
 * chain of blocks, through which each member moves at its own pace. So all members must take a slot for the
 * same constructs. */
#ifndef OPENPOP_TEAM_SHARE_H
#define OPENPOP_TEAM_SHARE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arch/cpu.h"
#include "common/job/job.h"
#include "runtime/sync/lock.h"

struct team;
struct team_thread;

enum team_slot_use {
    TEAM_SLOT_SCRATCH,
    TEAM_SLOT_DOACROSS,
    TEAM_SLOT_HETPROBE,
    TEAM_SLOT_ORDERED,
    TEAM_SLOT_REDUCTION,
    TEAM_SLOT_USES,
};

struct team_slot {
    _Alignas(ARCH_CACHE_LINE) char storage[32]; /* struct loop_shared */
    _Atomic uint32_t event;
    _Atomic uint32_t claims; /* a bit for each pointer below that a member is about to set */
    _Atomic(void *) message;
    _Atomic(void *) memory[TEAM_SLOT_USES];
};

/* A member's own state of work-sharing. */
struct team_loop {
    uint64_t sequence; /* numbers the constructs that use a shared counter; the same in all members */
    void *hetprobe;    /* its records of loops, which team/ frees with heap_free */
    _Alignas(uint64_t) char storage[640]; /* struct loop */
};

/* The part of a member's state that other members write too. */
struct team_pool {
    _Alignas(uint64_t) char storage[ARCH_CACHE_LINE]; /* struct loop_pool */
};

/* What the members on one node share. */
struct team_site_share {
    _Alignas(uint64_t) char storage[16 * JOB_MAX_NODES + ARCH_CACHE_LINE]; /* struct loop_site */
};

struct team_cursor {
    struct team_block *block;
    uint64_t taken; /* slots so far */
};

/* The caller's next slot. It stays valid until the caller takes another. */
struct team_slot *team_slot_take(struct team_thread *self);

/* The same `size` zeroed bytes for every member that asks; they last as long as the slot. The first to ask
 * passes them to `prepare`, unless that is NULL, before any other sees them. */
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

/* The slot frees `block`, from the heap, unless it is given another or NULL first. After team_slot_claim. */
static inline void team_slot_keep(struct team_slot *slot, enum team_slot_use use, void *block)
{
    atomic_store_explicit(&slot->memory[use], block, memory_order_relaxed);
}

/* Frees the chain and rewinds every member, while none is in a region. */
void team_slots_clear(struct team *team);

#endif
