/* The system threads that play a team's members. Any thread. */
#ifndef OPENPOP_TEAM_HOST_H
#define OPENPOP_TEAM_HOST_H

#include <pthread.h>

#include "runtime/team/team.h"

/* One for each thread that has met the runtime. */
struct team_host {
    struct task_worker tasks;
    uint64_t settled; /* team_position_key of where it runs; 0 at first */
    bool is_worker;   /* we made the thread */
    /* The workers that it has just made wait here for their first assignment, so that one call wakes all. */
    _Atomic uint32_t start_event;

    /* Only in a worker, which parks on `bell` while it is in no team. */
    _Alignas(ARCH_CACHE_LINE) _Atomic(struct team_thread *) assignment;
    _Atomic uint32_t bell;
    _Atomic bool must_end;
    _Atomic bool half_freed; /* by the worker or by the thread that ends it; the later one frees this */
    bool is_watched;         /* see team/overflow.h */
    size_t stack_size;
    _Atomic uint32_t *first_event; /* its creator's start_event */
    pthread_t thread;
    struct team_host *next_spare;
};

/* A new worker, or for a pooled team a spare one if there is any. NULL, with the cause in `error`, if the
 * system refuses. */
struct team_host *team_host_hire(struct team_host *own, bool pooled, int *error);
/* Has a parked worker call team_serve(member), and then park again. A new one waits for team_hosts_start. */
void team_host_assign(struct team_host *worker, struct team_thread *member);
/* Once every worker that the caller has hired has its assignment. */
void team_hosts_start(struct team_host *own);
/* Makes a worker spare once it has answered its team's dismissal. The last to go is the next to be hired. */
void team_host_spare(struct team_host *worker);
/* Ends it instead. Destructors of its thread-local data may wait for the caller, so wait only where the
 * program asks for that. */
void team_host_end(struct team_host *worker, bool waits);
void team_hosts_end_spares(void);
/* The threads that have met the runtime and not yet ended. Adopted ones count themselves in and out. */
unsigned team_host_count(void);
void team_hosts_add(int change);
/* In the child of a fork. */
void team_hosts_forget(void);

/* How much stack a worker has for the program's calls. */
size_t team_host_stack_size_of(bool pooled);

static inline size_t team_host_stack_size(void)
{
    return team_host_stack_size_of(true);
}

/* For the workers that are made from now on, in place of OMP_STACKSIZE. */
void team_host_set_stack_size(size_t size);

/* Runs the member's share of one region after another, until the team dismisses its workers. */
void team_serve(struct team_thread *self);

#endif
