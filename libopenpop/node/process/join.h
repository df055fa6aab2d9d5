/* Joining the job, before any constructor has run. The origin shares its image and goes on to main; the
 * other nodes never return, and serve. */
#ifndef OPENPOP_PROCESS_JOIN_H
#define OPENPOP_PROCESS_JOIN_H

#include "common/job/launch.h"
#include "node/linux/maps.h"

/* False outside a job, and in the child of a fork. */
extern bool process_joined;
extern struct job_launch process_launch;

/* Opens the link of process_launch, and sets the handler of every message. The fuzzer begins here. */
void process_join_open(size_t page_size, struct linux_mapping vdso);

#endif
