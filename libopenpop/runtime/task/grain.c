#include "runtime/task/grain.h"

/* A stolen task that took less, its cache misses included, may have been small. */
#define SUSPECT_NS 3000
/* What it costs the creator to have a task stolen. */
#define BREAK_EVEN_NS 150
/* The times between reads of the creator's count, each of which costs the creator a cache miss. */
#define FIRST_PERIOD_NS 2000
#define LAST_PERIOD_NS 16000
/* After this time the thief tries the other victims, where larger tasks may be waiting. */
#define MAX_OBSERVE_NS 1000000
/* After an observation that gained nothing, up to this many samples pass before the next. */
#define MAX_BACKOFF 256

/* Returns whether the creator ran its tasks fast enough for the period to reach its maximum. */
static bool observe(const struct task_grain *grain, bool (*over)(const void *), const void *subject)
{
    struct task_slot *creator = grain->home;
    uint64_t now = base_clock_ns();
    uint64_t end = now + MAX_OBSERVE_NS;
    uint64_t period = FIRST_PERIOD_NS;
    uint32_t kept = atomic_load_explicit(&creator->kept, memory_order_relaxed);
    for (; now < end && !over(subject); period = BASE_MIN(2 * period, LAST_PERIOD_NS)) {
        /* Another thief may have withdrawn the request. */
        if (atomic_load_explicit(&creator->keeps, memory_order_relaxed) != grain->parent)
            atomic_store_explicit(&creator->keeps, grain->parent, memory_order_relaxed);
        uint64_t began = now;
        do {
            arch_cpu_relax();
            now = base_clock_ns();
        } while (now - began < period && !over(subject));
        uint32_t before = kept;
        kept = atomic_load_explicit(&creator->kept, memory_order_relaxed);
        if ((uint64_t)(kept - before) * BREAK_EVEN_NS < now - began)
            break;
    }
    atomic_store_explicit(&creator->keeps, NULL, memory_order_relaxed);
    return period == LAST_PERIOD_NS;
}

void task_grain_judge(struct task_slot *own, struct task_grain *grain, bool (*over)(const void *),
                      const void *subject)
{
    task_grain_pause(grain);
    bool suspect = grain->busy_ns < (uint64_t)grain->count * SUSPECT_NS;
    grain->busy_ns = 0;
    grain->count = 0;
    if (!suspect)
        return;
    if (own->observe_delay > 0) {
        own->observe_delay--;
        return;
    }
    bool paid = observe(grain, over, subject);
    own->observe_backoff = paid ? 0 : BASE_MIN(2 * own->observe_backoff + 1, MAX_BACKOFF);
    own->observe_delay = own->observe_backoff;
    own->victim = (own->victim + 1) % own->pool->slot_count;
}
