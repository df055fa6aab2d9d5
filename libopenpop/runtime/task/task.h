/* Tasks, as a team sees them. The fronts create tasks through task/spawn.h and wait through task/wait.h. A
 * function that takes a worker is for that worker's thread alone, and so are the worker's fields.
 *
 * A thread has one `task_worker`, whatever the nesting. The members of a team on one node share a
 * `task_pool`, in which each has a worker slot with its deque. The pools of a team on several nodes are
 * connected, so that an idle thread can steal from another node: see task/remote.h.
 *
 * No counter spans the team. A task counts its own children, and a thread arrives at a barrier only when
 * all descendants of its implicit task are complete. So a barrier, or the end of a region, is
 *
 *     task_drain(worker);
 *     arrive;
 *     for (;;) {
 *         uint32_t seen = *event;                    (acquire; the event that this slot was given)
 *         if (released) break;
 *         if (task_offered(worker)) task_help(worker, event, seen);
 *         else wait until *event is not seen;
 *     }
 *     worker->phase = the next barrier's number;
 *
 * The first task of a phase signals every event of its pool, so a signal need not mean a release. A thread
 * takes only tasks of its own phase, so one that is slow to notice a release never runs a task of the
 * next. */
#ifndef OPENPOP_TASK_TASK_H
#define OPENPOP_TASK_TASK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/compiler.h"
#include "common/job/job.h"
#include "runtime/settings/icv.h"

struct task_pool;
struct task_slot;
struct task_group;
struct task_graph;
struct task_node;

enum task_flags {
    TASK_FINAL = 1,
    TASK_EXPLICIT = 2,
    TASK_IMMEDIATE = 4, /* outside any parallel region: its children run as they are made */
    TASK_DETACHED = 8,
    TASK_MUST_RUN = 16, /* even if cancelled, because its body releases something */
    TASK_OVERSIZED = 32,
    TASK_ORPHAN = 64, /* its parent has finished and was freed early */
    TASK_DEFERRED = 128,
    TASK_INHERITED = TASK_FINAL | TASK_IMMEDIATE,
};

/* How much of something is outstanding: `pending - settled`. The owner's thread counts in `pending` without
 * atomics; other threads add to `settled`. */
struct task_count {
    uint64_t pending;
    _Atomic uint64_t settled;
};

/* For the owner. Acquires what the reporting tasks did. */
static inline uint64_t task_count_outstanding(const struct task_count *count)
{
    return count->pending - atomic_load(&count->settled);
}

/* Outside task/, use only `icvs` and `data`. The address identifies the task as the owner of a nestable
 * lock. */
struct task {
    struct settings_icvs icvs;
    void (*body)(void *data);
    void *data;
    struct task *parent;      /* lives as long as this task; NULL in an implicit task */
    struct task_group *group; /* the innermost */
    struct task_count count;  /* of children and subtrees: see task/finish.h */
    struct task_slot *home;   /* of the thread that runs the parent */
    struct task_graph *graph; /* the dependences among its children */
    struct task_node *node;   /* its place in the parent's graph */
    union {
        struct task *next; /* in a list, while it does not run */
        int64_t mark;      /* while it runs: its thread's deque holds none of its descendants before this */
    };
    uint32_t phase;
    int32_t priority;
    uint16_t heap_node; /* the node whose heap it came from */
    uint8_t flags;
    bool has_deferred;             /* `count` or `graph` has been used */
    bool finished;                 /* the body has returned; for the thread that ran it */
    _Atomic bool is_half_complete; /* of a detached task: the body or the event is done */
    _Atomic bool waits;            /* for its children; a hint for thieves */
};

enum task_access {
    TASK_IN,
    TASK_OUT,        /* and inout */
    TASK_MUTEX,      /* mutexinoutset: such tasks run in the order of their making */
    TASK_SET,        /* inoutset */
    TASK_ALL_MEMORY, /* omp_all_memory; the address does not matter */
};

struct task_dependence {
    const void *address;
    enum task_access access;
};

/* Read during the call only. An address may come more than once. Functions accept NULL for none. */
struct task_dependences {
    const struct task_dependence *items;
    size_t count;
};

/* What a worker knows of the innermost team. */
struct task_membership {
    struct task *current;
    struct task_pool *pool;
    struct task_slot *slot;
    const _Atomic uint32_t *offered; /* the last phase in which the pool had a task; NULL without a pool */
    /* The number of the barrier that the thread will reach next, which the team keeps up to date. The same in
     * all members; never repeated in a pool, from region to region either, until it wraps. */
    uint32_t phase;
};

/* Starts zeroed. */
struct task_worker {
    union {
        struct task_membership membership;
        struct {
            struct task *current;
            struct task_pool *pool;
            struct task_slot *slot;
            const _Atomic uint32_t *offered;
            uint32_t phase;
        };
    };
    uint32_t nesting; /* explicit tasks on the thread's stack */
    uint32_t spare_count;
    uint16_t node;
    struct task *spares;
    struct task *detached;         /* for a front: detached, but not yet submitted or begun */
    struct task *frames;           /* for task_run_at_once */
    struct task_pool *spare_pools; /* for teams of one */
};

/* Lives from task_implicit_begin to task_implicit_end, on the stack for instance. Needs no initialising. */
struct task_implicit {
    struct task task;
    struct task_membership outer;
    bool alone;
};

/* What a pool has made of other nodes' offers of tasks. It is node-local, starts zeroed, and may serve one
 * pool after another. */
struct task_inbox {
    _Atomic uint64_t noticed; /* the last phase in which an offer was seen */
    _Atomic uint64_t due_ns;  /* when a slot without credit may next steal */
};

struct task_peer {
    struct task_pool *pool;
    struct task_inbox *inbox;
    _Atomic uint64_t *offers; /* like the inbox; by node: the phase in which that node has tasks */
    unsigned node;
    _Atomic uint32_t *const *events; /* set by task_pools_connect: those of its slots, up to a NULL */
};

/* Any thread. Give each slot its event before the first use. A pool serves any number of regions of the
 * same members. */
struct task_pool *task_pool_create(unsigned slot_count);
/* Call it in rising order, with the slots of one domain as neighbours. `event` is what the member waits on at
 * barriers and between regions (see job/job.h); those of one domain share one. It must last as long as the
 * pool. */
void task_pool_set_event(struct task_pool *pool, unsigned slot, _Atomic uint32_t *event);
/* Joins the pools of `peers` into one team, once their slots have events. `peers` must last as long as the
 * pools. All events that their members pass to task_pool_set_event and task_help must be node-local. */
void task_pools_connect(struct task_peer *peers, unsigned count);
/* No member may still be inside task_help or task_offered. `pool` may be NULL. Of connected pools, destroy
 * the first one first. */
void task_pool_destroy(struct task_pool *pool);
/* Any thread. While the region is cancelled, tasks that have not begun are discarded. Clear it for the next.
 */
void task_pool_set_cancelled(struct task_pool *pool, bool cancelled);

/* Makes `implicit` the current task, with a copy of `icvs`. A team of one passes a NULL pool; its slot and
 * phase do not matter. Regions nest on one worker. */
void task_implicit_begin(struct task_worker *worker, struct task_implicit *implicit,
                         const struct settings_icvs *icvs, struct task_pool *pool, unsigned slot,
                         uint32_t phase);
/* The same for an initial task: a thread's, a target region's or a league member's. */
void task_initial_begin(struct task_worker *worker, struct task_implicit *implicit,
                        const struct settings_icvs *icvs);
/* Ends either kind and returns to the task that was current before. Call it after task_drain, and after the
 * last task_help. */
void task_implicit_end(struct task_worker *worker, struct task_implicit *implicit);
/* Moves the current implicit task to a slot in another pool, just after a barrier. */
void task_implicit_reslot(struct task_worker *worker, struct task_pool *pool, unsigned slot);
/* Tells the worker which node its thread runs on from now on. */
void task_worker_settle(struct task_worker *worker, unsigned node);
/* Frees the worker's caches, as its thread ends. */
void task_worker_release(struct task_worker *worker);

void task_drain_slowly(struct task_worker *worker);

/* Runs tasks, or sleeps, until all descendants of the current task are complete. */
static inline void task_drain(struct task_worker *worker)
{
    if (BASE_UNLIKELY(worker->current->count.pending != 0))
        task_drain_slowly(worker);
}

bool task_peer_offers(const struct task_worker *worker);

/* Whether the pool has had a task in this phase, or another node's has one to give. Read the event first: the
 * signal follows the change. */
static inline bool task_offered(const struct task_worker *worker)
{
    return worker->offered && (atomic_load_explicit(worker->offered, memory_order_relaxed) == worker->phase ||
                               (BASE_UNLIKELY(job_current) && task_peer_offers(worker)));
}

/* Runs other members' tasks, or spins and sleeps, until `event` has had a signal since `seen`. */
void task_help(struct task_worker *worker, _Atomic uint32_t *event, uint32_t seen);

#endif
