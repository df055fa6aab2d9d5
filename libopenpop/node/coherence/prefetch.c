#include "node/coherence/prefetch.h"

#include "common/base/compiler.h"

void coherence_prefetch_add(struct coherence_protocol *node, struct coherence_prefetch_request wish)
{
    if (wish.run.first >= wish.run.end)
        return;
    struct coherence_prefetch_request *last =
        &node->wishes[(node->first_wish + node->wish_count - 1) % COHERENCE_PREFETCHES];
    if (node->wish_count && last->insists && wish.insists && last->right == wish.right &&
        last->run.end == wish.run.first)
        last->run.end = wish.run.end;
    else if (node->wish_count < COHERENCE_PREFETCHES)
        node->wishes[(node->first_wish + node->wish_count++) % COHERENCE_PREFETCHES] = wish;
}

struct coherence_run coherence_prefetch_piece(const struct coherence_prefetch_request *wish)
{
    struct coherence_run run = wish->run;
    uint64_t size = BASE_MIN(run.end - run.first, COHERENCE_PIECE_PAGES);
    return wish->falling ? (struct coherence_run){run.end - size, run.end}
                         : (struct coherence_run){run.first, run.first + size};
}

/* False once nothing is left of the wish. */
static bool step(struct coherence_protocol *node, struct coherence_prefetch_request *wish)
{
    struct coherence_run piece = coherence_prefetch_piece(wish);
    uint64_t page = wish->falling ? piece.end - 1 : piece.first;
    struct coherence_extent extent;
    if (!node->host->extent(node, page, &extent))
        return false;
    piece =
        (struct coherence_run){BASE_MAX(piece.first, extent.run.first), BASE_MIN(piece.end, extent.run.end)};
    struct coherence_prefetch_request part = *wish;
    if (extent.constant || (extent.backed && !coherence_table_entry(&node->table, page)->written))
        part.right = COHERENCE_READ;
    struct coherence_run done = coherence_protocol_request(node, page, piece, &part);
    if (wish->falling)
        wish->run.end = done.first;
    else
        wish->run.first = done.end;
    return wish->run.first < wish->run.end;
}

void coherence_prefetch_pursue(struct coherence_protocol *node)
{
    while (node->wish_count && !node->paused && node->busy_pages < COHERENCE_MOST_BUSY_PAGES) {
        if (!step(node, &node->wishes[node->first_wish]))
            node->first_wish = --node->wish_count ? (node->first_wish + 1) % COHERENCE_PREFETCHES : 0;
    }
}
