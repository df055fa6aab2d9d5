/* Node-local memory (job/memory.h) and the messages that reach it. Each node has a range of addresses that
 * only it maps. */
#ifndef OPENPOP_COLLECTIVE_NODE_LOCAL_H
#define OPENPOP_COLLECTIVE_NODE_LOCAL_H

#include "node/thread/thread.h"

void collective_node_local_open(void);
/* In a fork's child, whose runtime may still point into the other nodes' ranges. */
void collective_node_local_map_others(void);

/* The node whose range holds `address`, or -1. Any thread. */
int collective_node_local_node(uintptr_t address);
/* The same for an address that must be node-local. */
unsigned collective_node_local_home(const void *address);

/* The functions of struct job, for a thread on its private stack. */
void *collective_node_local_allocate(struct thread *thread, unsigned node, size_t size);
void collective_node_local_broadcast(struct thread *thread, void *const *blocks, unsigned count,
                                     struct job_notice notice);
uint64_t collective_node_local_claim(struct thread *thread, struct job_chunk_counter *counter, uint64_t loop,
                                     uint64_t count);

/* Lock held. `from` is private memory. */
void collective_node_local_post(struct job_target target, const void *from, size_t size);
uint64_t collective_node_local_posts(void);

#endif
