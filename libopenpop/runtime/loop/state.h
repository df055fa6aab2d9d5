/* The state of work-sharing constructs, which lies in the storage that team/share.h sets aside. */
#ifndef OPENPOP_LOOP_STATE_H
#define OPENPOP_LOOP_STATE_H

#include "runtime/loop/chunks.h"
#include "runtime/loop/hetprobe_member.h"
#include "runtime/team/layout.h"

enum loop_method {
    LOOP_COUNTED, /* dynamic, straight from the slot, not ordered: the case that must be fastest */
    LOOP_BATCHED,
    LOOP_BLOCK,
    LOOP_WEIGHTED,
    LOOP_CYCLIC,
    LOOP_CHUNK_INDICES,
    LOOP_POOLED,
    LOOP_STEALING, /* after LOOP_BATCHED or LOOP_POOLED */
    LOOP_HETPROBE,
    LOOP_HETPROBE_LOWEST, /* while members may be absent */
    LOOP_TRIAL,           /* before any of those that start chunks out of order */
};

/* Of an ordered loop. */
struct loop_turn {
    _Atomic uint64_t reached; /* the iterations before it are past their ordered regions */
    _Atomic uint32_t event;
};

/* What a team shares during one loop. */
struct loop_shared {
    _Atomic uint64_t counter;
    struct loop_turn turn;
    _Atomic uint64_t trial; /* see loop/trial.h */
};

/* What the members on one node share. Constructs are known by their `sequence`. */
struct loop_site {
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
struct loop_pool {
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

#define LOOP_PACES 8

/* What a member remembers of one of the program's dynamic loops: see loop/pace.h. */
struct loop_pace {
    const void *key;
    uint32_t chunk_ns;
};

/* How a member fills its own pool: see loop/local_batch.h. */
struct loop_local_batch {
    struct loop_pace pace; /* at this point of the loop */
    uint64_t last_ticket;
    uint64_t seen;  /* the counter, at its last visit */
    uint64_t drawn; /* tickets, at that visit */
    uint64_t refilled_ns;
    bool has_timed;
};

/* How a member helps to end a loop: see loop/steal.h. */
struct loop_steal {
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
struct loop_trial_part {
    unsigned role;
    uint64_t began_ns;
};

/* A member's place in an ordered loop: see loop/ordered.h. */
struct loop_ordered {
    struct loop_range chunk;
    uint64_t left; /* regions that the chunk may still run; 0 once the turn is passed on */
    struct loop_turn *from;
    struct loop_turn *to;
    struct loop_mailbox *mailboxes; /* NULL if the slot's turn serves all */
    unsigned mask;
};

/* A member's own view of its current loop. */
struct loop {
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

    uint64_t round;
    struct loop_pool *pool; /* that it last drew from, in a team of several groups */
    struct loop_guided_cursor guide;
    const void *key; /* as in loop_schedule */
    struct loop_pace *pace;
    struct loop_local_batch stash;
    struct loop_steal steal;
    struct loop_record *record;
    struct loop_trial_part trial;
    struct loop_hetprobe probe;
    uint64_t iterations; /* that it has run of a HetProbe loop, for the statistics */
    struct loop_ordered order;
    struct loop_doacross *doacross;
    void *nest; /* a front's record of a doacross nest, from before the loop begins to after it ends */
    struct loop_pace paces[LOOP_PACES];
};

#define LOOP_FITS(type, holder)                                                                              \
    _Static_assert(sizeof(struct type) <= sizeof((struct holder *)0)->storage, #type " fits")
LOOP_FITS(loop, team_loop);
LOOP_FITS(loop_pool, team_pool);
LOOP_FITS(loop_site, team_site_share);
LOOP_FITS(loop_shared, team_slot);

static inline struct loop *loop_of(const struct team_thread *self)
{
    return (struct loop *)self->loop.storage;
}

static inline struct loop_pool *loop_pool_of(const struct team_thread *member)
{
    return (struct loop_pool *)member->pool.storage;
}

static inline struct loop_shared *loop_shared(const struct loop *loop)
{
    return (struct loop_shared *)loop->slot->storage;
}

/* The current loop's slot, taken on first use. If one member asks in a loop, all must. */
static inline struct team_slot *loop_slot(struct team_thread *self)
{
    if (!loop_of(self)->slot)
        loop_of(self)->slot = team_slot_take(self);
    return loop_of(self)->slot;
}

#endif
