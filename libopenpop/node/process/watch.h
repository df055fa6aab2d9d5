/* Looks in on the team's threads while they compute: to pass on a summons, and to make one that spins in the
 * program's code yield to the thread that it is waiting for.
 *
 * The tick is a timer on the thread's CPU time, so it never interrupts a call that blocks. A faster timer
 * runs only while threads share a CPU, and is stopped before any such call. Both send SIGSEGV, which is never
 * blocked. Each call is for a thread's own slot, on its private stack. */
#ifndef OPENPOP_PROCESS_WATCH_H
#define OPENPOP_PROCESS_WATCH_H

#include "common/arch/context.h"
#include "common/job/job.h"
#include "common/spin/sample.h"
#include "common/spin/spin.h"

struct process_thread;

struct process_watch {
    bool has_tick_timer, has_glance_timer, glancing, ticked;
    int tick_timer, glance_timer;
    uint64_t eager_until;  /* it has spun lately */
    uint64_t snared_state; /* its registers at the last snare */
    struct spin_sample glance;
    struct spin_spin spin;
};

void process_watch_open(void);

/* After a thread has enlisted or arrived. */
void process_watch_begin(struct process_thread *thread);
/* Before a call that may block. */
void process_watch_rest(struct process_thread *thread);
/* As the thread returns to the program's code. */
void process_watch_resume(struct process_thread *thread);
void process_watch_end(struct process_thread *thread);

bool process_watch_sent(const siginfo_t *info);
void process_watch_look(struct process_thread *thread, const siginfo_t *info,
                        const struct arch_context *context);
/* True if a snare raised the signal. The thread has then passed it, and has yielded if it was spinning. */
bool process_watch_snared(struct process_thread *thread, const siginfo_t *info, struct arch_context *context);
/* The node that the thread should go to now: this one, unless it is summoned. Once for each tick, so that a
 * thread that needs another node's anchored memory gets somewhere in between. */
unsigned process_watch_forced_migration(struct process_thread *thread);

/* struct job's. */
void process_watch_force_migration(const struct job_forced_migration *summonses);

#endif
