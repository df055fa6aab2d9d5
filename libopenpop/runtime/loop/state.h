/* The state of work-sharing constructs. It lies in the storage that team/share.h sets aside. Members are the
 * threads of a team, and a site is its members on one node. A chunk index numbers a loop's chunks from 0. */
#ifndef OPENPOP_LOOP_STATE_H
#define OPENPOP_LOOP_STATE_H

#include "runtime/loop/chunks.h"
#include "runtime/policy/hetprobe.h"
#include "runtime/team/layout.h"
#include "runtime/team/slot.h"

/* As a chunk index: none is left. */
#define LOOP_NO_CHUNK UINT64_MAX

/* How a member gets its next chunk. */
enum loop_method {
    LOOP_COUNTED,   /* dynamic, from the counter in the slot, inline */
    LOOP_DISPENSED, /* from a pool, inline: see loop/dispenser.h */
    LOOP_BLOCK,
    LOOP_WEIGHTED,
    LOOP_CYCLIC,
    LOOP_IN_ORDER,     /* from the counter, in every case that LOOP_COUNTED does not cover */
    LOOP_LOWEST_FIRST, /* HetProbe, while members are absent: see loop/arrival.h */
    LOOP_TRIAL,        /* see loop/trial.h */
};

/* Whose turn it is in an ordered loop. */
struct loop_turn {
    _Atomic uint64_t reached; /* the iterations before this one are past their ordered regions */
    _Atomic uint32_t event;
};

/* What a team shares during one loop. */
struct loop_shared {
    _Atomic uint64_t counter;
    _Atomic uint64_t trial;
    struct loop_turn turn;
};

/* What the members of a site share. The words hold constructs' sequence numbers, so they are never reset. */
struct loop_site {
    _Atomic uint32_t event;
    _Atomic uint64_t last_taken; /* the latest loop whose last chunk has its thread */
    _Atomic uint64_t all_arrived;
    _Atomic uint64_t decided_trial; /* the latest that is known to have its verdict */
    struct job_chunk_counter last_chunk;
    struct sync_lock refill;           /* held while fetching the site's next chunks */
    struct sync_lock single_lock;      /* held while a member asks the origin for a single */
    _Atomic uint64_t claimed_single;   /* the latest single that is known to have its thread */
    _Atomic uint64_t single_won_phase; /* the last phase in which a member of this site ran one */
};

/* A batch of chunks, from which any member may take. `next` and `end` only rise, from loop to loop too. */
struct loop_pool {
    _Atomic uint64_t next;
    _Atomic uint64_t end;
    _Atomic uint64_t offset;   /* from `next` to its chunk index */
    _Atomic uint64_t sequence; /* of the batch's loop */
    _Atomic uint64_t served;   /* the last chunk that a member of its own site took, or LOOP_NO_CHUNK */
    _Atomic uint64_t arrived;  /* the last HetProbe loop that its member has reached */
    struct sync_lock lock;

    /* These describe the current loop, and are written under the lock. */
    bool is_final;    /* the pool will get no more batches */
    uint64_t batches; /* so far */
    uint64_t batch_size;
    uint64_t filled_ns;
    _Atomic uint64_t second_batch_size; /* 0 until it is known */
};

/* Finds the next batch for the empty, locked pool of `member`. False if there is none. */
typedef bool loop_supplier(struct team_thread *self, unsigned member, struct loop_pool *pool,
                           struct loop_range *batch);

/* A member's view of the dispenser. */
struct loop_dispenser {
    loop_supplier *supply;
    struct loop_pool *pool; /* that it takes from until it steals */
    unsigned spared;        /* so many of the pool's chunks are left to the slow path */
    uint64_t last;          /* the index of the loop's last chunk */
    unsigned last_member;   /* who should run that chunk; all members must agree */
    bool is_preassigned;    /* chunks are set aside for members, so a thief must refill their pools too */
    bool is_patient;        /* even within a site, steal only from a pool that stands still */
    bool is_left_out;       /* this site should run no chunks, so it is slow to steal */
    bool is_stealing;
};

/* A member's progress in loop/steal.c. */
struct loop_steal {
    unsigned passed; /* members, counted from itself, whose pools it has found empty or remote */
    bool has_stolen; /* from the next of them */
    bool is_over;

    /* For polling the pools of the whole team. */
    unsigned polled; /* the first member whose pool may have chunks */
    bool has_polled; /* that pool, and read `served` */
    bool timed_out;  /* it has waited out an interval */
    bool had_to_steal;
    bool is_eager;      /* it had to steal in the last loop */
    unsigned doublings; /* of the first interval */
    uint64_t served;
    uint64_t served_ns; /* when it first read that value */
    uint64_t interval_ns;
    uint64_t next_poll_ns;
};

/* A member's progress in loop/hetprobe.c. Ranges are of chunk indices. */
struct loop_hetprobe {
    unsigned stage;
    const struct loop_plan *plan; /* NULL until a probe has led to a decision */
    struct loop_range split;      /* what the plan divides among the members */
    struct loop_range rest;       /* for whichever member is free; empty once it has run out */

    /* While members are absent: the pool with the lowest chunk, and the lowest chunk of any other pool. */
    struct loop_pool *lowest;
    uint64_t bound;

    struct loop_execution *execution; /* NULL if this execution is not measured */
    uint64_t probe_size;              /* 0 if it has no probe */
    uint64_t early_batch;
    struct policy_sample start; /* the member's counters as it began */
    bool counts_events;         /* with the hardware counters, during its probe */
};

/* A member's progress in loop/ordered.c. */
struct loop_ordered {
    struct loop_range chunk;
    uint64_t left; /* ordered regions that the chunk may still run; 0 once the turn is passed on */
    struct loop_turn *from;
    struct loop_turn *to;
    struct loop_padded_turn *turns; /* NULL if all chunks use the turn in the slot */
    unsigned mask;
};

/* A member's own view of its current loop. */
struct loop {
    enum loop_method method;
    bool is_hetprobe;
    bool guided;
    bool ordered;
    bool monotonic;
    bool counts_at_origin;
    uint64_t count;
    uint64_t chunk;
    struct team_slot *slot; /* NULL until the loop needs one */

    /* The front's bounds: iteration i has the value first + i * stride. */
    uint64_t first;
    uint64_t stride;
    uint64_t limit;

    uint64_t iterations; /* that the member has started; exact in a HetProbe loop only */
    struct loop_dispenser dispenser;
    uint64_t round; /* of a static schedule or a trial */
    struct loop_guided_cursor guide;
    const void *key; /* as in struct loop_schedule */
    struct loop_record *record;
    uint64_t alone_since_ns; /* when it began to run a trial's chunks alone, or 0 */
    uint64_t missed; /* the sequence number of the last loop if some member did not arrive in time, or 0 */
    struct loop_steal steal;
    struct loop_hetprobe probe;
    struct loop_ordered order;
    struct loop_doacross *doacross;
    void *nest; /* a front's record of a doacross nest, from before the loop begins until after it ends */
};

#define LOOP_FITS(type, holder)                                                                              \
    _Static_assert(sizeof(struct type) <= sizeof((struct holder *)0)->storage, #type " fits its storage")
LOOP_FITS(loop, team_loop);
_Static_assert(sizeof(struct loop_pool) <= sizeof((struct team_pool *)0)->storage[0],
               "a pool fits its storage");
LOOP_FITS(loop_site, team_site_share);
LOOP_FITS(loop_shared, team_slot);

static inline struct loop *loop_of(const struct team_thread *self)
{
    return (struct loop *)self->loop.storage;
}

static inline struct loop_pool *loop_pool_of(const struct team_thread *self, unsigned member)
{
    return (struct loop_pool *)(member == self->number ? self : self->team->members[member])->pool.storage[0];
}

/* The current loop's slot, taken on first use. If one member asks for it in a loop, all must. */
static inline struct team_slot *loop_slot(struct team_thread *self)
{
    if (!loop_of(self)->slot)
        loop_of(self)->slot = team_slot_take(self);
    return loop_of(self)->slot;
}

/* The loop must have its slot. */
static inline struct loop_shared *loop_shared(const struct loop *loop)
{
    return (struct loop_shared *)loop->slot->storage;
}

#endif
