/* Back-off. When nodes loop over the same pages at once, each takes them from the others before they have got
 * far, and a hold ends while its thread fetches the next page. So a thread that mostly waits for such pages
 * gives way to nodes with lower numbers, for about as long as it has already lost. Pure; for the thread
 * itself. */
#ifndef OPENPOP_COHERENCE_BACKOFF_H
#define OPENPOP_COHERENCE_BACKOFF_H

#include "node/coherence/table.h"

#define COHERENCE_BACKOFF_MOST_NS UINT64_C(16000000)

/* Starts zeroed. */
struct coherence_backoff {
    uint64_t lost_ns;   /* in waits for contested pages, less a multiple of its running since */
    uint64_t recent_ns; /* of that, since the last back-off */
    uint64_t pages;     /* a bit for each of them, by its low bits */
    unsigned page_count;
    uint16_t phase;
    bool was_contested; /* the page of the last fault */
};

/* At a fault. The thread's last one took `waited_ns`, and it has run for `ran_ns` since. Returns how long it
 * should wait before it asks for the page. */
uint64_t coherence_backoff(struct coherence_backoff *backoff, const struct coherence_table *table,
                           unsigned self, uint64_t page, uint64_t waited_ns, uint64_t ran_ns);

#endif
