#include "runtime/task/deque.h"

#include "runtime/task/memory.h"

#define FIRST_CAPACITY 64

static struct task **slot_of(const struct task_deque *deque, int64_t index)
{
    return &deque->slots[index & (deque->capacity - 1)];
}

unsigned task_deque_steal(struct task_deque *deque, const struct task_theft *theft)
{
    int64_t top = atomic_load(&deque->top);
    int64_t length = atomic_load(&deque->bottom) - top;
    if (length <= 0)
        return 0;
    if (theft->patient)
        sync_lock_acquire(&deque->lock);
    else if (!sync_lock_try(&deque->lock))
        return 0;

    top = atomic_load_explicit(&deque->top, memory_order_relaxed);
    int64_t wanted = BASE_MIN((length + 1) / 2, (int64_t)theft->limit);
    atomic_store(&deque->claim, top + wanted);
    length = atomic_load(&deque->bottom) - top;
    wanted = BASE_MIN(wanted, length);

    unsigned taken = 0;
    for (; taken < wanted; taken++) {
        struct task *task = theft->tasks[taken] = *slot_of(deque, top + taken);
        if (!theft->accepts(task, theft->thief) || (taken > 0 && !theft->joins(task, theft->tasks[0])))
            break;
        /* The tasks are in another core's cache: overlap the misses. */
        for (int64_t i = 2; taken == 1 && i < wanted; i++) {
            __builtin_prefetch(*slot_of(deque, top + i));
            __builtin_prefetch((char *)*slot_of(deque, top + i) + ARCH_CACHE_LINE / 2);
        }
    }

    atomic_store_explicit(&deque->claim, top + taken, memory_order_release);
    atomic_store_explicit(&deque->top, top + taken, memory_order_release);
    sync_lock_release(&deque->lock);
    return taken;
}

struct task *task_deque_extract(struct task_deque *deque, const struct task_theft *theft, int64_t first)
{
    if (task_deque_is_empty(deque))
        return NULL;
    sync_lock_acquire(&deque->lock);
    atomic_store(&deque->claim, INT64_MAX);
    int64_t top = atomic_load_explicit(&deque->top, memory_order_relaxed);
    int64_t bottom = atomic_load(&deque->bottom);
    int64_t index = BASE_MAX(top, first);
    while (index < bottom && !theft->accepts(*slot_of(deque, index), theft->thief))
        index++;
    struct task *task = NULL;
    if (index < bottom) {
        task = *slot_of(deque, index);
        for (; index > top; index--)
            *slot_of(deque, index) = *slot_of(deque, index - 1);
        top++;
    }
    atomic_store_explicit(&deque->claim, top, memory_order_release);
    atomic_store_explicit(&deque->top, top, memory_order_release);
    sync_lock_release(&deque->lock);
    return task;
}

bool task_deque_contest(struct task_deque *deque, int64_t index)
{
    sync_lock_acquire(&deque->lock);
    bool won = atomic_load_explicit(&deque->top, memory_order_relaxed) <= index;
    if (!won)
        atomic_store_explicit(&deque->bottom, index + 1, memory_order_release);
    sync_lock_release(&deque->lock);
    return won;
}

void task_deque_grow(struct task_deque *deque)
{
    int64_t capacity = deque->capacity ? 2 * deque->capacity : FIRST_CAPACITY;
    struct task **slots = task_memory((size_t)capacity * sizeof(struct task *), ARCH_CACHE_LINE);
    struct task **old = deque->slots;

    sync_lock_acquire(&deque->lock);
    int64_t bottom = task_deque_bottom(deque);
    for (int64_t i = atomic_load_explicit(&deque->top, memory_order_relaxed); i < bottom; i++)
        slots[i & (capacity - 1)] = old[i & (deque->capacity - 1)];
    deque->slots = slots;
    deque->capacity = capacity;
    sync_lock_release(&deque->lock);
    heap_free(old);
}

void task_deque_destroy(struct task_deque *deque)
{
    heap_free(deque->slots);
}
