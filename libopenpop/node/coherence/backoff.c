#include "node/coherence/backoff.h"

#include "common/base/compiler.h"

/* A hold is enough for one. */
#define LEAST_PAGES 2
/* Threads that take turns spin about as long as they wait, and a back-off would only delay both. So running
 * counts for more. */
#define RUNNING_WEIGHT 2
/* A back-off is at most so many times the waits since the last, which bounds its harm where it is of no use.
 */
#define MOST_RATIO 4
#define LEAST_LOST_NS 200000

uint64_t coherence_backoff(struct coherence_backoff *backoff, const struct coherence_table *table,
                           unsigned self, uint64_t page, uint64_t waited_ns, uint64_t ran_ns)
{
    uint16_t phase = table->phase;
    uint64_t cost_ns = backoff->was_contested ? waited_ns : 0;
    ran_ns *= RUNNING_WEIGHT;
    if (backoff->phase != phase || backoff->lost_ns + cost_ns <= ran_ns) {
        *backoff = (struct coherence_backoff){.phase = phase};
    } else {
        backoff->lost_ns = BASE_MIN(backoff->lost_ns + cost_ns - ran_ns, COHERENCE_BACKOFF_MOST_NS);
        backoff->recent_ns = BASE_MIN(backoff->recent_ns + cost_ns, backoff->lost_ns);
    }
    struct coherence_page entry = coherence_table_peek(table, page);
    backoff->was_contested = entry.lost && entry.gained_phase == phase && entry.lost_phase == phase;
    if (!backoff->was_contested)
        return 0;
    backoff->page_count += !(backoff->pages >> page % 64 & 1);
    backoff->pages |= UINT64_C(1) << page % 64;
    if (entry.owner >= self || entry.busy || backoff->page_count < LEAST_PAGES ||
        backoff->lost_ns < LEAST_LOST_NS || backoff->recent_ns * MOST_RATIO < backoff->lost_ns)
        return 0;
    backoff->recent_ns = 0;
    return backoff->lost_ns;
}
