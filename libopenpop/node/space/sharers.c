#include "node/space/sharers.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

/* Of the lowest range that ends above the address. */
static size_t index_from(const struct space_sharers *sharers, uint64_t address)
{
    size_t low = 0, high = sharers->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sharers->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct space_shared_range *space_sharers_find(const struct space_sharers *sharers, uint64_t start,
                                              uint64_t end)
{
    size_t index = index_from(sharers, start);
    bool overlaps = start < end && index < sharers->count && sharers->ranges[index].start < end;
    return overlaps ? &sharers->ranges[index] : NULL;
}

void space_sharers_add(struct space_sharers *sharers, const struct space_shared_range *range)
{
    if (sharers->count == sharers->capacity) {
        sharers->capacity = sharers->capacity ? 2 * sharers->capacity : FIRST_CAPACITY;
        sharers->ranges =
            sharers->grow(sharers->ranges, sharers->count * sizeof *range, sharers->capacity * sizeof *range);
    }
    size_t index = index_from(sharers, range->start);
    memmove(&sharers->ranges[index + 1], &sharers->ranges[index], (sharers->count++ - index) * sizeof *range);
    sharers->ranges[index] = *range;
}

void space_sharers_remove(struct space_sharers *sharers, uint64_t start, uint64_t end)
{
    struct space_shared_range *first = space_sharers_find(sharers, start, end), *after = first;
    if (!first)
        return;
    const struct space_shared_range *limit = sharers->ranges + sharers->count;
    while (after < limit && after->start < end)
        after++;
    struct space_shared_range below = *first, above = after[-1];
    below.end = start;
    above.start = end;
    memmove(first, after, (size_t)(limit - after) * sizeof *first);
    sharers->count -= (size_t)(after - first);
    if (below.start < below.end)
        space_sharers_add(sharers, &below);
    if (above.start < above.end)
        space_sharers_add(sharers, &above);
}
