/* The mappings that the nodes share, sorted by address. Pure; one thread at a time. */
#ifndef OPENPOP_DSM_MAP_H
#define OPENPOP_DSM_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dsm_kind {
    DSM_ABSENT,   /* not shared: unmapped, or the origin's alone */
    DSM_TRACKED,  /* private anonymous memory, under the page protocol */
    DSM_CONSTANT, /* not writable at the origin, which keeps its own mapping and hands out copies */
    DSM_LOADED,   /* not writable, and each node has mapped the same file there itself */
};

/* On the wire as it is. */
struct dsm_mapping {
    uint64_t start, end;
    int32_t protection;
    uint32_t kind;
};

struct dsm_map {
    struct dsm_mapping *mappings;
    size_t count, capacity;
};

/* The lowest mapping that ends above `address`, or NULL. Valid until the next change. */
const struct dsm_mapping *dsm_map_from(const struct dsm_map *map, uint64_t address);
const struct dsm_mapping *dsm_map_at(const struct dsm_map *map, uint64_t address);
/* Replaces whatever was in the range, and joins neighbours that are alike. False if there is no room. */
bool dsm_map_set(struct dsm_map *map, struct dsm_mapping mapping);

#endif
