/* The descriptor of each of the program's threads.
 *
 * Every thread is a kernel thread of the origin, its home, which makes its system calls and takes its
 * signals. Its stack and TLS are shared memory, so it migrates by sending its registers to its proxy thread
 * on another node (process/migrate.h). It has a slot at the same private address on every node. The slot
 * holds the descriptor and the private stack, on which all of the node library runs.
 *
 * A thread uses only its own descriptor, unless a field says otherwise. Throughout the node library "the
 * lock" is the progress engine's. */
#ifndef OPENPOP_THREAD_THREAD_H
#define OPENPOP_THREAD_THREAD_H

#include "common/arch/context.h"
#include "common/spin/detector.h"
#include "common/trace/timing.h"
#include "node/coherence/driver.h"
#include "node/thread/cpus.h"
#include "node/transport/model.h"

#define THREAD_MAX_SLOTS 32768
#define THREAD_MAX_FUTEXES 128 /* in one futex_waitv */
#define THREAD_REPLY_SIZE 256
#define THREAD_STACK_SIZE (256 << 10)
#define THREAD_SCRATCH_SIZE (256 << 10)

/* The argument of the call ARCH_TRAP_NUMBER is a node to migrate to, or one of these. */
#define THREAD_TRAP_BEGIN (-1)
#define THREAD_TRAP_STAY (-2)

/* An emulated system call returns this to have the call forwarded to the kernel, which never returns it. */
#define THREAD_NOT_EMULATED (-513)

/* Every reason but the first leads home. */
enum thread_migration_reason {
    THREAD_FOR_WORK,   /* to go on running */
    THREAD_FOR_CALL,   /* to make a system call */
    THREAD_FOR_WAIT,   /* to restart or to fail a futex wait that a signal has interrupted */
    THREAD_FOR_FAULT,  /* to repeat an instruction that faulted */
    THREAD_FOR_SIGNAL, /* to take a pending signal */
    THREAD_MIGRATION_REASONS
};

/* Precedes the thread's registers in a migration message. */
struct thread_migration_header {
    uint32_t slot;
    char selector; /* of Syscall User Dispatch */
    uint32_t assigned_node;
    uint32_t reason;
    uint32_t signal; /* of a THREAD_FOR_FAULT */
    uint32_t from;
    int32_t home_tid;
    uint64_t faults, fault_ns;
    uint64_t team_number;
    uint64_t departed;         /* on the job's clock */
    uint64_t home_ns, away_ns; /* of CPU time */
    struct trace_timing timing;
    struct thread_cpus affinity;
};

struct thread {
    struct thread *self; /* for arch_private_pointer */
    uint32_t slot;
    char selector;       /* of Syscall User Dispatch */
    _Atomic int32_t tid; /* of the kernel thread on this node; the kernel clears it when that has ended */
    int32_t home_tid;
    unsigned assigned_node; /* to which it returns after a system call or a signal */
    uintptr_t thread_pointer;
    struct coherence_thread coherence;
    uint32_t space_generation; /* at the last fault outside shared memory */
    bool prompt;               /* it has short time slices */
    bool working;              /* counted as being in the program's code */
    uint32_t team_number;      /* 1 + its number in the team that spans nodes, or 0 */
    struct spin_detector spin;
    bool ticked;               /* by that detector, since forced migration last looked */
    _Atomic bool is_placed;    /* as forced migration now wants it */
    unsigned needless_ticks;   /* in a row */
    _Atomic bool ticks_slowly; /* any thread may change it, under the lock */
    struct trace_timing timing;
    /* For collective/turns.c. Phases go by their serial numbers. */
    struct thread_turn {
        uint32_t updated_in; /* the last phase in which it faulted at an update */
        uint32_t waits_in;   /* the phase in which it counts as waiting, or 0 */
        uint64_t since_ns;   /* its CPU time after its last fault since that update, or 0 */
    } turn;

    /* Any thread. */
    struct thread_usage {
        _Atomic uint64_t away_ns; /* at home: its CPU time on other nodes, as far as is known */
        uint64_t sampled_ns;      /* the part of that for which a profiling timer has sent it signals */
        uint64_t offset;          /* elsewhere: away_ns less the proxy thread's clock, while `counting` */
        _Atomic bool counting;
        _Atomic bool timed; /* at home: a timer has been made on its clock */
    } usage;

    /* A signal arrived inside the node library and was deferred. Set by the thread's own signal handler. */
    _Atomic uint32_t interrupted;

    /* At home only. */
    _Atomic uint64_t mask; /* of signals, as the program sees it */
    uint64_t saved_mask;   /* to be restored after the handler that ended a sigsuspend */
    bool has_saved_mask;
    bool is_vfork_child; /* it shares the program's memory, but has its own signal handlers */
    stack_t signal_stack;
    struct thread_pending {
        _Atomic uint64_t held;     /* the signals in held_info and signal_queue */
        _Atomic uint64_t awaited;  /* by a call such as sigwait or sigsuspend */
        _Atomic uint64_t directed; /* reserved signals that another thread is about to queue for this one */
        unsigned queue_length;
        siginfo_t held_info[SIGSYS + 1];
    } pending;
    volatile bool leaving; /* it has passed the point at which the node library delivers pending signals */
    bool guarded;          /* real-time signals are blocked while it is `leaving` */
    /* Detects signals that come faster than the thread can migrate. */
    struct thread_storm {
        uint64_t left, handled; /* when it last departed, and last returned from a handler */
        bool travelled;         /* since that return */
        bool overtaken;         /* and a signal cut its time away short */
        unsigned count;         /* of such trips in a row */
        uint64_t stay_until;
        bool staying; /* at home for that reason, though it is assigned to another node */
    } storm;
    int32_t *clear_tid;
    struct thread_robust {
        uintptr_t head; /* of the program's list */
        struct robust_list_head private_head;
        bool noted; /* private_head is up to date */
    } robust;
    uintptr_t fault_pc; /* of the last THREAD_FOR_FAULT, which was on fault_node */
    unsigned fault_node;
    void *overflow; /* scratch memory beyond `scratch` */

    /* Written by message handlers, under the lock, each before it signals its event. */
    _Atomic uint32_t arrival_event, reply_event, futex_event, vector_event;
    _Atomic bool arrived;
    _Atomic bool resident;
    bool chose_cpus;                          /* the program set its mask, and not the runtime */
    struct thread_cpus affinity;              /* the program's mask; empty for all of the job's CPUs */
    struct thread_cpus binding;               /* the runtime's, in this machine's numbers, or empty */
    unsigned asked;                           /* 1 + the node whose reply it awaits, or 0 */
    struct thread_migration_header migration; /* by which it last arrived */
    uint64_t reply[THREAD_REPLY_SIZE / sizeof(uint64_t)];
    struct arch_state inbox;

    /* At the origin, under the lock. */
    struct thread *next_vacant;
    struct thread_sleeper {
        struct thread_sleeper *next, *previous;
        struct thread *thread;
        uint64_t sequence; /* rises along the futex queue; 0 outside it */
        uintptr_t key;
        uintptr_t mutex; /* to which it expects to be requeued, or 0 */
        uint32_t bits;   /* once it is woken, the waker's */
        unsigned node;
    } sleepers[THREAD_MAX_FUTEXES];

    siginfo_t signal_queue[ARCH_SIGNAL_MAX];
    struct arch_state outbox;
    _Alignas(4096) char scratch[THREAD_SCRATCH_SIZE];
};

/* Whether threads have descriptors. False outside a job, and in the child of a fork. */
extern bool thread_in_job;
/* The job, as the launcher has described it. */
extern struct job_launch thread_launch;

static inline struct thread *thread_self(void)
{
    return arch_private_pointer();
}

/* That of the thread whose private stack the caller is on; NULL for a helper thread. */
char *thread_own_selector(void);

/* The child of a vfork would take its turn with it into the next program. */
static inline bool thread_is_modelled(const struct thread *thread)
{
    return BASE_UNLIKELY(transport_is_modelled) && !thread->is_vfork_child;
}

static inline void *thread_stack_top(struct thread *thread)
{
    return thread;
}

/* Whether the context is on the thread's private stack. */
static inline bool thread_is_in_library(const struct thread *thread, const struct arch_context *context)
{
    return (uintptr_t)thread - arch_context_sp(context) <= THREAD_STACK_SIZE;
}

/* Lock held. NULL if that slot was never used on this node. */
struct thread *thread_find(uint64_t slot);
/* Lock held. No slot from this one on was ever used on this node. */
uint32_t thread_slot_count(void);
/* Lock held. Maps the slot if this is its first use. */
struct thread *thread_open(uint32_t slot);
/* At the origin. The program's thread that has this id, which for 0 is `caller`, or NULL. */
struct thread *thread_with_id(const struct thread *caller, int32_t id);
/* At the origin. A slot that no thread has, or NULL. */
struct thread *thread_reserve(void);
/* For a slot whose kernel thread has ended, or is about to. */
void thread_vacate(struct thread *thread);

/* Makes a system call that may block, on memory that the kernel can use as it is. Returns
 * ARCH_SYSCALL_RESTART if a signal comes first. */
long thread_block(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* On the program's stack, after a call into the node library that has left `interrupted` set. */
void thread_take_deferred_signal(void);

/* Changes the kernel's signal mask for the calling thread, as sigprocmask does, and returns the old one. */
static inline uint64_t thread_sigmask(int how, uint64_t mask)
{
    uint64_t old = 0;
    ARCH_SYSCALL(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

#endif
