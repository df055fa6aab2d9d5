#include "runtime/policy/region.h"

#include "runtime/heap/apart.h"

#define BUCKETS 512

static _Atomic(struct policy_region *) buckets[BUCKETS];

static unsigned bucket_of(const void *address)
{
    return (uintptr_t)address / 16 % BUCKETS;
}

struct policy_region *policy_region_of(const void *address)
{
    _Atomic(struct policy_region *) *bucket = &buckets[bucket_of(address)];
    struct policy_region *first = atomic_load(bucket);
    for (;;) {
        for (struct policy_region *region = first; region; region = region->next)
            if (region->address == address)
                return region;
        struct policy_region *region = heap_alloc_apart(sizeof *region);
        region->next = first;
        region->address = address;
        if (atomic_compare_exchange_strong(bucket, &first, region))
            return region;
        heap_free(region);
    }
}

struct policy_region *policy_region_next(const struct policy_region *previous)
{
    struct policy_region *next = previous ? previous->next : NULL;
    for (unsigned bucket = previous ? bucket_of(previous->address) + 1 : 0; !next && bucket < BUCKETS;
         bucket++)
        next = atomic_load(&buckets[bucket]);
    return next;
}
