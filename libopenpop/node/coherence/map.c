#include "node/coherence/map.h"

#include <string.h>

static size_t index_from(const struct coherence_map *map, uint64_t address)
{
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct coherence_mapping *coherence_map_from(const struct coherence_map *map, uint64_t address)
{
    size_t index = index_from(map, address);
    return index < map->count ? &map->mappings[index] : NULL;
}

const struct coherence_mapping *coherence_map_at(const struct coherence_map *map, uint64_t address)
{
    const struct coherence_mapping *mapping = coherence_map_from(map, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

static bool alike(const struct coherence_mapping *a, const struct coherence_mapping *b)
{
    return a->kind == b->kind && a->protection == b->protection && a->flags == b->flags &&
           a->file == b->file && a->file_offset == b->file_offset && a->view_offset == b->view_offset;
}

static void add_piece(struct coherence_mapping *pieces, size_t *count, struct coherence_mapping piece)
{
    if (piece.start >= piece.end || piece.kind == COHERENCE_ABSENT)
        return;
    struct coherence_mapping *last = *count ? &pieces[*count - 1] : NULL;
    if (last && last->end == piece.start && alike(last, &piece))
        last->end = piece.end;
    else
        pieces[(*count)++] = piece;
}

/* Moves whichever side is shorter, so that [first, end) gets room for `count`. */
static void make_room(struct coherence_map *map, size_t first, size_t end, size_t count)
{
    size_t size = sizeof *map->mappings, after = map->count - end;
    ptrdiff_t growth = (ptrdiff_t)count - (ptrdiff_t)(end - first), shift = 0;
    ptrdiff_t spare = (ptrdiff_t)(map->slack + map->capacity - map->count) - growth;
    if (first < after ? growth > (ptrdiff_t)map->slack : first + count + after > map->capacity)
        shift = spare / 2 - (ptrdiff_t)map->slack;
    else if (first < after)
        shift = -growth;
    struct coherence_mapping *old = map->mappings, *moved = old + shift;
    if (shift < 0)
        memmove(moved, old, first * size);
    if (shift + growth != 0)
        memmove(moved + first + count, old + end, after * size);
    if (shift > 0)
        memmove(moved, old, first * size);
    *map = (struct coherence_map){moved, first + count + after, map->capacity - (size_t)shift,
                                  map->slack + (size_t)shift};
}

bool coherence_map_set(struct coherence_map *map, struct coherence_mapping mapping)
{
    /* Those that overlap or only touch the range are replaced by three pieces at most. */
    size_t first = index_from(map, mapping.start ? mapping.start - 1 : 0), end = first;
    while (end < map->count && map->mappings[end].start <= mapping.end)
        end++;
    struct coherence_mapping before = {0}, after = {0}, pieces[3];
    if (first < end) {
        before = map->mappings[first];
        before.end = mapping.start;
        after = map->mappings[end - 1];
        after.start = mapping.end;
    }
    size_t count = 0;
    add_piece(pieces, &count, before);
    add_piece(pieces, &count, mapping);
    add_piece(pieces, &count, after);

    if (map->count - (end - first) + count > map->slack + map->capacity)
        return false;
    make_room(map, first, end, count);
    memcpy(&map->mappings[first], pieces, count * sizeof *pieces);
    return true;
}
