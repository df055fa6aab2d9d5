#include "node/coherence/group.h"

enum {
    FIRST_CAPACITY = 4096,
    /* A sample that is not used takes the rest of its range out of the group, so that must not be too much.
     */
    LONGEST_RANGE = 256
};

void coherence_ranges_add(struct coherence_ranges *ranges, struct coherence_range range, coherence_grow *grow)
{
    if (ranges->count == ranges->capacity) {
        size_t capacity = ranges->capacity ? 2 * ranges->capacity : FIRST_CAPACITY;
        ranges->items = grow(ranges->items, ranges->capacity * sizeof range, capacity * sizeof range);
        ranges->capacity = capacity;
    }
    ranges->items[ranges->count++] = range;
}

/* Shell sort, since there is no libc here. */
void coherence_ranges_sort(struct coherence_ranges *ranges)
{
    struct coherence_range *items = ranges->items;
    for (size_t gap = ranges->count; gap > 1;) {
        gap = gap < 5 ? 1 : (5 * gap - 1) / 11;
        for (size_t i = gap; i < ranges->count; i++) {
            struct coherence_range item = items[i];
            size_t at = i;
            for (; at >= gap && items[at - gap].first > item.first; at -= gap)
                items[at] = items[at - gap];
            items[at] = item;
        }
    }
}

struct coherence_group_set *coherence_group_set(struct coherence_groups *groups, uint64_t key, bool create)
{
    size_t index = (key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % COHERENCE_GROUP_SETS;
    if (groups->sets[index] || !create)
        return groups->sets[index];
    if (!groups->all_sets)
        groups->all_sets = groups->grow(NULL, 0, COHERENCE_GROUP_SETS * sizeof *groups->all_sets);
    return groups->sets[index] = &groups->all_sets[index];
}

const struct coherence_range *coherence_group_find(const struct coherence_groups *groups,
                                                   const struct coherence_group *group, uint64_t page)
{
    for (size_t low = group->first, high = low + group->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct coherence_range *range = &groups->ranges.items[middle];
        if (page < range->first)
            high = middle;
        else if (page >= range->first + range->count)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}

int coherence_group_claim(struct coherence_group_set *set, uint64_t kept)
{
    if (~(set->live | kept))
        return __builtin_ctzll(~(set->live | kept));
    int oldest = -1;
    COHERENCE_FOR_EACH_WAY (way, ~kept)
        if (oldest < 0 || set->ways[way].used < set->ways[oldest].used)
            oldest = (int)way;
    if (oldest >= 0)
        set->live &= ~(UINT64_C(1) << oldest);
    return oldest;
}

/* A range without pages precedes each group's, and names the group. */
void coherence_group_begin(struct coherence_groups *groups, struct coherence_group *group)
{
    coherence_ranges_add(&groups->ranges, (struct coherence_range){.first = (uintptr_t)group}, groups->grow);
    group->first = groups->ranges.count;
    group->count = group->pages = 0;
}

void coherence_group_add(struct coherence_groups *groups, struct coherence_group *group,
                         struct coherence_range page)
{
    struct coherence_range *last = &groups->ranges.items[groups->ranges.count - 1];
    group->pages++;
    if (group->count && last->first + last->count == page.first && last->count < LONGEST_RANGE &&
        last->right == page.right && last->idle == page.idle && last->guessed == page.guessed) {
        last->count++;
        return;
    }
    coherence_ranges_add(&groups->ranges, page, groups->grow);
    group->count++;
}

void coherence_group_compact(struct coherence_groups *groups)
{
    struct coherence_ranges *ranges = &groups->ranges;
    if (ranges->count < 2 * groups->compacted + FIRST_CAPACITY / 8)
        return;
    size_t kept = 0;
    bool current = false;
    for (size_t i = 0; i < ranges->count; i++) {
        struct coherence_range range = ranges->items[i];
        if (!range.count) {
            struct coherence_group *group = (struct coherence_group *)(uintptr_t)range.first;
            current = group->first == i + 1 && group->count;
            group->first = current ? kept + 1 : group->first;
        }
        if (current)
            ranges->items[kept++] = range;
    }
    groups->compacted = ranges->count = kept;
}
