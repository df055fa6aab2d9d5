/* The probe caches of the process: one for each loop and each way of seating a team. They outlive teams, so a
 * program that changes its team's size back and forth loses nothing. Any thread. */
#ifndef OPENPOP_LOOP_HETPROBE_HISTORY_H
#define OPENPOP_LOOP_HETPROBE_HISTORY_H

#include "runtime/policy/cache.h"
#include "runtime/team/team.h"

/* Under `lock`, which is never held across the program's code. */
struct loop_memory {
    struct sync_lock lock;
    struct policy_sample *samples; /* room for one a domain */
    struct policy_cache cache;     /* last: its arrays follow it */
};

/* Never written again, so every node keeps a copy of its page. */
struct loop_history {
    struct loop_history *next;
    const void *key;
    struct policy_machine machine;
    struct loop_memory *memory;
    bool counts_events; /* in its probes */
    unsigned team_size;
    unsigned domain_of[]; /* each thread */
};

/* Made on first use, and never freed. The team has two threads or more. */
struct loop_history *loop_history_of(const struct team_thread *self, const void *key);

#endif
