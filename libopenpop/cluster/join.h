/* Joining the job, before any constructor has run. The origin shares its image and goes on to main; the
 * other nodes never return, and serve. */
#ifndef OPENPOP_CLUSTER_JOIN_H
#define OPENPOP_CLUSTER_JOIN_H

#include "net/job.h"
#include "os/maps.h"

/* False outside a job, and in the child of a fork. */
extern bool cluster_joined;
extern struct net_job cluster_job;

/* Opens the link of cluster_job, and sets the handler of every message. The fuzzer begins here. */
void cluster_join_open(size_t page_size, struct os_mapping vdso);

#endif
