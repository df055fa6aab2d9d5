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
    TEAM_SLOT_ORDERED,
    TEAM_SLOT_REDUCTION,
    TEAM_SLOT_USES,
};

/* Of an ordered loop. */
struct team_turn {
    _Atomic uint64_t reached; /* the iterations before it are past their ordered regions */
    _Atomic uint32_t event;
};

struct team_slot {
    _Alignas(OS_CACHE_LINE) _Atomic uint64_t tickets;
    struct team_turn turn;
    _Atomic bool batched; /* some member has taken tickets into its own pool */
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

#define TEAM_PACES 8

/* What a member remembers of one of the program's dynamic loops: see work/pace.h. */
struct team_pace {
    const void *key;
    uint32_t chunk_ns;
    uint32_t untimed; /* runs until it is timed again */
};

/* How a member fills its own pool: see work/stash.h. */
struct team_stash {
    struct team_pace pace; /* at this point of the loop */
    uint64_t last_ticket;
    uint64_t seen;  /* the counter, at its last visit */
    uint64_t drawn; /* tickets, at that visit */
    uint64_t refilled_ns;
    unsigned emptied; /* other members' pools that it has seen run out */
    bool has_stolen;  /* from the next of them */
    bool has_timed;
    bool has_batched;
    bool counter_is_spent;
    bool holds_last;
};

/* How a member plays a loop whose tickets are dealt out: see work/deal.h. */
struct team_deal {
    /* For work_deal_take: its own hand, what that holds, and what it will hold after the next and last cards.
     */
    _Atomic uint64_t *hand;
    uint64_t word;
    uint64_t next_word;
    uint64_t last_word;
    uint64_t begin; /* of the next card's chunk */
    uint64_t step;

    uint64_t began_ns; /* 0 if this run is not timed */
    unsigned tickets;
    unsigned rounds;  /* in which every member gets one */
    unsigned odd;     /* members that get one more */
    unsigned emptied; /* hands that it has seen run out, from its own on */
    unsigned played;  /* tickets, but for those of work_deal_take */
    bool holds_last;
};

/* A member's place in an ordered loop: see work/ordered.h. */
struct team_order {
    struct sched_range chunk;
    uint64_t left; /* regions that the chunk may still run; 0 once the turn is passed on */
    struct team_turn *from;
    struct team_turn *to;
    struct work_mailbox *mailboxes; /* NULL if the slot's turn serves all */
    unsigned mask;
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
    uint64_t displaced_phase;   /* the last in which it was found away from its group's node */
    struct sched_range tickets; /* its own batch, in that phase */
    struct sched_guided_cursor guide;
    const void *key; /* as in work_schedule */
    struct team_pace *pace;
    struct team_stash stash;
    struct team_deal deal;
    struct team_order order;
    struct work_doacross *doacross;
    void *nest;     /* a front's record of a doacross nest, from before the loop begins to after it ends */
    void *hetprobe; /* kept from loop to loop, and released with heap_free when the descriptor is */
    struct team_pace paces[TEAM_PACES];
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

/* The slot frees `block`, from the heap, unless it is given another or NULL first. After team_slot_claim. */
static inline void team_slot_keep(struct team_slot *slot, enum team_slot_use use, void *block)
{
    atomic_store_explicit(&slot->memory[use], block, memory_order_relaxed);
}

/* Frees the chain and rewinds every member, while none is in a region. */
void team_slots_clear(struct team *team);

#endif
