/* Anchored memory (see base/span.h): each node has a range of addresses that only it maps. */
#ifndef OPENPOP_CLUSTER_ANCHOR_H
#define OPENPOP_CLUSTER_ANCHOR_H

#include "cluster/thread.h"

void cluster_anchor_open(void);
/* In a fork's child, whose runtime may still point into the other nodes' ranges. */
void cluster_anchor_map_others(void);

/* The node that `address` is anchored on, or -1. Any thread. */
int cluster_anchor_node(uintptr_t address);

/* These are struct span's, for a thread on its private stack. */
void *cluster_anchor_allocate(struct cluster_thread *thread, unsigned node, size_t size);
void cluster_anchor_post(struct cluster_thread *thread, void *to, const void *from, size_t size,
                         _Atomic uint32_t *event);
uint64_t cluster_anchor_claim(struct cluster_thread *thread, struct span_tickets *tickets, uint64_t loop,
                              uint64_t count);

/* Lock held. */
uint64_t cluster_anchor_posts(void);

#endif
