#include "runtime/task/grain.h"

/* A stolen task that took less, its cache misses included, may have been small. */
#define SUSPECT_NS 3000
/* What it costs the maker to have a task stolen. */
#define BREAK_EVEN_NS 150
/* Between looks at the maker's count, each of which costs it a cache miss. The first look comes early. */
#define FIRST_LOOK_NS 2000
#define LAST_LOOK_NS 16000
/* Then the thief looks round, starting at another victim: larger tasks may be waiting. */
#define MAX_WATCH_NS 1000000
/* After a watch that did not pay, up to this many suspect samples pass before the next. */
#define MAX_BACKOFF 256

/* Returns whether the maker kept up through at least the shorter looks. */
static bool watch(const struct task_grain *grain, bool (*over)(const void *), const void *subject)
{
    struct task_slot *maker = grain->home;
    uint64_t now = base_clock_ns();
    uint64_t end = now + MAX_WATCH_NS;
    uint64_t period = FIRST_LOOK_NS;
    uint32_t kept = atomic_load_explicit(&maker->kept, memory_order_relaxed);
    for (; now < end && !over(subject); period = BASE_MIN(2 * period, LAST_LOOK_NS)) {
        /* Again at each look: another watcher may have withdrawn it. */
        if (atomic_load_explicit(&maker->keeps, memory_order_relaxed) != grain->parent)
            atomic_store_explicit(&maker->keeps, grain->parent, memory_order_relaxed);
        uint64_t began = now;
        do {
            arch_cpu_relax();
            now = base_clock_ns();
        } while (now - began < period && !over(subject));
        uint32_t before = kept;
        kept = atomic_load_explicit(&maker->kept, memory_order_relaxed);
        if ((uint64_t)(kept - before) * BREAK_EVEN_NS < now - began)
            break;
    }
    atomic_store_explicit(&maker->keeps, NULL, memory_order_relaxed);
    return period == LAST_LOOK_NS;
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
    if (own->watch_delay > 0) {
        own->watch_delay--;
        return;
    }
    bool paid = watch(grain, over, subject);
    own->watch_backoff = paid ? 0 : BASE_MIN(2 * own->watch_backoff + 1, MAX_BACKOFF);
    own->watch_delay = own->watch_backoff;
    own->victim = (own->victim + 1) % own->pool->slot_count;
}
