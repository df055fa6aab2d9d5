#include "node/collective/rpc.h"

#include <string.h>

static void on_reply(const struct transport_message *message)
{
    const struct collective_rpc_header *header = message->body;
    struct thread *thread = thread_find(header->slot);
    size_t size = message->size - sizeof *header;
    transport_progress_require(message,
                               thread && thread->asked == 1 + message->from && size <= THREAD_REPLY_SIZE);
    thread->asked = 0;
    memcpy(thread->reply, header + 1, size);
    transport_progress_signal(&thread->reply_event);
}

void collective_rpc_open(void)
{
    transport_progress_handle(TRANSPORT_REPLY, sizeof(struct collective_rpc_header), on_reply);
}

void collective_rpc(struct thread *thread, unsigned node, enum transport_kind kind, void *request,
                    size_t size)
{
    struct collective_rpc_header alone, *header = request ? request : &alone;
    header->slot = thread->slot;
    transport_progress_lock();
    uint32_t seen = atomic_load_explicit(&thread->reply_event, memory_order_relaxed);
    thread->asked = 1 + node;
    transport_link_send(node, kind, header, request ? size : sizeof alone, NULL, 0);
    transport_progress_unlock();
    transport_progress_await_signal(&thread->reply_event, seen);
}

void collective_rpc_reply(const struct transport_message *request, const void *reply, size_t size)
{
    transport_link_send(request->from, TRANSPORT_REPLY, request->body, sizeof(struct collective_rpc_header),
                        reply, size);
}
