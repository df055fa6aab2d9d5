/* The program's private mappings, sorted by address. Only the origin knows the local ones.
 * Pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_MAP_H
#define OPENPOP_COHERENCE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum coherence_kind {
    COHERENCE_ABSENT,   /* unmapped, or never shared with other nodes */
    COHERENCE_TRACKED,  /* under the page protocol */
    COHERENCE_CONSTANT, /* not writable at the origin, which keeps its own mapping and hands out copies */
    COHERENCE_LOADED,   /* not writable, and each node has mapped the same file there itself */
    COHERENCE_LOCAL,    /* the origin's kernel manages it, until another node asks for it */
};

enum coherence_flag {
    COHERENCE_FILE = 1,     /* a private mapping of a file */
    COHERENCE_STACK = 2,    /* the main stack, or the room into which it may grow */
    COHERENCE_LOCKED = 4,   /* by mlock */
    COHERENCE_UNFORKED = 8, /* by MADV_DONTFORK */
    /* madvise's other flags. They matter only because the kernel splits a mapping where they differ. */
    COHERENCE_RANDOM = 16,
    COHERENCE_SEQUENTIAL = 32,
    COHERENCE_HUGE = 64,
    COHERENCE_NOT_HUGE = 128,
    COHERENCE_UNDUMPED = 256,
    COHERENCE_WIPED = 512,
};

/* On the wire as it is. */
struct coherence_mapping {
    uint64_t start, end;
    int32_t protection;
    uint32_t kind;
    uint32_t flags;
    uint32_t file;        /* a hash of the file's inode; 0 for the program and its libraries */
    uint64_t file_offset; /* from an address to its place in the file */
    uint64_t view_offset; /* of a tracked file mapping: from an address to its place in the view */
};

struct coherence_map {
    struct coherence_mapping *mappings;
    size_t count, capacity; /* both from `mappings` on */
    size_t slack;           /* room before it, so that a change near either end moves little */
};

/* Whether its pages are transferred by the protocol. */
static inline bool coherence_map_is_paged(const struct coherence_mapping *mapping)
{
    return mapping->kind == COHERENCE_TRACKED || mapping->kind == COHERENCE_CONSTANT;
}

/* Whether the program allows an access that `needs` this PROT_ bit. */
static inline bool coherence_map_allows(const struct coherence_mapping *mapping, int needs)
{
    return (mapping->protection & (PROT_READ | PROT_WRITE)) &&
           (needs == PROT_READ || (mapping->protection & needs));
}

/* The lowest mapping that ends above `address`, or NULL. Valid until the next change. */
const struct coherence_mapping *coherence_map_from(const struct coherence_map *map, uint64_t address);
const struct coherence_mapping *coherence_map_at(const struct coherence_map *map, uint64_t address);
/* Replaces whatever was in the range, and joins neighbours that are alike. False if there is no room. */
bool coherence_map_set(struct coherence_map *map, struct coherence_mapping mapping);

#endif
