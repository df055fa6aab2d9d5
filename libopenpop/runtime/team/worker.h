/* Workers are the threads that the runtime creates. A worker is either parked or a member of a team, for
 * which it runs one region after another. Any thread may call these, for workers that it has acquired. */
#ifndef OPENPOP_TEAM_WORKER_H
#define OPENPOP_TEAM_WORKER_H

#include "runtime/team/team.h"

/* Returns a new worker, or for a pooled team an idle one if there is any. If the system refuses, returns NULL
 * with the cause in `error`. */
struct team_os_thread *team_worker_acquire(struct team_os_thread *own, bool pooled, int *error);
/* Makes a parked worker that member until its team dismisses it. A new one waits for team_workers_start. */
void team_worker_assign(struct team_thread *member);
/* Call it once every worker that the caller has acquired is assigned. */
void team_workers_start(struct team_os_thread *own);

/* Keeps a dismissed worker for another pooled team. The last one kept is the next to be acquired. */
void team_worker_keep_idle(struct team_os_thread *thread);
/* Ends a dismissed worker. The destructors of its thread-local data may wait for the caller, so set `waits`
 * only where the program asks for that. */
void team_worker_end(struct team_os_thread *thread, bool waits);
void team_workers_end_idle(void);
void team_workers_after_fork(void);

/* The live threads that have a descriptor. Initial threads add and subtract themselves. */
unsigned team_os_thread_count(void);
void team_os_threads_add(int change);

#endif
