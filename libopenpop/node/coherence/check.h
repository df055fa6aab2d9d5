/* Validates a message against the page protocol's present state. Pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_CHECK_H
#define OPENPOP_COHERENCE_CHECK_H

#include "node/coherence/protocol.h"

/* Whether the message may be passed to coherence_protocol_receive, in a job of `node_count` nodes whose runs
 * have `most_pages` at most. If so, it leads to no access outside the pages that are mapped here. */
bool coherence_check_message(struct coherence_protocol *node, unsigned from,
                             const struct coherence_message *message, unsigned node_count,
                             uint64_t most_pages);

#endif
