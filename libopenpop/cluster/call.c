#include "cluster/call.h"

#include <string.h>

static void on_reply(const struct net_message *message)
{
    const struct cluster_asker *asker = message->body;
    struct cluster_thread *thread = cluster_thread_find(asker->slot);
    size_t size = message->size - sizeof *asker;
    net_hub_require(message, thread && thread->asked == 1 + message->from && size <= CLUSTER_REPLY_SIZE);
    thread->asked = 0;
    memcpy(thread->reply, asker + 1, size);
    net_hub_signal(&thread->reply_event);
}

void cluster_call_open(void)
{
    net_hub_handle(NET_REPLY, sizeof(struct cluster_asker), on_reply);
}

void cluster_call(struct cluster_thread *thread, unsigned node, enum net_kind kind, void *question,
                  size_t size)
{
    ((struct cluster_asker *)question)->slot = thread->slot;
    net_hub_lock();
    uint32_t seen = atomic_load_explicit(&thread->reply_event, memory_order_relaxed);
    thread->asked = 1 + node;
    net_link_send(node, kind, question, size, NULL, 0);
    net_hub_unlock();
    net_hub_await_signal(&thread->reply_event, seen);
}

void cluster_call_answer(const struct net_message *question, const void *answer, size_t size)
{
    net_link_send(question->from, NET_REPLY, question->body, sizeof(struct cluster_asker), answer, size);
}
