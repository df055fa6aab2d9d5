#include "node/process/thread.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/affinity.h"
#include "node/process/signal.h"
#include "node/transport/activity.h"
#include "node/transport/progress.h"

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

_Static_assert(GUARD_SIZE + STACK_SIZE + sizeof(struct process_thread) <= SLOT_SIZE, "a slot holds a thread");

static bool opened[PROCESS_MAX_THREADS];
static uint32_t slot_count;
/* At the origin, which opens its slots in order, and never uses the first again. */
static struct process_thread *vacant;
static _Atomic int helpers[MOST_HELPERS];
static _Atomic unsigned helper_count;

static struct process_thread *thread_in(uint32_t slot)
{
    return (struct process_thread *)(FREESTANDING_THREADS + (uintptr_t)slot * SLOT_SIZE + GUARD_SIZE +
                                     STACK_SIZE);
}

void *process_thread_stack_top(struct process_thread *thread)
{
    return thread;
}

bool process_thread_inside(const struct process_thread *thread, const struct arch_context *context)
{
    return (uintptr_t)thread - arch_context_sp(context) <= STACK_SIZE;
}

struct process_thread *process_thread_find(uint64_t slot)
{
    return slot < PROCESS_MAX_THREADS && opened[slot] ? thread_in((uint32_t)slot) : NULL;
}

uint32_t process_thread_slot_count(void)
{
    return slot_count;
}

struct process_thread *process_thread_open(uint32_t slot)
{
    struct process_thread *thread = thread_in(slot);
    if (opened[slot])
        return thread;
    if (!freestanding_map_at((uintptr_t)thread - STACK_SIZE, STACK_SIZE + sizeof *thread))
        freestanding_check(-ENOMEM, "make a thread's private stack");
    opened[slot] = true;
    slot_count = BASE_MAX(slot_count, slot + 1);
    thread->self = thread;
    thread->slot = slot;
    return thread;
}

struct process_thread *process_thread_with_id(const struct process_thread *caller, int32_t id)
{
    if (id == 0 || id == caller->home_tid)
        return thread_in(caller->slot);
    struct process_thread *found = NULL;
    transport_progress_lock();
    /* From the end, for the newest thread is the likeliest. */
    for (uint32_t slot = slot_count; id > 0 && !found && slot-- > 0;)
        if (atomic_load(&thread_in(slot)->tid) == id)
            found = thread_in(slot);
    transport_progress_unlock();
    return found;
}

struct process_thread *process_thread_reserve(void)
{
    transport_progress_lock();
    struct process_thread **link = &vacant;
    while (*link && atomic_load(&(*link)->tid) != 0)
        link = &(*link)->next_vacant;
    struct process_thread *thread = *link;
    if (thread)
        *link = thread->next_vacant;
    else if (slot_count < PROCESS_MAX_THREADS)
        thread = process_thread_open(slot_count);
    transport_progress_unlock();
    return thread;
}

void process_thread_vacate(struct process_thread *thread)
{
    if (thread->slot == 0)
        return;
    transport_progress_lock();
    thread->next_vacant = vacant;
    vacant = thread;
    transport_progress_unlock();
}

static void attach(struct process_thread *thread)
{
    arch_set_private_pointer(thread);
    atomic_store(&thread->tid, (int32_t)ARCH_RAW(SYS_set_tid_address, &thread->tid));
    thread->thread_pointer = arch_thread_pointer();
    stack_t stack = {.ss_sp = (char *)thread - STACK_SIZE, .ss_size = STACK_SIZE};
    freestanding_check(ARCH_RAW(SYS_sigaltstack, &stack, NULL), "set a signal stack");
    freestanding_check(ARCH_RAW(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, arch_raw_begin,
                                arch_raw_end - arch_raw_begin, NULL),
                       "intercept system calls (Syscall User Dispatch needs Linux 5.11)");
}

void process_thread_attach(struct process_thread *thread)
{
    ARCH_RAW(SYS_get_robust_list, 0, &thread->robust.head, &(size_t){0});
    attach(thread);
    transport_progress_count_awake(1);
}

static void begin(void *slot)
{
    struct process_thread *thread = slot;
    attach(thread);
    transport_progress_lock();
    process_affinity_begin(thread);
    transport_progress_unlock();
    /* A twin inherits this from whichever thread served its first message. */
    if (transport_node != 0)
        transport_progress_be_prompt(false);
    else
        thread->home_tid = atomic_load(&thread->tid);
    process_signal_block_programs();
    arch_trap(ARCH_TRAP_NUMBER, PROCESS_TRAP_BEGIN, 0, 0);
}

static long spawn_quietly(unsigned long flags, void *stack_top, _Atomic int32_t *for_parent,
                          void (*entry)(void *), void *argument)
{
    /* The child must take no signal before it has a slot. But one that ends the program must do so during a
     * vfork. */
    uint64_t blocked = flags & CLONE_VFORK ? process_signal_intercepted() : UINT64_MAX, before = 0;
    ARCH_RAW(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    long child = arch_raw_spawn(flags, stack_top, for_parent, entry, argument);
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return child;
}

long process_thread_spawn(struct process_thread *thread, unsigned long flags, _Atomic int32_t *for_parent)
{
    /* It wants a CPU from now on, or its creator would poll on the only one. After a vfork, the child's count
     * stands for its parent's. */
    int awake = flags & CLONE_VFORK ? 0 : 1;
    transport_progress_count_awake(awake);
    atomic_store(&thread->tid, RESERVED_TID);
    long tid = spawn_quietly(flags, process_thread_stack_top(thread), for_parent, begin, thread);
    if (tid < 0)
        transport_progress_count_awake(-awake);
    if (tid < 0 || !awake)
        atomic_store(&thread->tid, 0);
    else
        atomic_compare_exchange_strong(&thread->tid, &(int32_t){RESERVED_TID}, (int32_t)tid);
    return tid;
}

static void serve(void *unused)
{
    (void)unused;
    transport_progress_serve();
}

static void *service_stack(void)
{
    return (char *)freestanding_map(STACK_SIZE) + STACK_SIZE;
}

void process_thread_serve_here(void)
{
    arch_call_on_stack(serve, NULL, service_stack());
}

void process_thread_spawn_helper(void (*entry)(void *))
{
    long tid = freestanding_check(spawn_quietly(PROCESS_THREAD_FLAGS, service_stack(), NULL, entry, NULL),
                                  "start a thread of its own");
    helpers[helper_count++ % MOST_HELPERS] = (int)tid;
}

bool process_thread_is_helper(int tid)
{
    for (unsigned i = 0; i < MOST_HELPERS; i++)
        if (tid > 0 && helpers[i] == tid)
            return true;
    return false;
}

unsigned process_thread_helper_count(void)
{
    return helper_count;
}

void process_thread_spawn_service(void)
{
    process_thread_spawn_helper(serve);
}

void process_thread_set_working(struct process_thread *thread, bool working)
{
    if (thread->working != working)
        transport_activity_count_working(working ? 1 : -1);
    thread->working = working;
    thread->leaving &= working;
    if (working)
        process_watch_resume(thread);
}

long process_thread_block(struct process_thread *thread, long number,
                          const long arguments[ARCH_RAW_ARGUMENTS])
{
    coherence_let_go(&thread->dsm);
    transport_progress_count_awake(-1);
    long result = arch_raw_call_unless(&thread->interrupted, number, arguments);
    transport_progress_count_awake(1);
    return result;
}

struct entry {
    void (*function)(void *);
    void *argument;
};

static void enter_inside(void *argument)
{
    struct entry entry = *(const struct entry *)argument;
    struct process_thread *thread = process_self();
    process_thread_set_working(thread, false);
    entry.function(entry.argument);
    process_thread_set_working(thread, true);
}

void process_thread_enter(void (*function)(void *), void *argument)
{
    struct process_thread *thread = process_self();
    arch_call_on_stack(enter_inside, &(struct entry){function, argument}, process_thread_stack_top(thread));
    if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        process_signal_take_deferred();
}
