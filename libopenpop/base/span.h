/* All that the runtime knows of a job that spans nodes.
 *
 * In such a job the program is still one process image. Its memory is of two kinds:
 *   shared    Everything by default: data, heaps, stacks, TLS, libc's own state. A page moves to the thread
 *             that touches it, so plain loads, stores, atomics and futexes work anywhere, at a fault's price.
 *   anchored  Memory from `anchor`, which stays on its node. A thread that touches it from elsewhere is
 *             moved there: always right, but slow. `post` and `claim` reach it with a message instead.
 * Threads start on node 0, the origin. Any thread may make any of these calls. */
#ifndef OPENPOP_BASE_SPAN_H
#define OPENPOP_BASE_SPAN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPAN_MAX_NODES 64
#define SPAN_MAX_DOMAINS 1024
#define SPAN_MAX_CPUS 1024
#define SPAN_MAX_POST 512
#define SPAN_NO_NUMBER (UINT32_MAX - 1)
#define SPAN_SCRATCH_SIZE (32 << 10)

/* Bit 0 of an event word says that a thread sleeps on it. Signals count in the bits above. */
#define SPAN_EVENT_SLEEPER 1U
#define SPAN_EVENT_STEP 2U

struct span_domain {
    uint32_t node;
    uint32_t cpu_count;
    int32_t numa_node;                 /* on its own machine; -1 if unknown or several */
    uint32_t cache_kib;                /* last-level cache for each CPU; 0 if unknown */
    uint64_t cpus[SPAN_MAX_CPUS / 64]; /* that machine's CPU numbers */
};

/* Hands out the tickets of one loop after another. Anchored, and touched through `claim` alone. */
struct span_tickets {
    uint64_t loop;
    uint64_t next;
};

struct span_counters {
    uint64_t faults; /* that had to wait for another node */
    uint64_t fault_ns;
    uint64_t pages_in;
    uint64_t pages_out;
    uint64_t prefetched; /* pages that it asked for, or recalled, before a thread faulted on them */
    uint64_t messages;   /* sent, of every kind */
    uint64_t posts;      /* the messages that `post` sent */
    uint64_t bytes;
    uint64_t arrivals;     /* of threads */
    uint64_t system_calls; /* that went to the origin */
    uint64_t homecomings;  /* of threads that touched memory which only the origin has */
    uint64_t cpu_ns;
};

/* How a node has spent its time since the job began. */
struct span_activity {
    uint64_t work_ns;     /* its CPUs ran the program's own code: no fault, system call or wait */
    uint64_t busy_ns;     /* at least one of them did */
    uint64_t cpu_ns;      /* they ran anything of the job's */
    uint64_t faults;      /* that had to wait for another node */
    uint64_t messages;    /* sent */
    uint64_t errands;     /* threads went to the origin for a system call, or for its memory */
    uint64_t fault_ns;    /* threads waited for pages */
    uint64_t settling_ns; /* of that, for pages that the node has not lost since threads last moved */
};

/* Sends the enlisted threads from `first` up to `end` to a node. */
struct span_summons {
    uint32_t first, end;
};

struct span {
    uint32_t node_count;
    uint32_t domain_count;
    const struct span_domain *domains; /* node by node, the origin's first */
    bool crowded;                      /* some nodes share a CPU, so spinning only delays them */
    bool rdma;                         /* carries the messages, and not TCP */
    size_t page_size;
    uint64_t fault_cost_ns; /* of fetching one page, measured as the job starts */

    /* Zeroed, page-aligned and never freed. The call itself does not move the thread. */
    void *(*anchor)(unsigned node, size_t size);
    /* Where the calling thread runs now. */
    unsigned (*node)(void);
    /* Returns on `node`. */
    void (*move)(unsigned node);
    /* Binds the calling thread, on the node where it is, to those of that machine's CPUs, or with NULL to
     * none. Unless `place_node` is -1 they are a place of that node, and become the mask that the program
     * sees. */
    void (*bind)(const uint64_t *cpus, int place_node);
    /* Changes CPUs of a node from its machine's numbers to those that the program sees. If the job has none
     * of them, the result is all of its CPUs. */
    void (*number_cpus)(uint64_t *cpus, unsigned node);

    /* One message; does not wait. Stores `size` bytes (a multiple of 8, SPAN_MAX_POST at most) at `to`, as
     * aligned 8-byte release stores in rising order. Then adds SPAN_EVENT_STEP to `event`, clears its
     * sleeper bit and wakes its sleepers. Both are anchored on one node. Posts from one node to another
     * arrive in order. */
    void (*post)(void *to, const void *from, size_t size, _Atomic uint32_t *event);
    /* One round trip. Takes `count` tickets of `loop` and returns the first; they start at 0. Returns
     * UINT64_MAX if a higher loop has begun: whoever began it had seen this one run out. */
    uint64_t (*claim)(struct span_tickets *tickets, uint64_t loop, uint64_t count);

    /* Futexes, for either kind of memory. `wait` serves the network before it sleeps, so call it early
     * instead of spinning long. On shared memory both cost messages. */
    void (*wait)(_Atomic uint32_t *word, uint32_t seen);
    void (*wake)(_Atomic uint32_t *word, int count);
    /* `wait`, for at most `ns`. Only on anchored memory. */
    void (*wait_for)(_Atomic uint32_t *word, uint32_t seen, uint64_t ns);
    /* Whether more of the calling thread's node's threads are awake than it has CPUs. */
    bool (*is_oversubscribed)(void);
    /* sched_yield, for a thread that waits. */
    void (*yield)(void);
    /* SPAN_SCRATCH_SIZE zeroed bytes for sync/wait.c, of which each node has its own at this address. */
    void *scratch;

    /* A hint: `node` is about to read the page of `address`, so send a copy with the caller's next post. */
    void (*offer)(unsigned node, const void *address);
    /* A hint, from one thread of each node: the phase that `key` names begins. Pages that it faulted on
     * before are fetched ahead. */
    void (*phase)(uint64_t key);
    /* Hints about the bytes from `first` to `last`: fetch them to this node, or send them back to the origin.
     */
    void (*prefetch)(uintptr_t first, uintptr_t last, bool to_write);
    void (*release)(uintptr_t first, uintptr_t last);
    /* A hint: send the origin every page that this node has written. */
    void (*give_back)(void);
    /* The calling thread's faults so far that had to wait for another node, and the time they took. */
    void (*thread_faults)(uint64_t *count, uint64_t *ns);
    void (*counters)(unsigned node, struct span_counters *counters);
    void (*activity)(unsigned node, struct span_activity *activity);

    /* Makes the calling thread known as that number of the team that spans; SPAN_NO_NUMBER leaves it any that
     * it has. From now on it yields its CPU when it spins in the program's code and another thread needs that
     * CPU. */
    void (*enlist)(unsigned number);
    /* For a team that reaches no barrier. One entry a node, or NULL to withdraw them. While a summons stands,
     * a thread that is elsewhere goes to its node within a few milliseconds of computing. */
    void (*summon)(const struct span_summons *summonses);

    const struct trace_recorder *recorder; /* for trace/event.h */
};

/* NULL on one machine. Set before any other thread runs. */
extern const struct span *base_span;

/* NULL unless the run is traced. It lies beside base_span, whose page every node has anyway. */
extern const struct trace_recorder *_Atomic base_trace_recorder __attribute__((visibility("hidden")));

static inline const struct trace_recorder *base_recorder(void)
{
    return atomic_load_explicit(&base_trace_recorder, memory_order_relaxed);
}

/* Sets base_span from the cluster library, if that is loaded. Call at start-up and in a fork's child. */
void base_span_find(void);

/* Puts a calibrated cost in place of the estimate. In a job, before any other thread runs. */
void base_span_set_fault_cost(uint64_t ns);

/* The cluster library's one export. NULL outside a job, as in the child of a fork. */
const struct span *openpop_cluster_span(void) __attribute__((visibility("default")));

#endif
