/* Keeps the other nodes' mappings in step with the origin's. For space.c and share.c. */
#ifndef OPENPOP_SPACE_MIRROR_H
#define OPENPOP_SPACE_MIRROR_H

#include "node/coherence/driver.h"

/* What the origin tells the other nodes to do. They acknowledge all but the last two. */
enum space_change {
    SPACE_CHANGE_PAUSE,
    SPACE_CHANGE_LOADED, /* record a mapping that the node has already */
    SPACE_CHANGE_PROTECT,
    SPACE_CHANGE_UNMAP, /* the origin's own mapping is left as it is */
    SPACE_CHANGE_DISCARD,
    SPACE_CHANGE_RESUME,
    SPACE_CHANGE_MAP,
    SPACE_CHANGES
};

void space_mirror_open(void);

/* For the thread inside space_begin, without the progress lock. Applies a change on every node, the origin
 * included, and waits for the acknowledgements. */
void space_mirror_apply(enum space_change change, struct coherence_mapping mapping);

/* The rest need the progress lock. */

/* Tells every other node, and does not wait. */
void space_mirror_send(enum space_change change, struct coherence_mapping mapping);
/* Records a change to shared memory on this node, and counts it in the generation. */
void space_mirror_record(struct coherence_mapping mapping);
uint32_t space_mirror_generation(void);

#endif
