/* Threads and their teams. A function that takes `self` is for the thread whose descriptor that is.
 *
 * A descriptor stands for one place in one team, so a thread has one for each level of nesting, and
 * team_self() is the innermost. Outside any region it belongs to a team of one at level 0. A descriptor keeps
 * the team that it last forked for its next region.
 *
 * A program sees the lives of workers through its thread-local data, so they are those of libgomp's: a nested
 * team's workers end with its region, and an outermost team's when it shrinks or its primary thread exits. */
#ifndef OPENPOP_TEAM_TEAM_H
#define OPENPOP_TEAM_TEAM_H

#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "runtime/policy/team.h"
#include "runtime/task/task.h"
#include "runtime/team/share.h"
#include "runtime/topo/assign.h"

#define TEAM_COHORTS_HELD 4

/* Where a thread runs. No padding, so memcmp compares two. */
struct team_position {
    struct topo_position seat;
    unsigned domain;
    enum topo_binding binding;
    uint16_t cpu;       /* 1 + the one CPU of the domain that it is bound to, or 0 */
    uint16_t cpu_mates; /* the other members on that CPU */
};

/* An initial thread and all the teams under it. */
struct team_contention {
    unsigned league_number;
    unsigned league_size;
    bool spans;               /* its outermost team may use other nodes */
    _Atomic uint32_t workers; /* busy ones; counted only under a thread limit */
};

/* Not written in an ordinary region: every member reads it, on every node. */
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
    _Atomic(struct team_block *) first_block;

    /* What it was formed for. A region that asks for the same reuses it as it is. */
    unsigned wanted_size;
    enum settings_bind bind;
    struct team_position parent_position;

    bool spans;
    bool follows; /* it is nested in a team that spans, and goes where placement takes its ancestor */
    bool pooled;  /* see team_form_pooled */
    bool cancellable;
    bool reseated; /* since `weights` were made */
    /* For static loops: the sums of the members' weights, from none to all. NULL if they are equal. */
    uint64_t *weights;
    _Atomic uint32_t *wishes;    /* for each member, 1 + the domain that it should move to, or 0 */
    struct team_layout *retired; /* the layout before the last move */
    struct team_node_local *anchors;
    struct policy_team policy;
};

/* But for its pool and task, written by its own thread alone, except while the team is being formed.
 */
struct team_thread {
    _Alignas(ARCH_CACHE_LINE) struct team *team;
    struct task_worker *tasks; /* the same at every level */
    unsigned number;
    unsigned size;
    uint64_t phase; /* the next barrier's number; a join and the following start count as one */
    unsigned flags; /* enum team_flags, for the next arrival */

    /* Its seat in the layout, copied. Unset in a team of one. */
    unsigned quorum;
    const struct team_layout *layout;
    struct team_group *group;
    _Atomic uint32_t *arrivals;
    _Atomic uint32_t *singles; /* NULL on a node that does not contest them */
    unsigned site;
    unsigned join_quorum;
    unsigned task_slot;
    struct task_pool *task_pool;
    bool relays; /* passes a start from another node on to the other groups of its own */
    bool newly_seated;

    /* The locks that it holds through its group's cohorts, innermost last. */
    struct {
        struct sync_lock *lock;
        struct sync_cohort *cohort;
    } held[TEAM_COHORTS_HELD];
    unsigned held_count;

    uint32_t singles_met;
    struct team_cursor cursor;
    struct team_loop loop;
    void (*function)(void *); /* of the running region; NULL at level 0 */
    unsigned hetprobe_place;  /* of the next HetProbe loop in that region */
    uint64_t began_ns;        /* that region, for the statistics; in thread 0 only */

    struct team_position position;
    struct team_host *host;
    struct team *child;
    struct team *serial_child;     /* apart, so that a region of one thread does not disband `child` */
    struct team_initial *isolated; /* the initial thread that it last played */
    unsigned reserved_workers;     /* what its running region counts against the thread limit */
    void *front;                   /* for a front, between two of its calls */
    struct task_implicit implicit;

    /* Other members take from this too. */
    _Alignas(ARCH_CACHE_LINE) struct team_pool pool;
};

/* NULL until the thread first needs a descriptor; it is then outside any region. */
extern _Thread_local struct team_thread *team_current __attribute__((visibility("hidden")));

struct team_thread *team_adopt_thread(void) __attribute__((returns_nonnull));

static inline struct team_thread *team_self(void)
{
    struct team_thread *self = team_current;
    return BASE_LIKELY(self) ? self : team_adopt_thread();
}

/* Those of the current task. */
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

/* Read its `number` and `size`. NULL unless `level` is from 0 to the thread's own. */
static inline const struct team_thread *team_ancestor(const struct team_thread *self, int level)
{
    if (level < 0 || (unsigned)level > team_level(self))
        return NULL;
    while (team_level(self) > (unsigned)level)
        self = self->team->parent;
    return self;
}

/* For a team that follows: the member of the spanning team that it descends from. */
static inline const struct team_thread *team_spanning_ancestor(const struct team *team)
{
    while (team->parent->team->follows)
        team = team->parent->team;
    return team->parent;
}

/* -1 if the thread has none. The partition is in self->position.seat. */
static inline int team_place(const struct team_thread *self)
{
    return self->position.binding == TOPO_BIND_PLACES ? (int)self->position.seat.place : -1;
}

static inline unsigned team_domain(const struct team_thread *self)
{
    return self->position.domain;
}

/* Asks that member `number` of the team move to `domain` at the next barrier, or else before the next region.
 * It stays there until the team's size or binding changes. A team of one moves at once. Between regions, pass
 * member 0 of the caller's `child`.
 *
 * False if there is no such domain or member, or if the move would take thread 0, or any thread of a team
 * that does not span, off its node. */
bool team_request_binding(struct team_thread *self, unsigned number, unsigned domain);

static inline bool team_request_domain(struct team_thread *self, unsigned domain)
{
    return team_request_binding(self, self->number, domain);
}

#endif
