#include "cluster/thread.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/affinity.h"
#include "cluster/signal.h"
#include "net/activity.h"
#include "net/hub.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* A slot is a gap that catches an overflow, the stack, and the struct. */
enum {
    SLOT_SIZE = 1 << 20,
    GUARD_SIZE = 64 << 10,
    STACK_SIZE = 256 << 10,
    RESERVED_TID = -1,
    MOST_HELPERS = 8
};

_Static_assert(GUARD_SIZE + STACK_SIZE + sizeof(struct cluster_thread) <= SLOT_SIZE, "a slot holds a thread");

static bool opened[CLUSTER_MAX_THREADS];
static uint32_t slot_count;
/* At the origin, which opens its slots in order, and never uses the first again. */
static struct cluster_thread *vacant;
static _Atomic int helpers[MOST_HELPERS];
static _Atomic unsigned helper_count;

static struct cluster_thread *thread_in(uint32_t slot)
{
    return (struct cluster_thread *)(BASE_BARE_THREADS + (uintptr_t)slot * SLOT_SIZE + GUARD_SIZE +
                                     STACK_SIZE);
}

void *cluster_thread_stack_top(struct cluster_thread *thread)
{
    return thread;
}

bool cluster_thread_inside(const struct cluster_thread *thread, const struct os_context *context)
{
    return (uintptr_t)thread - os_context_sp(context) <= STACK_SIZE;
}

struct cluster_thread *cluster_thread_find(uint64_t slot)
{
    return slot < CLUSTER_MAX_THREADS && opened[slot] ? thread_in((uint32_t)slot) : NULL;
}

uint32_t cluster_thread_slot_count(void)
{
    return slot_count;
}

struct cluster_thread *cluster_thread_open(uint32_t slot)
{
    struct cluster_thread *thread = thread_in(slot);
    if (opened[slot])
        return thread;
    if (!base_bare_map_at((uintptr_t)thread - STACK_SIZE, STACK_SIZE + sizeof *thread))
        base_bare_check(-ENOMEM, "make a thread's private stack");
    opened[slot] = true;
    slot_count = BASE_MAX(slot_count, slot + 1);
    thread->self = thread;
    thread->slot = slot;
    return thread;
}

struct cluster_thread *cluster_thread_with_id(const struct cluster_thread *caller, int32_t id)
{
    if (id == 0 || id == caller->home_tid)
        return thread_in(caller->slot);
    struct cluster_thread *found = NULL;
    net_hub_lock();
    /* From the end, for the newest thread is the likeliest. */
    for (uint32_t slot = slot_count; id > 0 && !found && slot-- > 0;)
        if (atomic_load(&thread_in(slot)->tid) == id)
            found = thread_in(slot);
    net_hub_unlock();
    return found;
}

struct cluster_thread *cluster_thread_reserve(void)
{
    net_hub_lock();
    struct cluster_thread **link = &vacant;
    while (*link && atomic_load(&(*link)->tid) != 0)
        link = &(*link)->next_vacant;
    struct cluster_thread *thread = *link;
    if (thread)
        *link = thread->next_vacant;
    else if (slot_count < CLUSTER_MAX_THREADS)
        thread = cluster_thread_open(slot_count);
    net_hub_unlock();
    return thread;
}

void cluster_thread_vacate(struct cluster_thread *thread)
{
    if (thread->slot == 0)
        return;
    net_hub_lock();
    thread->next_vacant = vacant;
    vacant = thread;
    net_hub_unlock();
}

static void attach(struct cluster_thread *thread)
{
    os_set_private_pointer(thread);
    atomic_store(&thread->tid, (int32_t)OS_RAW(SYS_set_tid_address, &thread->tid));
    thread->thread_pointer = os_thread_pointer();
    stack_t stack = {.ss_sp = (char *)thread - STACK_SIZE, .ss_size = STACK_SIZE};
    base_bare_check(OS_RAW(SYS_sigaltstack, &stack, NULL), "set a signal stack");
    base_bare_check(OS_RAW(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, os_raw_begin,
                           os_raw_end - os_raw_begin, NULL),
                    "intercept system calls (Syscall User Dispatch needs Linux 5.11)");
}

void cluster_thread_attach(struct cluster_thread *thread)
{
    OS_RAW(SYS_get_robust_list, 0, &thread->robust.head, &(size_t){0});
    attach(thread);
    net_hub_count_awake(1);
}

static void begin(void *slot)
{
    struct cluster_thread *thread = slot;
    attach(thread);
    net_hub_lock();
    cluster_affinity_begin(thread);
    net_hub_unlock();
    /* A twin inherits this from whichever thread served its first message. */
    if (net_node != 0)
        net_hub_be_prompt(false);
    else
        thread->home_tid = atomic_load(&thread->tid);
    cluster_signal_block_programs();
    os_trap(OS_TRAP_NUMBER, CLUSTER_TRAP_BEGIN, 0, 0);
}

static long spawn_quietly(unsigned long flags, void *stack_top, _Atomic int32_t *for_parent,
                          void (*entry)(void *), void *argument)
{
    /* The child must take no signal before it has a slot. But one that ends the program must do so during a
     * vfork. */
    uint64_t blocked = flags & CLONE_VFORK ? cluster_signal_intercepted() : UINT64_MAX, before = 0;
    OS_RAW(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    long child = os_raw_spawn(flags, stack_top, for_parent, entry, argument);
    OS_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return child;
}

long cluster_thread_spawn(struct cluster_thread *thread, unsigned long flags, _Atomic int32_t *for_parent)
{
    /* It wants a CPU from now on, or its creator would poll on the only one. After a vfork, the child's count
     * stands for its parent's. */
    int awake = flags & CLONE_VFORK ? 0 : 1;
    net_hub_count_awake(awake);
    atomic_store(&thread->tid, RESERVED_TID);
    long tid = spawn_quietly(flags, cluster_thread_stack_top(thread), for_parent, begin, thread);
    if (tid < 0)
        net_hub_count_awake(-awake);
    if (tid < 0 || !awake)
        atomic_store(&thread->tid, 0);
    else
        atomic_compare_exchange_strong(&thread->tid, &(int32_t){RESERVED_TID}, (int32_t)tid);
    return tid;
}

static void serve(void *unused)
{
    (void)unused;
    net_hub_serve();
}

static void *service_stack(void)
{
    return (char *)base_bare_map(STACK_SIZE) + STACK_SIZE;
}

void cluster_thread_serve_here(void)
{
    os_call_on_stack(serve, NULL, service_stack());
}

void cluster_thread_spawn_helper(void (*entry)(void *))
{
    long tid = base_bare_check(spawn_quietly(CLUSTER_THREAD_FLAGS, service_stack(), NULL, entry, NULL),
                               "start a thread of its own");
    helpers[helper_count++ % MOST_HELPERS] = (int)tid;
}

bool cluster_thread_is_helper(int tid)
{
    for (unsigned i = 0; i < MOST_HELPERS; i++)
        if (tid > 0 && helpers[i] == tid)
            return true;
    return false;
}

unsigned cluster_thread_helper_count(void)
{
    return helper_count;
}

void cluster_thread_spawn_service(void)
{
    cluster_thread_spawn_helper(serve);
}

void cluster_thread_set_working(struct cluster_thread *thread, bool working)
{
    if (thread->working != working)
        net_activity_count_working(working ? 1 : -1);
    thread->working = working;
    thread->leaving &= working;
    if (working)
        cluster_watch_resume(thread);
}

long cluster_thread_block(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    dsm_let_go(&thread->dsm);
    net_hub_count_awake(-1);
    long result = os_raw_call_unless(&thread->interrupted, number, arguments);
    net_hub_count_awake(1);
    return result;
}

struct entry {
    void (*function)(void *);
    void *argument;
};

static void enter_inside(void *argument)
{
    struct entry entry = *(const struct entry *)argument;
    struct cluster_thread *thread = cluster_self();
    cluster_thread_set_working(thread, false);
    entry.function(entry.argument);
    cluster_thread_set_working(thread, true);
}

void cluster_thread_enter(void (*function)(void *), void *argument)
{
    struct cluster_thread *thread = cluster_self();
    os_call_on_stack(enter_inside, &(struct entry){function, argument}, cluster_thread_stack_top(thread));
    if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        cluster_signal_take_deferred();
}
