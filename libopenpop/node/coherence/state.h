/* This node's view of the job's memory. Any channel's lock allows reading the mappings, and changing them
 * takes the locks of all. An entry of the table needs the lock of its shard. */
#ifndef OPENPOP_COHERENCE_STATE_H
#define OPENPOP_COHERENCE_STATE_H

#include "node/coherence/map.h"
#include "node/coherence/protocol.h"

extern struct coherence_table coherence_table;
extern struct coherence_map coherence_mappings;
/* Constant once the node has joined its job. */
extern size_t coherence_page_size;

static inline struct coherence_run coherence_pages_of(struct coherence_mapping mapping)
{
    return (struct coherence_run){mapping.start / coherence_page_size, mapping.end / coherence_page_size};
}

/* The mapping that holds a page, or NULL. */
static inline const struct coherence_mapping *coherence_mapping_of(uint64_t page)
{
    return coherence_map_at(&coherence_mappings, page * coherence_page_size);
}

/* Like coherence_map_set, for a map that starts zeroed and grows as it needs. Needs the progress lock,
 * which from then on includes all others. */
void coherence_record(struct coherence_map *map, struct coherence_mapping mapping);

#endif
