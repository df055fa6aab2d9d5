#include "dsm/ahead.h"

#include "base/compiler.h"

/* Slow at first: two hot pages side by side are no stream. */
static const uint32_t streak_pages[DSM_LONGEST_STREAK + 1] = {1, 1, 2, 4, 8, 16, 64, 256, 1024};

static uint8_t streak_after(struct dsm_table *table, uint64_t page, uint64_t neighbour, enum dsm_right right)
{
    const struct dsm_page *entry = dsm_table_entry(table, page), *before = dsm_table_entry(table, neighbour);
    bool since_loss = !entry->lost || (int32_t)(before->gained - entry->lost) > 0;
    if (before->right < right || !since_loss)
        return 0;
    return (uint8_t)BASE_MIN(before->streak + 1U, DSM_LONGEST_STREAK);
}

struct dsm_ahead dsm_ahead(struct dsm_table *table, uint64_t page, enum dsm_right right,
                           struct dsm_run bounds, uint32_t most)
{
    uint8_t rising = page > bounds.first ? streak_after(table, page, page - 1, right) : 0;
    uint8_t falling = page + 1 < bounds.end ? streak_after(table, page, page + 1, right) : 0;
    struct dsm_ahead ahead = {
        .window = {page, page + 1}, .streak = BASE_MAX(rising, falling), .falling = falling > rising};
    uint64_t extra = BASE_MIN(streak_pages[ahead.streak], most) - 1;
    if (!ahead.falling)
        ahead.window.end += BASE_MIN(extra, bounds.end - page - 1);
    else
        ahead.window.first -= BASE_MIN(extra, page - bounds.first);
    return ahead;
}
