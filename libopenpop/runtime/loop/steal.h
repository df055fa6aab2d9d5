/* The end of a loop whose chunks lie in pools. No member leaves while a chunk has not started, because the
 * pool's owner may be late, or may be waiting for that very chunk. The loop's last chunk is handed out after
 * all the others, so that it is the last that its member runs, as lastprivate requires.
 *
 * A member first empties the pools of its own site. Reading another node's pools moves pages, so each site
 * instead reports to the site that will run the last chunk, and that site answers when it has taken the
 * chunk. A member polls the other nodes' pools only if the answer is late, and steals only from one that
 * stands still.
 *
 * For a team of several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_STEAL_H
#define OPENPOP_LOOP_STEAL_H

#include "runtime/loop/state.h"

/* How long to wait for a member that has not reached the loop, before running its chunks. */
uint64_t loop_steal_patience_ns(const struct team_thread *self);

/* Whether the caller's site has heard that all chunks of the caller's loop have started. */
bool loop_steal_is_over(const struct team_thread *self);

/* Whether the caller's site took the last chunk of an earlier loop, or has since got through a later one. */
bool loop_steal_site_took_last(const struct team_thread *self, uint64_t sequence);

/* Call when the member's own pool will get no more batches. */
void loop_steal_begin(struct team_thread *self);

/* The next chunk index, or LOOP_NO_CHUNK when all chunks have started. */
uint64_t loop_steal_next(struct team_thread *self);

/* For a member that has just taken its own last chunk. If its site has none left, reports that now, so that
 * the other sites need not wait for the chunk to end. */
void loop_steal_report_early(struct team_thread *self);

#endif
