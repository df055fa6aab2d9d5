/* CPU time. The origin's kernel counts only what ran there, so each thread's time on other nodes is added, as
 * user time. That time travels in the migration header. The origin also polls for the threads that are away,
 * at most once a millisecond, which is finer than the tick at which Linux counts other running threads.
 *
 * On a private stack, without the lock, unless said otherwise. */
#ifndef OPENPOP_PROCESS_USAGE_H
#define OPENPOP_PROCESS_USAGE_H

#include "node/thread/thread.h"

void process_usage_open(void);

/* For a thread that migrates. The first two need the lock. */
void process_usage_depart(struct thread *thread, struct thread_migration_header *header);
void process_usage_admit(struct thread *thread);
void process_usage_arrive(struct thread *thread);
/* Away from home: the calling thread's CPU clock, or 0 if that must be read at home. */
uint64_t process_usage_own_ns(const struct thread *thread);

/* The rest is for the origin. */

struct process_cpu_clock {
    clockid_t id;          /* which means the same to every thread */
    struct thread *thread; /* NULL for the process */
};

/* False unless `id` is a CPU clock of the program or of one of its threads. */
bool process_usage_find_clock(const struct thread *caller, clockid_t id, struct process_cpu_clock *clock);
/* The time that a thread, or with NULL the program, has run on other nodes. It never falls. */
uint64_t process_usage_away_ns(const struct thread *thread);

/* clock_gettime, getrusage or times. May return THREAD_NOT_EMULATED. */
long process_usage_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
