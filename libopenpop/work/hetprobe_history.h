/* The probe caches of the process: one for each loop and each way of seating a team. They outlive teams, so a
 * program that changes its team's size back and forth loses nothing. Any thread. */
#ifndef OPENPOP_WORK_HETPROBE_HISTORY_H
#define OPENPOP_WORK_HETPROBE_HISTORY_H

#include "sched/cache.h"
#include "team/team.h"

/* Under `lock`, which is never held across the program's code. */
struct work_memory {
    struct sync_lock lock;
    struct sched_sample *samples; /* room for one a domain */
    struct sched_cache cache;     /* last: its arrays follow it */
};

/* Never written again, so every node keeps a copy of its page. */
struct work_history {
    struct work_history *next;
    const void *key;
    struct sched_machine machine;
    struct work_memory *memory;
    bool counts_events; /* in its probes */
    unsigned team_size;
    unsigned domain_of[]; /* each thread */
};

/* Made on first use, and never freed. The team has two threads or more. */
struct work_history *work_history_of(const struct team_thread *self, const void *key);

#endif
