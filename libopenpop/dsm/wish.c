#include "dsm/wish.h"

#include "base/compiler.h"

void dsm_wish_add(struct dsm_protocol *node, struct dsm_wish wish)
{
    if (wish.run.first >= wish.run.end)
        return;
    struct dsm_wish *last = &node->wishes[(node->first_wish + node->wish_count - 1) % DSM_WISHES];
    if (node->wish_count && last->insists && wish.insists && last->right == wish.right &&
        last->run.end == wish.run.first)
        last->run.end = wish.run.end;
    else if (node->wish_count < DSM_WISHES)
        node->wishes[(node->first_wish + node->wish_count++) % DSM_WISHES] = wish;
}

struct dsm_run dsm_wish_piece(const struct dsm_wish *wish)
{
    struct dsm_run run = wish->run;
    uint64_t size = BASE_MIN(run.end - run.first, DSM_PIECE_PAGES);
    return wish->falling ? (struct dsm_run){run.end - size, run.end}
                         : (struct dsm_run){run.first, run.first + size};
}

/* False once nothing is left of the wish. */
static bool step(struct dsm_protocol *node, struct dsm_wish *wish)
{
    struct dsm_run piece = dsm_wish_piece(wish);
    uint64_t page = wish->falling ? piece.end - 1 : piece.first;
    struct dsm_extent extent;
    if (!node->host->extent(node, page, &extent))
        return false;
    piece = (struct dsm_run){BASE_MAX(piece.first, extent.run.first), BASE_MIN(piece.end, extent.run.end)};
    struct dsm_wish part = *wish;
    if (extent.constant || (extent.backed && !dsm_table_entry(&node->table, page)->written))
        part.right = DSM_READ;
    struct dsm_run done = dsm_protocol_request(node, page, piece, &part);
    if (wish->falling)
        wish->run.end = done.first;
    else
        wish->run.first = done.end;
    return wish->run.first < wish->run.end;
}

void dsm_wish_pursue(struct dsm_protocol *node)
{
    while (node->wish_count && !node->paused && node->busy_pages < DSM_MOST_BUSY_PAGES) {
        if (!step(node, &node->wishes[node->first_wish]))
            node->first_wish = --node->wish_count ? (node->first_wish + 1) % DSM_WISHES : 0;
    }
}
