/* The model of a cluster, on which `openpop predict` runs a job: a discrete-event simulation that is driven
 * by the real threads.
 *
 * Each thread has a virtual clock, which its CPU time advances. One thread of the whole job has the turn, and
 * the next is always the one whose clock is earliest. What a node sends becomes an event for a service thread
 * of the receiver, at the time when the link would deliver it. So the protocol sees the order and the delays
 * of the cluster, however few the cores here. Only the program's own code runs ahead of the others, for a
 * bounded time.
 *
 * A clock is kept as the critical path that leads to it: a thread that waited takes over its waker's path.
 *
 * Pure and freestanding. It lies in memory that the nodes and the command share; one thread at a time. */
#ifndef OPENPOP_MODEL_MODEL_H
#define OPENPOP_MODEL_MODEL_H

#include <linux/limits.h>

#include "common/job/job.h"

#define MODEL_MAX_CORES 4096 /* of all nodes together */
#define MODEL_MAX_THREADS 32768
#define MODEL_MAX_EVENTS (1 << 20)
#define MODEL_MAX_REGIONS 1024

/* The bounds of the time for which the program's code runs ahead. */
#define MODEL_LEAST_SLACK_NS UINT64_C(40000)
#define MODEL_USUAL_SLACK_NS UINT64_C(2000000)
#define MODEL_MOST_SLACK_NS UINT64_C(30000000)

/* What it costs to wake a thread on a busy core: the interrupt, and the switches there and back. */
#define MODEL_PREEMPTION_INTERRUPTS 3

struct model_cluster {
    uint32_t nodes, cores; /* a node has that many cores */
    uint64_t latency_ns;   /* one way */
    uint64_t bytes_per_second;
    uint64_t burst_bytes; /* that an idle link passes at once, if a token bucket sets its rate */
    /* What this machine takes to deliver a fault as a signal, and to interrupt a thread that computes. */
    uint64_t trap_ns, interrupt_ns;
};

enum model_part {
    MODEL_WORK, /* the program's own code and system calls */
    MODEL_SPIN, /* its busy-waiting */
    MODEL_PROTOCOL,
    MODEL_LATENCY,
    MODEL_BANDWIDTH,
    MODEL_BLOCKED, /* the whole job slept, or waited for the world outside */
    MODEL_PARTS
};

struct model_path {
    uint64_t ns; /* the sum of the parts */
    uint64_t parts[MODEL_PARTS];
};

/* Threads and events refer to one another by their indices, and 0 is none. */
struct model_event {
    uint32_t next;
    uint32_t peer;
    enum model_event_kind {
        MODEL_DATA, /* `bytes` have arrived from the peer */
        MODEL_ROOM, /* the stream to the peer may take more */
        MODEL_ALARM
    } kind;
    uint32_t bytes;
    struct model_path path;
};

struct model_thread {
    enum model_state {
        MODEL_OUTSIDE, /* it is new, or has lost its turn while it was blocked in the kernel */
        MODEL_READY,   /* it has the turn, or wants it */
        MODEL_WAITING  /* for a wake-up on `word`; a service thread, for an event */
    } state;
    uint32_t node, next_in_node;
    uint32_t core;
    bool is_service, has_just_woken;
    uint32_t first_event, last_event; /* in the order of time */
    uintptr_t word;
    uint64_t woke_ns; /* when its last wait ended */
    struct model_path path;

    /* For those who run the model. */
    _Atomic uint32_t gate; /* a futex, which is raised with the turn */
    bool has_begun_turn;
    int32_t tid; /* 0 if the thread has ended */
};

/* What has passed in a parallel region, or outside all of them. */
struct model_region {
    uint64_t code, calls;
    uint32_t team_size;         /* the largest */
    int64_t parts[MODEL_PARTS]; /* of the critical path */
    uint64_t work_ns;           /* of all threads */
    uint64_t one_node_ns;
    uint64_t offset; /* of its function in the module */
    char module[PATH_MAX];
};

/* Starts zeroed, but for `cluster`. */
struct model {
    struct model_cluster cluster;
    int32_t watcher;        /* the process of `openpop predict` */
    _Atomic bool is_locked; /* for those who run the model */
    uint32_t turn;          /* the thread that has it */
    uint64_t turns;
    struct model_path present; /* at the start of the latest turn */
    uint64_t idle_ns;          /* real time for which no thread has been ready; it counts once one is */
    uint64_t work_ns;
    uint32_t thread_count, ready_count, event_count, free_event;

    uint32_t region, region_count; /* number 0 stands for all that is outside regions */
    struct model_path marked;      /* when the job went into `region` */
    uint64_t marked_work_ns;

    struct model_node {
        uint32_t first_thread;
        uint32_t first_free_core;
        uint64_t sending_until, receiving_until;
    } nodes[JOB_MAX_NODES];
    struct model_core {
        uint64_t free_ns;
        uint64_t protocol_until; /* the protocol's code is not preempted */
        uint64_t protocol_ns;    /* since a thread that was preempted last went on here */
    } cores[MODEL_MAX_CORES];
    uint32_t ready[MODEL_MAX_THREADS]; /* without the thread that has the turn */
    struct model_thread threads[MODEL_MAX_THREADS];
    struct model_region regions[MODEL_MAX_REGIONS];
    struct model_event events[MODEL_MAX_EVENTS];
};

/* The start of the file that holds the models, one for each job: a wrapper may form several. */
struct model_file {
    struct model_cluster cluster;
    int32_t watcher;
    _Atomic uint32_t job_count;
};

static inline uint64_t model_file_offset(unsigned job)
{
    const uint64_t alignment = 1 << 16;
    return alignment + job * (sizeof(struct model) / alignment + 1) * alignment;
}

static inline bool model_try_lock(struct model *model)
{
    return !atomic_exchange_explicit(&model->is_locked, true, memory_order_acquire);
}

/* Gives the nodes their service threads. Those of node N are the threads from 1 + N * services on. */
void model_open(struct model *model, unsigned services);
/* Adds a thread that is outside. NULL if there is no room. */
struct model_thread *model_add_thread(struct model *model, unsigned node);

/* Advances the thread's clock. */
void model_charge(struct model *model, struct model_thread *thread, enum model_part part, uint64_t ns);
/* For a thread that is outside, or whose wait has ended without a wake-up. It is ready from the present on.
 */
void model_admit(struct model *model, struct model_thread *thread);
/* Ends the turn, and leaves its thread in that state. A service thread with an event is ready anyway. */
void model_end_turn(struct model *model, enum model_state state);
/* If nobody has the turn, gives it to the earliest thread that is ready, and returns that. Else NULL. */
struct model_thread *model_begin_turn(struct model *model);
/* model_begin_turn, and then drops the lock. The caller must wake the gate of the thread that it returns. */
struct model_thread *model_unlock(struct model *model);
/* For how long the thread that has the turn may run the program's code. */
uint64_t model_slack(const struct model *model);

/* Makes up to `count` of the node's threads that wait on `word` ready. */
void model_wake(struct model *model, const struct model_path *waker, unsigned node, uintptr_t word,
                int count);

/* These three add an event for a service thread, and return false if there is no room. */
bool model_send(struct model *model, const struct model_path *sender, unsigned from, uint32_t bytes,
                struct model_thread *receiver);
/* For when `receiver` will have taken some of what the service thread's node has sent to it. */
bool model_await_room(struct model *model, const struct model_path *now, struct model_thread *service,
                      const struct model_thread *receiver);
bool model_defer(struct model *model, struct model_thread *service, struct model_event event,
                 uint64_t deadline_ns);
/* For a service thread that has the turn. Joins data that has arrived in a row. False if nothing is due. */
bool model_take_event(struct model *model, struct model_thread *service, struct model_event *event);

/* Books the time up to `now` to the present region, and goes into the one at `code`, or with 0 into none.
 * When there are too many, the last stands for the rest. */
struct model_region *model_enter_region(struct model *model, const struct model_path *now, uint64_t code);
/* Forgets the time up to `now`. */
void model_start(struct model *model, const struct model_path *now);

#endif
