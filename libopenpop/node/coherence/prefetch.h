/* Pages that are fetched before a thread needs them: the rest of a stream, a phase's habits, a program's
 * hints. A wish is only a hint. It goes out in pieces, few enough that a fault does not queue long behind
 * them. Part of the protocol; pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_PREFETCH_H
#define OPENPOP_COHERENCE_PREFETCH_H

#include "node/coherence/protocol.h"

#define COHERENCE_PIECE_PAGES 64
#define COHERENCE_MOST_BUSY_PAGES 512

/* Dropped if there are too many. The next coherence_protocol_retry takes it up. */
void coherence_prefetch_add(struct coherence_protocol *node, struct coherence_prefetch_request wish);
/* The pages that are wanted first. */
struct coherence_run coherence_prefetch_piece(const struct coherence_prefetch_request *wish);
void coherence_prefetch_pursue(struct coherence_protocol *node);

#endif
