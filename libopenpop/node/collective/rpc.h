/* Remote procedure calls: a request to another node, for whose reply the thread waits. */
#ifndef OPENPOP_COLLECTIVE_RPC_H
#define OPENPOP_COLLECTIVE_RPC_H

#include "node/thread/thread.h"
#include "node/transport/progress.h"

/* Every request begins with this. */
struct collective_rpc_header {
    uint64_t slot;
};

void collective_rpc_open(void);

/* Fills in the request's header, or sends only a header if `request` is NULL. Returns once the reply is in
 * thread->reply. On the private stack, without the lock. */
void collective_rpc(struct thread *thread, unsigned node, enum transport_kind kind, void *request,
                    size_t size);
/* For a request's handler. At most THREAD_REPLY_SIZE bytes. */
void collective_rpc_reply(const struct transport_message *request, const void *reply, size_t size);

#endif
