/* Looks in on the team's threads while they compute: to pass on a summons, and to make one that spins in the
 * program's code yield to the thread that it is waiting for.
 *
 * The tick is a timer on the thread's CPU time, so it never interrupts a call that blocks. A faster timer
 * runs only while threads share a CPU, and is stopped before any such call. Both send SIGSEGV, which is never
 * blocked. Each call is for a thread's own slot, on its private stack. */
#ifndef OPENPOP_CLUSTER_WATCH_H
#define OPENPOP_CLUSTER_WATCH_H

#include "base/span.h"
#include "os/context.h"
#include "sched/glance.h"
#include "sched/spin.h"

struct cluster_thread;

struct cluster_watch {
    bool has_tick_timer, has_glance_timer, glancing, ticked;
    int tick_timer, glance_timer;
    uint64_t eager_until;  /* it has spun lately */
    uint64_t snared_state; /* its registers at the last snare */
    struct sched_glance glance;
    struct sched_spin spin;
};

void cluster_watch_open(void);

/* After a thread has enlisted or arrived. */
void cluster_watch_begin(struct cluster_thread *thread);
/* Before a call that may block. */
void cluster_watch_rest(struct cluster_thread *thread);
/* As the thread returns to the program's code. */
void cluster_watch_resume(struct cluster_thread *thread);
void cluster_watch_end(struct cluster_thread *thread);

bool cluster_watch_sent(const siginfo_t *info);
void cluster_watch_look(struct cluster_thread *thread, const siginfo_t *info,
                        const struct os_context *context);
/* True if a snare raised the signal. The thread has then passed it, and has yielded if it was spinning. */
bool cluster_watch_snared(struct cluster_thread *thread, const siginfo_t *info, struct os_context *context);
/* The node that the thread should go to now: this one, unless it is summoned. Once for each tick, so that a
 * thread that needs another node's anchored memory gets somewhere in between. */
unsigned cluster_watch_summons(struct cluster_thread *thread);

/* struct span's. */
void cluster_watch_summon(const struct span_summons *summonses);

#endif
