/* Keeps the other nodes' mappings in step with the origin's. For space.c and share.c. */
#ifndef OPENPOP_DSM_ORDER_H
#define OPENPOP_DSM_ORDER_H

#include "dsm/driver.h"

enum dsm_order_verb {
    /* From the origin, and acknowledged. */
    DSM_ORDER_PAUSE,
    DSM_ORDER_LOADED, /* the node has that mapping already */
    DSM_ORDER_PROTECT,
    DSM_ORDER_UNMAP, /* the origin's own mapping is left as it is */
    DSM_ORDER_DISCARD,
    /* From the origin. */
    DSM_ORDER_RESUME,
    DSM_ORDER_MAP,
    DSM_ORDER_ANSWER, /* an enum dsm_share_answer, in `flags` */
    /* To the origin. */
    DSM_ORDER_ASK,
    DSM_ORDER_VERBS
};

void dsm_order_open(void);

/* Without the hub's lock, for the thread inside dsm_space_begin. Returns once every node has obeyed. */
void dsm_order_all(enum dsm_order_verb verb, struct dsm_mapping mapping);

/* The rest need the lock. */

void dsm_order_send(unsigned node, enum dsm_order_verb verb, struct dsm_mapping mapping);
/* Records a change to shared memory, and counts it. */
void dsm_order_record(struct dsm_mapping mapping);
uint32_t dsm_order_generation(void);

#endif
