/* The program's private mappings, sorted by address. Only the origin knows the local ones.
 * Pure; one thread at a time. */
#ifndef OPENPOP_DSM_MAP_H
#define OPENPOP_DSM_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dsm_kind {
    DSM_ABSENT,   /* unmapped, or for ever the origin's alone */
    DSM_TRACKED,  /* under the page protocol */
    DSM_CONSTANT, /* not writable at the origin, which keeps its own mapping and hands out copies */
    DSM_LOADED,   /* not writable, and each node has mapped the same file there itself */
    DSM_LOCAL,    /* the origin's kernel manages it, until another node asks for it */
};

enum dsm_flag {
    DSM_FILE = 1,     /* a private mapping of a file */
    DSM_STACK = 2,    /* the main stack, or the room into which it may grow */
    DSM_LOCKED = 4,   /* by mlock */
    DSM_UNFORKED = 8, /* by MADV_DONTFORK */
    /* The rest of madvise's, which only keep mappings apart as the kernel does. */
    DSM_RANDOM = 16,
    DSM_SEQUENTIAL = 32,
    DSM_HUGE = 64,
    DSM_NOT_HUGE = 128,
    DSM_UNDUMPED = 256,
    DSM_WIPED = 512,
};

/* On the wire as it is. */
struct dsm_mapping {
    uint64_t start, end;
    int32_t protection;
    uint32_t kind;
    uint32_t flags;
    uint32_t file;        /* a hash of the file's inode; 0 for the program and its libraries */
    uint64_t file_offset; /* from an address to its place in the file */
    uint64_t view_offset; /* of a tracked file mapping: from an address to its place in the view (view.h) */
};

struct dsm_map {
    struct dsm_mapping *mappings;
    size_t count, capacity; /* both from `mappings` on */
    size_t slack;           /* room before it, so that a change near either end moves little */
};

/* Whether the protocol's messages may be about it. */
static inline bool dsm_map_is_paged(const struct dsm_mapping *mapping)
{
    return mapping->kind == DSM_TRACKED || mapping->kind == DSM_CONSTANT;
}

/* The lowest mapping that ends above `address`, or NULL. Valid until the next change. */
const struct dsm_mapping *dsm_map_from(const struct dsm_map *map, uint64_t address);
const struct dsm_mapping *dsm_map_at(const struct dsm_map *map, uint64_t address);
/* Replaces whatever was in the range, and joins neighbours that are alike. False if there is no room. */
bool dsm_map_set(struct dsm_map *map, struct dsm_mapping mapping);

#endif
