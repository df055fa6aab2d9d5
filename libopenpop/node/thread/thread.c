#include "node/thread/thread.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/transport/progress.h"

/* A slot holds a guard gap, the private stack and the descriptor. */
#define SLOT_SIZE (1 << 20)
#define GUARD_SIZE (64 << 10)

_Static_assert(GUARD_SIZE + THREAD_STACK_SIZE + sizeof(struct thread) <= SLOT_SIZE, "a slot holds a thread");

bool thread_in_job;
struct job_launch thread_launch;

static bool opened[THREAD_MAX_SLOTS];
static uint32_t slot_count;
/* The slots that are free for reuse, at the origin. The main thread's slot is never among them. */
static struct thread *vacant;

static struct thread *thread_in(uint32_t slot)
{
    return (struct thread *)(FREESTANDING_THREADS + (uintptr_t)slot * SLOT_SIZE + GUARD_SIZE +
                             THREAD_STACK_SIZE);
}

struct thread *thread_find(uint64_t slot)
{
    return slot < THREAD_MAX_SLOTS && opened[slot] ? thread_in((uint32_t)slot) : NULL;
}

char *thread_own_selector(void)
{
    uintptr_t slot = ((uintptr_t)__builtin_frame_address(0) - FREESTANDING_THREADS) / SLOT_SIZE;
    return slot < THREAD_MAX_SLOTS ? &thread_in((uint32_t)slot)->selector : NULL;
}

uint32_t thread_slot_count(void)
{
    return slot_count;
}

struct thread *thread_open(uint32_t slot)
{
    struct thread *thread = thread_in(slot);
    if (opened[slot])
        return thread;
    if (!freestanding_map_at((uintptr_t)thread - THREAD_STACK_SIZE, THREAD_STACK_SIZE + sizeof *thread))
        freestanding_check(-ENOMEM, "make a thread's private stack");
    opened[slot] = true;
    slot_count = BASE_MAX(slot_count, slot + 1);
    thread->self = thread;
    thread->slot = slot;
    return thread;
}

struct thread *thread_with_id(const struct thread *caller, int32_t id)
{
    if (id == 0 || id == caller->home_tid)
        return thread_in(caller->slot);
    struct thread *found = NULL;
    transport_progress_lock();
    /* From the end, for the newest thread is the likeliest. */
    for (uint32_t slot = slot_count; id > 0 && !found && slot-- > 0;)
        if (atomic_load(&thread_in(slot)->tid) == id)
            found = thread_in(slot);
    transport_progress_unlock();
    return found;
}

struct thread *thread_reserve(void)
{
    transport_progress_lock();
    struct thread **link = &vacant;
    while (*link && atomic_load(&(*link)->tid) != 0)
        link = &(*link)->next_vacant;
    struct thread *thread = *link;
    if (thread)
        *link = thread->next_vacant;
    else if (slot_count < THREAD_MAX_SLOTS)
        thread = thread_open(slot_count);
    transport_progress_unlock();
    return thread;
}

void thread_vacate(struct thread *thread)
{
    if (thread->slot == 0)
        return;
    transport_progress_lock();
    thread->next_vacant = vacant;
    vacant = thread;
    transport_progress_unlock();
}

long thread_block(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    coherence_release_holds(&thread->coherence);
    transport_progress_count_awake(-1);
    long result = thread_is_modelled(thread) ? transport_model_call(&thread->interrupted, number, arguments)
                                             : arch_syscall_unless(&thread->interrupted, number, arguments);
    transport_progress_count_awake(1);
    return result;
}

/* The return from the trap delivers the signal and sets the mask, on whichever node the thread is by then. */
void thread_take_deferred_signal(void)
{
    thread_sigmask(SIG_UNBLOCK, ARCH_SIGNAL_BIT(SIGSYS));
    arch_trap(ARCH_TRAP_NUMBER, THREAD_TRAP_STAY, 0, 0);
}
