/* Which other nodes have mapped each shared range. A node maps the whole of a range or none of it.
 * Pure; one thread at a time. */
#ifndef OPENPOP_SPACE_SHARERS_H
#define OPENPOP_SPACE_SHARERS_H

#include "common/job/nodes.h"

#include <stddef.h>

struct space_shared_range {
    uint64_t start, end;
    struct job_nodes nodes;
};

/* Starts zeroed, but for `grow`. */
struct space_sharers {
    void *(*grow)(void *block, size_t size, size_t new_size); /* never fails */
    struct space_shared_range *ranges;                        /* sorted and disjoint */
    size_t count, capacity;
};

/* The lowest range that overlaps [start, end), or NULL. Valid until the next change. */
struct space_shared_range *space_sharers_find(const struct space_sharers *sharers, uint64_t start,
                                              uint64_t end);
/* It must overlap no other. */
void space_sharers_add(struct space_sharers *sharers, const struct space_shared_range *range);
/* What is left of a range keeps its nodes. */
void space_sharers_remove(struct space_sharers *sharers, uint64_t start, uint64_t end);

#endif
