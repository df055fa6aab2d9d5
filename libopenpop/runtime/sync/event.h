/* Event counts, in the format of job/messages.h: the number of signals, above a bit that is set if a thread
 * sleeps. Any thread.
 *
 * A waiter reads the event, then tests its condition, then waits for the event to change. A signaller makes
 * the condition true, then signals. The word must outlive the signal, which may still be running after the
 * waiter has seen its condition and left. */
#ifndef OPENPOP_SYNC_EVENT_H
#define OPENPOP_SYNC_EVENT_H

#include "common/base/compiler.h"
#include "common/job/job.h"
#include "runtime/sync/wait.h"

/* Acquires what came before sync_event_signal. */
static inline uint32_t sync_event_read(_Atomic uint32_t *event)
{
    return atomic_load_explicit(event, memory_order_acquire) & ~JOB_EVENT_SLEEPER;
}

void sync_event_wake(_Atomic uint32_t *event);

static inline void sync_event_signal(_Atomic uint32_t *event)
{
    if (BASE_UNLIKELY(atomic_fetch_add_explicit(event, JOB_EVENT_STEP, memory_order_release) &
                      JOB_EVENT_SLEEPER))
        sync_event_wake(event);
}

/* Wakes only one sleeper. The others sleep until the next signal. */
static inline void sync_event_signal_one(_Atomic uint32_t *event)
{
    if (atomic_fetch_add(event, JOB_EVENT_STEP) & JOB_EVENT_SLEEPER)
        sync_wake(event, 1);
}

/* Sleeps unless the event has had a signal since `seen`. May return early. */
void sync_event_sleep(_Atomic uint32_t *event, uint32_t seen);
/* The same for at most `ns`. In a job, only on a node-local event. */
void sync_event_sleep_for(_Atomic uint32_t *event, uint32_t seen, uint64_t ns);

/* One step of a wait: it spins briefly, or sleeps once spinning is over. */
static inline void sync_event_pause(_Atomic uint32_t *event, uint32_t seen, struct sync_spin *spin)
{
    if (!sync_spin_step(spin))
        sync_event_sleep(event, seen);
}

/* For a counter that rises far more often than anyone sleeps on it. The event is written only for a sleeper.
 */
static inline void sync_progress_set(_Atomic uint64_t *progress, uint64_t value, _Atomic uint32_t *event)
{
    /* Both accesses are sequentially consistent, as in sync_progress_wait, so one side sees the other. */
    atomic_store(progress, value);
    if (BASE_UNLIKELY(atomic_load(event) & JOB_EVENT_SLEEPER))
        sync_event_signal(event);
}

/* Returns when `progress` is at least `value`, and acquires what came before that sync_progress_set. */
void sync_progress_wait(_Atomic uint64_t *progress, uint64_t value, _Atomic uint32_t *event);

#endif
