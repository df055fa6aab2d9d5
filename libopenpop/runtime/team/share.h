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

#include "common/arch/cpu.h"
#include "common/job/job.h"
#include "runtime/loop/chunks.h"
#include "runtime/policy/hetprobe.h"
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

/* Of an ordered loop. */
struct team_turn {
    _Atomic uint64_t reached; /* the iterations before it are past their ordered regions */
    _Atomic uint32_t event;
};

struct team_slot {
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t tickets;
    struct team_turn turn;
    _Atomic uint64_t trial; /* see loop/trial.h */
    _Atomic uint32_t event;
    _Atomic uint32_t claims; /* a bit for each pointer below that a member is about to set */
    _Atomic(void *) message;
    _Atomic(void *) memory[TEAM_SLOT_USES];
};

/* What the members on one node share. Constructs are known by their `sequence`. */
struct team_site_share {
    _Atomic uint32_t event;
    _Atomic uint64_t news[JOB_MAX_NODES];    /* from each site: see loop/steal.c */
    _Atomic uint64_t arrived[JOB_MAX_NODES]; /* the same: see loop/arrival.c */
    _Atomic uint64_t all_arrived;
    struct job_counter last;           /* the last ticket of a loop */
    struct sync_lock asking;           /* the origin for a single */
    _Atomic uint64_t claimed_single;   /* the latest that is known to have its thread */
    _Atomic uint64_t single_won_phase; /* the last in which a thread of this node ran one */
};

/* A member's batch of a loop's tickets. `next` and `end` only ever rise, from loop to loop too. */
struct team_pool {
    _Atomic uint64_t next;
    _Atomic uint64_t end;
    _Atomic uint64_t offset;   /* from `next` to its ticket */
    _Atomic uint64_t sequence; /* of the batch's loop */
    _Atomic uint64_t served;   /* the ticket that a thread of its own node took last */
    _Atomic uint64_t arrived;  /* the last HetProbe loop that its member has reached */
    struct sync_lock refill;
    /* Under `refill`. */
    bool is_final;   /* that loop has no more batches for it */
    uint64_t pieces; /* that HetProbe had set aside for its member, and has put here */
};

struct team_cursor {
    struct team_block *block;
    uint64_t taken; /* slots so far */
};

#define TEAM_PACES 8

/* What a member remembers of one of the program's dynamic loops: see loop/pace.h. */
struct team_pace {
    const void *key;
    uint32_t chunk_ns;
};

/* How a member fills its own pool: see loop/local_batch.h. */
struct team_local_batch {
    struct team_pace pace; /* at this point of the loop */
    uint64_t last_ticket;
    uint64_t seen;  /* the counter, at its last visit */
    uint64_t drawn; /* tickets, at that visit */
    uint64_t refilled_ns;
    bool has_timed;
};

/* How a member helps to end a loop: see loop/steal.h. */
struct team_steal {
    unsigned passed; /* members, from itself on, that it need not steal from on its own node */
    bool has_stolen; /* from the next of them */
    bool is_over;

    /* Its looks at the whole team. */
    unsigned watched; /* the first member whose pool may have tickets */
    bool has_looked;  /* at that pool, and seen `served` */
    bool is_eager;    /* it had to steal in the last loop */
    bool had_to_steal;
    unsigned doublings; /* of the first interval */
    uint64_t served;
    uint64_t served_ns; /* when it first saw that */
    uint64_t interval_ns;
    uint64_t look_ns; /* the next */
};

/* See loop/trial.h. */
struct team_trial_part {
    unsigned role;
    uint64_t began_ns;
};

/* A member's place in a HetProbe loop: see loop/hetprobe.h. Ranges are of tickets. */
struct team_hetprobe {
    unsigned stage;
    unsigned last_member;
    uint64_t tickets;
    uint64_t taken;                  /* from its own pool */
    const struct loop_plan *plan;    /* NULL before a probe's decision */
    struct loop_range split;         /* that the plan divides */
    struct loop_range rest;          /* for whoever is free; empty once it has run out */
    struct loop_guided_cursor guide; /* in that, across nodes */

    /* While members are absent: the pool with the lowest tickets, and where those of another begin. */
    struct team_pool *lowest;
    uint64_t bound;

    struct loop_execution *execution; /* NULL if this one is not measured */
    uint64_t probe_size;              /* 0 if it has no probe */
    uint64_t early_batch;
    struct policy_sample start; /* the clock and the fault counters, as the thread began */
    bool counting;              /* hardware events, during its probe */
};

/* A member's place in an ordered loop: see loop/ordered.h. */
struct team_order {
    struct loop_range chunk;
    uint64_t left; /* regions that the chunk may still run; 0 once the turn is passed on */
    struct team_turn *from;
    struct team_turn *to;
    struct work_mailbox *mailboxes; /* NULL if the slot's turn serves all */
    unsigned mask;
};

/* A member's own view of its current loop. */
struct team_loop {
    uint8_t method; /* enum loop_method */
    uint8_t source; /* enum loop_source */
    bool is_hetprobe;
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

    uint64_t sequence; /* counts the constructs that draw tickets; the same in all members */
    uint64_t round;
    struct team_pool *pool; /* that it last drew from, in a team of several groups */
    struct loop_guided_cursor guide;
    const void *key; /* as in loop_schedule */
    struct team_pace *pace;
    struct team_local_batch stash;
    struct team_steal steal;
    struct loop_record *record;
    struct team_trial_part trial;
    struct team_hetprobe probe;
    uint64_t iterations; /* that it has run of a HetProbe loop, for the statistics */
    struct team_order order;
    struct work_doacross *doacross;
    void *nest;     /* a front's record of a doacross nest, from before the loop begins to after it ends */
    void *hetprobe; /* its records (loop/record.h), released with heap_free when the descriptor is */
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
