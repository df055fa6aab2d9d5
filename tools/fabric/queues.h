/* The rings and queues of a node's links. The first two are for connect.c; job/fabric.h describes the rest.
 */
#ifndef OPENPOP_FABRIC_QUEUES_H
#define OPENPOP_FABRIC_QUEUES_H

#include "tools/fabric/probe.h"
#include "tools/fabric/shape.h"

struct fabric_target;

bool fabric_queues_open(const struct fabric_shape *shape, struct job_fabric_text *why);
/* Gives a connection its queue pair, posts its receives and names its ring. Returns 0 or an errno. */
int fabric_queues_open_link(unsigned channel, unsigned peer, struct fabric_target *own);

struct job_fabric_rings fabric_queues_rings(unsigned channel, unsigned peer);
int fabric_queues_descriptor(unsigned channel);
bool fabric_queues_rearm(unsigned channel);
int fabric_queues_poll(unsigned channel, struct job_fabric_completion completions[], int most);
int fabric_queues_post(unsigned channel, unsigned peer, const struct job_fabric_post *post);
bool fabric_queues_pin(unsigned channel, const void *bytes, size_t size);
void fabric_queues_unpin(unsigned channel);

#endif
