/* What a team keeps for its work-sharing constructs; work/ gives it meaning.
 *
 * Each member knows a construct's bounds, so all they share is a slot that starts zeroed. Slots lie in a
 * chain of blocks, through which each member moves at its own pace, and so all must take one for the same
 * constructs.
 */
#ifndef OPENPOP_TEAM_SHARE_H
#define OPENPOP_TEAM_SHARE_H

#include <stdatomic.h>
#include <stddef.h>

#include "os/cpu.h"
#include "sched/chunks.h"
#include "sync/lock.h"

struct team;
struct team_thread;

enum team_slot_use {
    TEAM_SLOT_SCRATCH,
    TEAM_SLOT_DOACROSS,
    TEAM_SLOT_HETPROBE,
    TEAM_SLOT_USES,
};

struct team_slot {
    _Alignas(OS_CACHE_LINE) _Atomic uint64_t tickets;
    _Atomic uint64_t turn; /* of an ordered loop: the iterations before it are past their ordered regions */
    _Atomic bool batched;  /* some member has taken tickets into its own pool */
    _Atomic uint32_t event;
    _Atomic uint32_t claims; /* a bit for each pointer below that a member is about to set */
    _Atomic(void *) message;
    _Atomic(void *) memory[TEAM_SLOT_USES];
};

/* A group's or a member's batch of a loop's tickets. `next` and `end` only ever rise, from loop to loop too.
 */
struct team_pool {
    _Atomic uint64_t next;
    _Atomic uint64_t end;
    _Atomic uint64_t offset;   /* from `next` to its ticket */
    _Atomic uint64_t sequence; /* of the batch's loop */
    struct sync_lock refill;
    bool drained; /* that loop has no more batches; under `refill` */
};

struct team_cursor {
    struct team_block *block;
    uint64_t taken; /* slots so far */
};

/* How a member fills its own pool: see work/stash.h. */
struct team_stash {
    uint64_t last_ticket;
    uint64_t seen; /* the counter, at its last visit */
    uint64_t batch;
    uint64_t refilled_ns;
    unsigned emptied; /* other members' pools that it has seen run out */
    bool has_batched;
    bool counter_is_spent;
    bool holds_last;
};

/* A member's own view of its current loop. */
struct team_loop {
    uint8_t method; /* enum work_method */
    uint8_t source; /* enum work_source */
    bool pooled;
    bool guided;
    bool ordered;
    bool monotonic;
    uint64_t count;
    uint64_t chunk;
    struct team_slot *slot; /* NULL until the loop needs one */

    /* The front's bounds: iteration i has the value first + i * stride. */
    uint64_t first;
    uint64_t stride;
    uint64_t limit;

    uint64_t sequence; /* counts the loops that draw tickets; the same in all members */
    uint64_t round;
    struct sched_guided_cursor guide;
    struct team_stash stash;
    uint64_t turn;      /* ordered: the first iteration of its chunk */
    uint64_t turn_end;  /* ordered: the end of that chunk */
    uint64_t turn_left; /* ordered: regions that the chunk may still run; 0 once the turn is passed on */
    struct work_doacross *doacross;
    void *nest;     /* a front's record of a doacross nest, from before the loop begins to after it ends */
    void *hetprobe; /* kept from loop to loop, and released with heap_free when the descriptor is */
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

/* Frees the chain and rewinds every member, while none is in a region. */
void team_slots_clear(struct team *team);

#endif
