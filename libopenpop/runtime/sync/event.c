#include "runtime/sync/event.h"

#include <limits.h>

#include "common/base/futex.h"

void sync_event_wake(_Atomic uint32_t *event)
{
    /* Whoever has set the sleeper bit either sleeps already or will find the word changed. The count must
     * rise too, or a second thread could set the bit again and the first would miss the change. */
    uint32_t found = atomic_load_explicit(event, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(event, &found, (found & ~JOB_EVENT_SLEEPER) + JOB_EVENT_STEP))
        continue;
    sync_wake(event, INT_MAX);
}

/* Returns false if the event has changed. */
static bool mark_sleeper(_Atomic uint32_t *event, uint32_t seen)
{
    uint32_t found = seen & ~JOB_EVENT_SLEEPER;
    uint32_t marked = seen | JOB_EVENT_SLEEPER;
    return atomic_compare_exchange_strong(event, &found, marked) || found == marked;
}

void sync_event_sleep(_Atomic uint32_t *event, uint32_t seen)
{
    if (mark_sleeper(event, seen))
        sync_sleep(event, seen | JOB_EVENT_SLEEPER);
}

void sync_event_sleep_for(_Atomic uint32_t *event, uint32_t seen, uint64_t ns)
{
    if (!mark_sleeper(event, seen))
        return;
    if (job_current)
        job_current->messages.wait_for(event, seen | JOB_EVENT_SLEEPER, ns);
    else
        base_futex_wait_for(event, seen | JOB_EVENT_SLEEPER, ns);
}

void sync_progress_wait(_Atomic uint64_t *progress, uint64_t value, _Atomic uint32_t *event)
{
    struct sync_spin spin = {0};
    while (atomic_load_explicit(progress, memory_order_acquire) < value) {
        if (sync_spin_step(&spin))
            continue;
        uint32_t marked = atomic_fetch_or(event, JOB_EVENT_SLEEPER) | JOB_EVENT_SLEEPER;
        if (atomic_load(progress) < value)
            sync_sleep(event, marked);
    }
}
