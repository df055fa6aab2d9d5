/* The program's threads, as the cluster library knows them.
 *
 * Every thread is a real thread of the origin, its home, where its signals and system calls belong. Its
 * stack, TLS and libc's record of it are shared memory, so it is no more than its registers: to move it, send
 * them to its twin on another node, and park. Each has a slot at the same private address on every node, with
 * a stack on which all of this library runs.
 *
 * A thread uses its own slot only, unless a field says otherwise. */
#ifndef OPENPOP_PROCESS_THREAD_H
#define OPENPOP_PROCESS_THREAD_H

#include "common/arch/context.h"
#include "common/trace/course.h"
#include "node/coherence/driver.h"
#include "node/process/cpus.h"
#include "node/process/watch.h"

#define PROCESS_MAX_THREADS 32768
#define PROCESS_MAX_FUTEXES 128 /* in one futex_waitv */
#define PROCESS_REPLY_SIZE 128
#define PROCESS_SCRATCH_SIZE (256 << 10)

/* The argument of the call ARCH_TRAP_NUMBER: a node to move to, or one of these. */
#define PROCESS_TRAP_BEGIN (-1)
#define PROCESS_TRAP_STAY (-2)

enum process_migration_reason {
    PROCESS_WORK,   /* go on running */
    PROCESS_CALL,   /* make a system call at home */
    PROCESS_WAIT,   /* the same, for a futex wait that a signal has cut short */
    PROCESS_FAULT,  /* repeat at home an instruction that faulted */
    PROCESS_SIGNAL, /* take a signal that waits at home */
    PROCESS_MIGRATION_REASONS
};

/* On the wire before the thread's state. */
struct process_migration_header {
    uint32_t slot;
    uint32_t seat;
    uint32_t errand;
    uint32_t signal; /* of a PROCESS_FAULT */
    uint32_t from;
    int32_t home_tid;
    uint64_t faults, fault_ns;
    uint64_t enlisted;
    uint64_t departed;         /* on the job's clock */
    uint64_t home_ns, away_ns; /* of CPU time */
    struct trace_course course;
    struct process_cpu_set affinity;
};

struct process_thread {
    struct process_thread *self; /* for arch_private_pointer */
    uint32_t slot;
    _Atomic int32_t tid; /* of the kernel thread on this node; the kernel clears it when that has ended */
    int32_t home_tid;
    unsigned seat; /* where it goes back to after an errand */
    uintptr_t thread_pointer;
    struct coherence_thread dsm;
    uint32_t space_generation; /* at the last fault outside shared memory */
    uint64_t shuffle;          /* a random number generator */
    bool prompt;
    bool working;      /* counted as being in the program's code */
    uint32_t enlisted; /* 1 + its number in the team that spans, or 0 */
    struct process_watch watch;
    struct trace_course course;
    struct process_offer {
        unsigned node; /* 0 if there is none */
        uintptr_t address;
    } offer;

    /* Any thread. */
    struct process_usage {
        _Atomic uint64_t away_ns; /* at home: its CPU time on other nodes, as far as is known */
        uint64_t sampled_ns;      /* of that, what a profiling timer has sent it signals for */
        uint64_t offset;          /* elsewhere: away_ns less the twin's clock, while `counting` */
        _Atomic bool counting;
        _Atomic bool timed; /* at home: a timer has been made on its clock */
    } usage;

    /* A signal arrived inside this library, and was put off. Set by the thread's own signal handler. */
    _Atomic uint32_t interrupted;

    /* At home only. */
    _Atomic uint64_t mask; /* as the program believes it */
    uint64_t saved_mask;   /* to be restored after the handler that ended a sigsuspend */
    bool has_saved_mask;
    bool borrowed; /* a vfork child: it has our memory, and its own signal handlers */
    stack_t signal_stack;
    struct process_pending {
        _Atomic uint64_t held;     /* the signals in held_info and signal_queue */
        _Atomic uint64_t awaited;  /* by a call such as sigwait or sigsuspend */
        _Atomic uint64_t directed; /* those of ours that another thread is about to queue for this one */
        unsigned queue_length;
        siginfo_t held_info[SIGSYS + 1];
    } pending;
    volatile bool leaving; /* the library, or just entering it again: too late to deliver what is pending */
    bool guarded;          /* while it leaves, real-time signals are blocked */
    struct process_haste {
        uint64_t left, handled; /* when it last departed, and last returned from a handler */
        bool travelled;         /* since that return */
        bool overtaken;         /* and a signal cut its time away short */
        unsigned count;         /* of such trips in a row */
        uint64_t stay_until;
        bool staying; /* it has not gone back to its seat for that reason */
    } haste;
    int32_t *clear_tid;
    struct process_robust {
        uintptr_t head; /* of the program's list */
        struct robust_list_head private_head;
        bool noted;
    } robust;
    uintptr_t fault_pc; /* of the last PROCESS_FAULT, which was on fault_node */
    unsigned fault_node;
    void *overflow; /* scratch memory beyond `scratch` */

    /* Written by message handlers, under the hub's lock, each before it signals its event. */
    _Atomic uint32_t arrival_event, reply_event, futex_event, vector_event;
    _Atomic bool arrived;
    _Atomic bool resident;
    bool chose_cpus;                 /* the program set its mask, and not the runtime */
    struct process_cpu_set affinity; /* the program's mask; empty for all of the job's CPUs */
    struct process_cpu_set binding;  /* the runtime's, in this machine's numbers, or empty */
    unsigned asked;                  /* 1 + the node whose reply it awaits, or 0 */
    struct process_migration_header passport;
    uint64_t reply[PROCESS_REPLY_SIZE / sizeof(uint64_t)];
    struct arch_state inbox;

    /* At the origin, under the hub's lock. */
    struct process_thread *next_vacant;
    struct process_sleeper {
        struct process_sleeper *next, *previous;
        struct process_thread *thread;
        uint64_t ticket; /* rises along the queue; 0 outside it */
        uintptr_t key;
        uintptr_t mutex; /* to which it expects to be requeued, or 0 */
        uint32_t bits;   /* once it is woken, the waker's */
        unsigned node;
    } sleepers[PROCESS_MAX_FUTEXES];

    siginfo_t signal_queue[ARCH_SIGNAL_MAX];
    struct arch_state outbox;
    _Alignas(4096) char scratch[PROCESS_SCRATCH_SIZE];
};

static inline struct process_thread *process_self(void)
{
    return arch_private_pointer();
}

/* Lock held. NULL if that slot was never used on this node. */
struct process_thread *process_thread_find(uint64_t slot);
/* Lock held. No slot from this one on was ever used on this node. */
uint32_t process_thread_slot_count(void);
/* Lock held. */
struct process_thread *process_thread_open(uint32_t slot);
/* At the origin. The program's thread that has this id, which for 0 is `caller`, or NULL. */
struct process_thread *process_thread_with_id(const struct process_thread *caller, int32_t id);
/* At the origin. A slot that no thread has, or NULL. */
struct process_thread *process_thread_reserve(void);
/* For a slot whose kernel thread has ended, or is about to. */
void process_thread_vacate(struct process_thread *thread);

void *process_thread_stack_top(struct process_thread *thread);
bool process_thread_inside(const struct process_thread *thread, const struct arch_context *context);

/* Gives the calling kernel thread this slot, and begins to intercept its system calls. */
void process_thread_attach(struct process_thread *thread);
/* Makes a kernel thread that waits for a state to arrive in the slot. Returns as clone(2) does, which also
 * writes `for_parent`. */
long process_thread_spawn(struct process_thread *thread, unsigned long flags, _Atomic int32_t *for_parent);
#define PROCESS_THREAD_FLAGS                                                                                 \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
/* The service thread: a new one at the origin, and the first one elsewhere, which never returns. */
void process_thread_serve_here(void);
void process_thread_spawn_service(void);
/* Another of our own, which has no slot and takes no signal. `entry` must not return. */
void process_thread_spawn_helper(void (*entry)(void *));
bool process_thread_is_helper(int tid);
unsigned process_thread_helper_count(void);

void process_thread_set_working(struct process_thread *thread, bool working);

/* Makes a system call that may block, on memory that is this node's alone. Returns ARCH_RAW_RESTART if a
 * signal comes first. */
long process_thread_block(struct process_thread *thread, long number,
                          const long arguments[ARCH_RAW_ARGUMENTS]);

/* Runs `function` on the private stack. For code that the runtime calls. */
void process_thread_enter(void (*function)(void *), void *argument);

#endif
