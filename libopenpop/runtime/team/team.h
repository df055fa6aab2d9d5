/* Teams and the descriptors of their threads. A function that takes `self` is for the thread whose descriptor
 * that is.
 *
 * A descriptor stands for one thread number in one team, so a thread has one for each level of nesting.
 * Outside any region it belongs to a team of one at level 0. A descriptor keeps the team that it last forked,
 * for its next region.
 *
 * Where the rest is handled:
 *     region.c   the fork and the join, on the primary thread
 *     worker.c   the same on the other threads
 *     barrier.c  barriers and cancellation
 *     tree.c     how arrivals and releases travel, within a node and between nodes
 *     form.c     a team's size, and creating and ending its workers
 *     binding.c  which thread runs where */
#ifndef OPENPOP_TEAM_TEAM_H
#define OPENPOP_TEAM_TEAM_H

#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "runtime/policy/team.h"
#include "runtime/sync/lock.h"
#include "runtime/task/task.h"
#include "runtime/topo/assign.h"

#define TEAM_MAX_THREADS 65536
#define TEAM_COHORTS_HELD 4

typedef void team_function(void *data);

/* Where a thread runs. It has no padding, so memcmp compares two. */
struct team_position {
    struct topo_position affinity; /* OpenMP's place and place partition */
    unsigned domain;
    enum topo_binding binding;
    uint16_t cpu;       /* 1 + the one CPU of the domain that it is bound to, or 0 */
    uint16_t cpu_mates; /* the number of other members on that CPU */
};

/* A contention group: an initial thread and all the teams under it. */
struct team_contention {
    unsigned league_number;
    unsigned league_size;
    bool spans;               /* its outermost team may use other nodes */
    _Atomic uint32_t workers; /* the busy ones; counted only under a thread limit */
};

/* Every member reads this, on every node, so an ordinary region does not write it. */
struct team {
    unsigned size;
    unsigned level;
    unsigned active_level;
    struct team_thread *parent; /* NULL at level 0 */
    struct team_contention *contention;
    struct team_thread **members;
    struct team_layout *layout; /* NULL in a team of one */

    _Atomic bool cancelled;
    _Atomic uint64_t cancelled_share; /* the phase whose loop or sections were cancelled */
    _Atomic(struct team_slot_block *) first_block;

    /* What it was formed for. A region that asks for the same reuses it unchanged. */
    unsigned wanted_size;
    enum settings_bind bind;
    struct team_position parent_position;

    bool spans;  /* it may use other nodes */
    bool pooled; /* see team_form_pooled */
    bool cancellable;
    bool weights_are_stale;
    /* For static loops: the prefix sums of the members' weights, from 0. NULL if the weights are equal. */
    uint64_t *weights;
    _Atomic uint32_t *requested_domains; /* for each member, 1 + the domain that it should move to, or 0 */
    struct team_layout *retired;         /* the layout before the last move */
    struct team_node_local *node_local;
    struct policy_team policy;
};

/* What the descriptors of one operating-system thread have in common. */
struct team_os_thread {
    struct task_worker tasks;
    uint64_t position_key; /* team_position_key of where it runs; 0 at first */
    bool is_worker;        /* the runtime created it */
    /* The workers that it has just created wait here for their first team, so that one call wakes all. */
    _Atomic uint32_t start_event;
};

/* A member's state of work-sharing. Each `storage` starts zeroed and belongs to loop/, which checks that its
 * type fits. */
struct team_loop {
    uint64_t sequence; /* numbers the constructs that use a shared counter; the same in all members */
    void *hetprobe;    /* its records of loops, which team/ frees with heap_free */
    _Alignas(uint64_t) char storage[640]; /* struct loop */
};

/* The part of that state which other members write too. */
struct team_pool {
    _Alignas(uint64_t) char storage[2][ARCH_CACHE_LINE]; /* struct loop_pool */
};

/* How far a member has come in its team's chain of slots: see slot.h. */
struct team_slot_cursor {
    struct team_slot_block *block;
    uint64_t taken;
};

/* Only its own thread writes this, except for `pool` and `implicit`, and while the team is being formed. */
struct team_thread {
    _Alignas(ARCH_CACHE_LINE) struct team *team;
    struct task_worker *tasks; /* the same at every level */
    unsigned number;
    unsigned size;
    uint64_t phase; /* the next barrier's number; a join and the following fork count as one */
    unsigned flags; /* enum team_flags, for the next arrival */

    /* Copied from the layout. Unset in a team of one. */
    unsigned group_size;
    const struct team_layout *layout;
    struct team_group *group;
    _Atomic uint32_t *arrivals;
    _Atomic uint32_t *singles; /* NULL except on the primary thread's node */
    unsigned site;
    unsigned join_count; /* the workers in its group */
    unsigned task_slot;
    struct task_pool *task_pool;
    bool relays; /* it passes a fork from another node on to the other groups of its own node */
    bool newly_bound;

    /* The locks that it holds through its group's cohorts, innermost last. */
    struct {
        struct sync_lock *lock;
        struct sync_cohort *cohort;
    } held[TEAM_COHORTS_HELD];
    unsigned held_count;
    struct abi_section *critical; /* the innermost critical section that it is in, for abi/critical.c */

    uint32_t singles_met;
    struct team_slot_cursor cursor;
    struct team_loop loop;
    team_function *function; /* the body of the running region; NULL at level 0 */
    unsigned hetprobe_place; /* the index of the next HetProbe loop in that region */
    uint64_t began_ns;       /* when that region began, for the statistics; in thread 0 only */

    struct team_position position;
    struct team_os_thread *os_thread;
    struct team *child;
    struct team *serial_child;          /* separate, so that a region of one thread leaves `child` intact */
    struct team_initial *inner_initial; /* kept from its last target or teams region */
    unsigned reserved_workers;          /* what its running region counts against the thread limit */
    void *front;                        /* for an ABI front, between two of its calls */
    struct task_implicit implicit;

    _Alignas(ARCH_CACHE_LINE) struct team_pool pool;
};

/* An initial thread, with its team of one. Every descriptor at level 0 begins one of these. */
struct team_initial {
    struct team_thread thread;
    struct team team;
    struct team_contention contention;
    struct team_thread *member; /* the whole of team.members */
    struct team_thread *outer;  /* the descriptor that encountered the target or teams region, or NULL */
};

/* The caller's innermost descriptor. It is NULL until team_self creates the first. */
extern _Thread_local struct team_thread *team_current __attribute__((visibility("hidden")));

/* The ICVs of the current task. */
static inline struct settings_icvs *team_icvs(const struct team_thread *self)
{
    return &self->tasks->current->icvs;
}

static inline unsigned team_level(const struct team_thread *self)
{
    return self->team->level;
}

static inline unsigned team_active_level(const struct team_thread *self)
{
    return self->team->active_level;
}

/* Read only its `number` and `size`. Returns NULL unless `level` is from 0 to the thread's own. */
static inline const struct team_thread *team_ancestor(const struct team_thread *self, int level)
{
    if (level < 0 || (unsigned)level > team_level(self))
        return NULL;
    while (team_level(self) > (unsigned)level)
        self = self->team->parent;
    return self;
}

/* Returns -1 if the thread is not bound to a place. */
static inline int team_place(const struct team_thread *self)
{
    return self->position.binding == TOPO_BIND_PLACES ? (int)self->position.affinity.place : -1;
}

static inline unsigned team_domain(const struct team_thread *self)
{
    return self->position.domain;
}

#endif
