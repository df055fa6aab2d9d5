/* How many tickets a domain's pool takes from the team's counter at a time. The other domains take from a
 * pool only at the end, so a batch trades visits to the counter against imbalance. Always at least 1. Pure;
 * any thread. */
#ifndef OPENPOP_LOOP_BATCH_H
#define OPENPOP_LOOP_BATCH_H

#include <stdbool.h>
#include <stdint.h>

/* Bounds on a batch, in tickets for each thread of the domain. */
#define LOOP_BATCH_NEAR 16
#define LOOP_BATCH_FAR 1024

/* For a dynamic loop of `tickets` in all, of which the pool knows `taken` to be gone (the end of its last
 * batch; 0 at first). `remote`: the counter is on another node. */
uint64_t loop_dynamic_batch(uint64_t tickets, uint64_t taken, unsigned domain_threads, unsigned team_threads,
                            bool remote);

#endif
