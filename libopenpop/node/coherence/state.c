#include "node/coherence/state.h"

#include "common/freestanding/freestanding.h"
#include "node/transport/progress.h"

enum {
    FIRST_CAPACITY = 1024
};

struct coherence_table coherence_table;
struct coherence_map coherence_mappings;
size_t coherence_page_size;

void coherence_record(struct coherence_map *map, struct coherence_mapping mapping)
{
    transport_progress_include_all();
    if (!map->mappings)
        *map = (struct coherence_map){freestanding_map(FIRST_CAPACITY * sizeof mapping),
                                      .capacity = FIRST_CAPACITY};
    while (!coherence_map_set(map, mapping)) {
        size_t room = map->slack + map->capacity, size = room * sizeof mapping;
        struct coherence_mapping *larger = freestanding_grow(map->mappings - map->slack, size, 2 * size);
        map->mappings = larger + map->slack;
        map->capacity += room;
    }
}
