/* Keeps the other nodes' mappings in step with the origin's. For space.c and share.c. */
#ifndef OPENPOP_SPACE_ORDER_H
#define OPENPOP_SPACE_ORDER_H

#include "node/coherence/driver.h"

enum space_order_verb {
    /* From the origin, and acknowledged. */
    SPACE_ORDER_PAUSE,
    SPACE_ORDER_LOADED, /* the node has that mapping already */
    SPACE_ORDER_PROTECT,
    SPACE_ORDER_UNMAP, /* the origin's own mapping is left as it is */
    SPACE_ORDER_DISCARD,
    /* From the origin. */
    SPACE_ORDER_RESUME,
    SPACE_ORDER_MAP,
    SPACE_ORDER_ANSWER, /* an enum space_share_answer, in `flags` */
    /* To the origin. */
    SPACE_ORDER_ASK,
    SPACE_ORDER_VERBS
};

void space_order_open(void);

/* Without the hub's lock, for the thread inside space_begin. Returns once every node has obeyed. */
void space_order_all(enum space_order_verb verb, struct coherence_mapping mapping);

/* The rest need the lock. */

void space_order_send(unsigned node, enum space_order_verb verb, struct coherence_mapping mapping);
/* Records a change to shared memory, and counts it. */
void space_order_record(struct coherence_mapping mapping);
uint32_t space_order_generation(void);

#endif
