/* HetProbe's probe caches. A loop has one for each way of binding a team to the domains. They outlive teams,
 * so a program that changes its team's size back and forth loses nothing. Any thread. */
#ifndef OPENPOP_POLICY_HISTORY_H
#define OPENPOP_POLICY_HISTORY_H

#include "runtime/policy/cache.h"
#include "runtime/sync/lock.h"

/* The part of a history that changes. `lock` guards it, and is never held across the program's code. */
struct policy_history_state {
    struct sync_lock lock;
    struct policy_sample *samples; /* room for one a domain */
    struct policy_cache cache;     /* last, because its arrays follow it */
};

/* This is never written again, so every node keeps a copy of its page. */
struct policy_history {
    struct policy_history *next; /* of the same loop */
    struct policy_machine machine;
    struct policy_history_state *state;
    bool counts_events; /* its probes use the hardware counters */
};

/* For the loop at code address `site`, on a team with `threads[d]` members in each domain d. A history is
 * made on first use, and never freed. */
struct policy_history *policy_history_of(const void *site, const unsigned *threads);

#endif
