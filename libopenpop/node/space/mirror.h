/* Keeps the other nodes' mappings in step with the origin's. A node maps a shared range only when it asks for
 * it, and then becomes one of its sharers. A change concerns only those. The others run on: they can have no
 * page of the range, ask for none, and forward any request for one to the origin. */
#ifndef OPENPOP_SPACE_MIRROR_H
#define OPENPOP_SPACE_MIRROR_H

#include "node/coherence/driver.h"

/* What the origin tells another node to do. It acknowledges all but the last two. */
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

/* These are for the thread inside space_begin, without the progress lock. */

/* Pauses the range's sharers and the origin, and waits until none of its pages is in flight. Returns whether
 * any node is paused, by this call or an earlier one. */
bool space_mirror_pause(uint64_t start, uint64_t end);
void space_mirror_resume(void);
/* Applies a change at the origin and at the sharers, and waits for them. */
void space_mirror_apply(enum space_change change, struct coherence_mapping mapping);
/* While the job starts: has every other node keep its own mapping if it is loaded, and else remove it. */
void space_mirror_start(const struct coherence_mapping *mappings, size_t count);

/* The rest need the progress lock. */

/* Records a change to shared memory on this node, and counts it in the generation. */
void space_mirror_record(struct coherence_mapping mapping);
uint32_t space_mirror_generation(void);

/* At the origin. Records a mapping that has become shared, and has no sharer yet. */
void space_mirror_share(struct coherence_mapping mapping);
/* Makes the node a sharer of all shared ranges that overlap this one. Does not wait. */
void space_mirror_add_sharer(unsigned node, uint64_t start, uint64_t end);

#endif
