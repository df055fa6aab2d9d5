/* The statistics that OPENPOP_STATS asks for: recorded as the program runs, and written when it exits.
 * Record only while team_stats_on is set. Records live for ever. Any thread. */
#ifndef OPENPOP_TEAM_STATS_H
#define OPENPOP_TEAM_STATS_H

#include "runtime/policy/cache.h"
#include "runtime/team/team.h"

extern bool team_stats_on __attribute__((visibility("hidden")));

/* For the library's constructor, after job_find. */
void team_stats_startup(void);

/* Thread 0 calls these around a region, which is known by its outlined function. */
void team_stats_begin(struct team_thread *primary, const void *function);
void team_stats_end(const struct team_thread *primary);

struct team_stats_loop;

/* The record of the HetProbe loop at code address `site`, within a region. */
struct team_stats_loop *team_stats_loop(const void *function, const void *site);

/* Counts a thread's part in one execution; one thread of the team is the `primary`. Touches only pages that
 * the threads of `node` write. */
void team_stats_loop_ran(struct team_stats_loop *loop, unsigned node, uint64_t iterations, bool primary);

/* Notes the loop's latest decision, and whether a probe has just ended. */
void team_stats_loop_decided(struct team_stats_loop *loop, const struct policy_machine *machine,
                             const struct policy_cache *cache, bool probed);

#endif
