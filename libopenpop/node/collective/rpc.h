/* A question to another node, and its answer. */
#ifndef OPENPOP_COLLECTIVE_RPC_H
#define OPENPOP_COLLECTIVE_RPC_H

#include "node/thread/thread.h"
#include "node/transport/progress.h"

/* What a question begins with. */
struct collective_rpc_header {
    uint64_t slot;
};

void collective_rpc_open(void);

/* Fills in the asker, and returns once the answer is in thread->reply. On the private stack, without the
 * lock. */
void collective_rpc(struct thread *thread, unsigned node, enum transport_kind kind, void *question,
                    size_t size);
/* For a question's handler. At most THREAD_REPLY_SIZE bytes. */
void collective_rpc_reply(const struct transport_message *question, const void *answer, size_t size);

#endif
