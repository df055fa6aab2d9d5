/* Pages that are fetched before a thread needs them: the rest of a stream, a phase's habits, a program's
 * hints. A wish is only a hint. It goes out in pieces, few enough that a fault does not queue long behind
 * them. Part of the protocol; pure; one thread at a time. */
#ifndef OPENPOP_DSM_WISH_H
#define OPENPOP_DSM_WISH_H

#include "dsm/protocol.h"

#define DSM_PIECE_PAGES 64
#define DSM_MOST_BUSY_PAGES 512

/* Dropped if there are too many. The next dsm_protocol_retry takes it up. */
void dsm_wish_add(struct dsm_protocol *node, struct dsm_wish wish);
/* The pages that are wanted first. */
struct dsm_run dsm_wish_piece(const struct dsm_wish *wish);
void dsm_wish_pursue(struct dsm_protocol *node);

#endif
