/* Says why, when a worker's stack overflows; the process then dies of SIGSEGV as it would have. Does nothing
 * if the program handles that signal itself, or in a job, where faults belong to the shared memory. */
#ifndef OPENPOP_TEAM_OVERFLOW_H
#define OPENPOP_TEAM_OVERFLOW_H

/* Any thread, before it creates a worker. */
void team_overflow_prepare(void);

/* A worker, as it starts and as it ends. */
void *team_overflow_watch(void);
void team_overflow_unwatch(void *watch);

#endif
