#include "node/coherence/readahead.h"

#include "common/base/compiler.h"

/* The window grows slowly at first, because two adjacent hot pages are no sign of a sequential sweep. */
static const uint32_t streak_pages[COHERENCE_LONGEST_STREAK + 1] = {1, 1, 2, 4, 8, 16, 64, 256, 1024};

static uint8_t streak_after(struct coherence_table *table, uint64_t page, uint64_t neighbour,
                            enum coherence_right right)
{
    const struct coherence_page *entry = coherence_table_entry(table, page),
                                *before = coherence_table_entry(table, neighbour);
    bool since_loss = !entry->lost || (int32_t)(before->gained - entry->lost) > 0;
    if (before->right < right || !since_loss)
        return 0;
    return (uint8_t)BASE_MIN(before->streak + 1U, COHERENCE_LONGEST_STREAK);
}

struct coherence_readahead coherence_readahead(struct coherence_table *table, uint64_t page,
                                               enum coherence_right right, struct coherence_run bounds,
                                               uint32_t most)
{
    uint8_t ascending = page > bounds.first ? streak_after(table, page, page - 1, right) : 0;
    uint8_t descending = page + 1 < bounds.end ? streak_after(table, page, page + 1, right) : 0;
    struct coherence_readahead ahead = {.window = {page, page + 1},
                                        .streak = BASE_MAX(ascending, descending),
                                        .descending = descending > ascending};
    uint64_t extra = BASE_MIN(streak_pages[ahead.streak], most) - 1;
    if (!ahead.descending)
        ahead.window.end += BASE_MIN(extra, bounds.end - page - 1);
    else
        ahead.window.first -= BASE_MIN(extra, page - bounds.first);
    return ahead;
}
