/* A question to another node, and its answer. */
#ifndef OPENPOP_CLUSTER_CALL_H
#define OPENPOP_CLUSTER_CALL_H

#include "cluster/thread.h"
#include "net/hub.h"

/* What a question begins with. */
struct cluster_asker {
    uint64_t slot;
};

void cluster_call_open(void);

/* Fills in the asker, and returns once the answer is in thread->reply. On the private stack, without the
 * lock. */
void cluster_call(struct cluster_thread *thread, unsigned node, enum net_kind kind, void *question,
                  size_t size);
/* For a question's handler. At most CLUSTER_REPLY_SIZE bytes. */
void cluster_call_answer(const struct net_message *question, const void *answer, size_t size);

#endif
