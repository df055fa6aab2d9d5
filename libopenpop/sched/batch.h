/* How many tickets a domain's pool takes from the team's counter at a time. Tickets in a pool are lost to the
 * other domains, so a batch trades visits to the counter against imbalance. Always at least 1. Pure; any
 * thread. */
#ifndef OPENPOP_SCHED_BATCH_H
#define OPENPOP_SCHED_BATCH_H

#include <stdbool.h>
#include <stdint.h>

/* Bounds on a batch, in tickets for each thread of the domain. */
#define SCHED_BATCH_NEAR 16
#define SCHED_BATCH_FAR 1024

/* For a dynamic loop of `tickets` in all, of which the pool knows `taken` to be gone (the end of its last
 * batch; 0 at first). `remote`: the counter is on another node. */
uint64_t sched_dynamic_batch(uint64_t tickets, uint64_t taken, unsigned domain_threads, unsigned team_threads,
                             bool remote);

/* For a guided loop. Its chunks are few and large, so a pool holds no more than its threads can start at
 * once, and only when that saves messages. */
static inline uint64_t sched_guided_batch(unsigned domain_threads, bool remote)
{
    return remote && domain_threads > 1 ? domain_threads : 1;
}

#endif
