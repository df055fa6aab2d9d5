/* A question to another node, and its answer. */
#ifndef OPENPOP_COLLECTIVE_CALL_H
#define OPENPOP_COLLECTIVE_CALL_H

#include "node/process/thread.h"
#include "node/transport/progress.h"

/* What a question begins with. */
struct collective_asker {
    uint64_t slot;
};

void collective_call_open(void);

/* Fills in the asker, and returns once the answer is in thread->reply. On the private stack, without the
 * lock. */
void collective_call(struct process_thread *thread, unsigned node, enum transport_kind kind, void *question,
                     size_t size);
/* For a question's handler. At most PROCESS_REPLY_SIZE bytes. */
void collective_call_answer(const struct transport_message *question, const void *answer, size_t size);

#endif
