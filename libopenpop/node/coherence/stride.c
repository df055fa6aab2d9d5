#include "node/coherence/stride.h"

#include "common/base/compiler.h"

enum {
    LEAST_ROWS = 3,
    SHORT_SHARE = 8,   /* pages */
    ROWS_A_GUESS = 4,  /* one row is guessed for so many that are known */
    MOST_SKIPPED = 512 /* rows between two faults */
};

static uint64_t address_of(const struct coherence_miss *miss)
{
    return miss->page * miss->page_size + miss->offset;
}

/* Rows below the first have negative numbers. */
static uint64_t page_at(const struct coherence_stride *block, const struct coherence_miss *miss, int64_t row,
                        uint64_t offset)
{
    return (block->first + (uint64_t)row * block->stride + offset) / miss->page_size;
}

/* Whether the thread can have passed the rows between the block and `row` without a fault. */
static bool reaches(const struct coherence_stride *block, const struct coherence_miss *miss, int64_t row)
{
    int64_t from = row < 0 ? row + 1 : block->rows, end = row < 0 ? 0 : row;
    if (end - from > MOST_SKIPPED)
        return false;
    for (; from < end; from++)
        if (coherence_guess_lacks(coherence_table_entry(miss->table, page_at(block, miss, from, 0)),
                                  block->right))
            return false;
    return true;
}

static void guess_row(const struct coherence_stride *block, const struct coherence_miss *miss, int64_t row,
                      uint64_t offset, struct coherence_guesses *guesses)
{
    uint64_t first = page_at(block, miss, row, offset),
             end = BASE_MIN(page_at(block, miss, row, block->width - 1) + 1, first + miss->most);
    for (uint64_t page = BASE_MAX(first, miss->bounds.first); page < BASE_MIN(end, miss->bounds.end);
         page++) {
        const struct coherence_page *entry = coherence_table_entry(miss->table, page);
        if (coherence_guess_lacks(entry, block->right) && !coherence_guess_lost_since(entry, block->began))
            coherence_guess_page(guesses, miss, page);
    }
}

/* An unrolled loop makes several blocks with a multiple of the stride, whose rows lie between each other's.
 */
static uint64_t share_of_row(const struct coherence_strides *strides, const struct coherence_stride *block)
{
    uint64_t stride = block->stride, length = stride;
    for (const struct coherence_stride *other = strides->entries; other < strides->entries + strides->count;
         other++) {
        if (other->rows < LEAST_ROWS || other->stride != stride ||
            other->first >= block->first + block->rows * stride ||
            block->first >= other->first + other->rows * stride)
            continue;
        uint64_t gap = (other->first % stride + stride - block->first % stride) % stride;
        if (gap && stride % gap == 0)
            length = BASE_MIN(length, gap);
    }
    return length / BASE_MAX(strides->threads, 2);
}

/* The thread has come to `offset`, which lies beyond what has been asked for. */
static uint64_t next_width(const struct coherence_stride *block, const struct coherence_miss *miss,
                           uint64_t offset, uint64_t share)
{
    uint64_t least = miss->page_size / 4;
    uint64_t most = BASE_MAX(miss->most - 1, 1) * miss->page_size;
    if (offset >= share)
        return BASE_MIN(offset + BASE_MIN(BASE_MAX(offset - share, least), most), block->stride);
    /* Each step costs a message for each row, so a short share comes in one. */
    if (offset >= share / 8 && share <= BASE_MIN(SHORT_SHARE * miss->page_size, most))
        return share;
    uint64_t more = offset >= share / 8 && offset >= miss->page_size ? 3 * offset : offset;
    return BASE_MIN(offset + BASE_MIN(BASE_MAX(more, least), most), share);
}

static bool follow(const struct coherence_strides *strides, struct coherence_stride *block,
                   const struct coherence_miss *miss, struct coherence_guesses *guesses)
{
    int64_t distance = (int64_t)(address_of(miss) - block->first), stride = (int64_t)block->stride;
    int64_t row = (distance - (distance < 0 ? stride - 1 : 0)) / stride;
    uint64_t offset = (uint64_t)(distance - row * stride);
    bool known = row >= 0 && row < block->rows, adjacent = row == -1 || row == block->rows;
    bool in_step = offset == 0 && block->instruction == miss->instruction;
    if (offset > 2 * (block->width + miss->page_size) ||
        !(known || adjacent || (in_step && reaches(block, miss, row))))
        return false;
    /* Rows that are read and then written are asked for once, with their ownership. */
    bool rewritten = miss->right > block->right;
    if (rewritten && (!known || !miss->anonymous || ++block->rewrites < LEAST_ROWS))
        return false;
    /* The rows of a block that is only written say nothing of what is read. */
    if (miss->right < block->right && (!miss->anonymous || block->rewrites < LEAST_ROWS))
        return false;
    block->right = (uint8_t)BASE_MAX(block->right, miss->right);
    if (row < 0) {
        block->first += (uint64_t)(row * stride);
        block->rows += (uint32_t)-row;
    }
    block->descending = known ? block->descending : row < 0;
    row = BASE_MAX(row, 0);
    block->rows = BASE_MAX(block->rows, (uint32_t)row + 1);

    guesses->right = block->right;
    const struct coherence_page *entry = coherence_table_entry(miss->table, miss->page);
    if (entry->busy || coherence_guess_lost_since(entry, block->began))
        return true;
    if (offset >= block->width)
        block->width = next_width(block, miss, offset, share_of_row(strides, block));
    int64_t step = block->descending ? -1 : 1, rows = block->rows;
    if (in_step && !known) {
        /* Wide rows are too costly to guess. */
        int64_t ahead = block->width <= miss->page_size ? BASE_MIN(rows / ROWS_A_GUESS, miss->most - 1) : 0;
        for (int64_t i = 0; i <= ahead; i++)
            guess_row(block, miss, row + i * step, 0, guesses);
    } else {
        for (int64_t i = 0; i < BASE_MIN(rows, COHERENCE_GUESSES); i++)
            guess_row(block, miss, (row + rows + i * step) % rows, rewritten ? 0 : offset, guesses);
    }
    return true;
}

bool coherence_stride_follow(struct coherence_strides *strides, const struct coherence_miss *miss,
                             struct coherence_guesses *guesses)
{
    for (struct coherence_stride *block = strides->entries; block < strides->entries + strides->count;
         block++) {
        if (block->rows >= LEAST_ROWS && follow(strides, block, miss, guesses)) {
            block->used = ++strides->clock;
            return true;
        }
    }
    return false;
}

/* Blocks are replaced last. */
static uint64_t worth(const struct coherence_stride *entry)
{
    return (uint64_t)(entry->rows >= LEAST_ROWS) << 32 | entry->used;
}

static struct coherence_stride *entry_for(struct coherence_strides *strides,
                                          const struct coherence_miss *miss)
{
    uint64_t instruction = miss->instruction;
    struct coherence_stride *victim = strides->entries;
    for (struct coherence_stride *entry = victim; entry < strides->entries + strides->count; entry++) {
        if (entry->instruction == instruction && entry->rows < LEAST_ROWS)
            return entry;
        if (entry->instruction == instruction)
            entry->instruction = 0;
        if (worth(entry) < worth(victim))
            victim = entry;
    }
    if (strides->count < COHERENCE_STRIDES)
        victim = &strides->entries[strides->count++];
    *victim = (struct coherence_stride){.instruction = instruction, .width = 1, .began = miss->clock};
    return victim;
}

const struct coherence_stride *coherence_stride_train(struct coherence_strides *strides,
                                                      const struct coherence_miss *miss)
{
    struct coherence_stride *entry = entry_for(strides, miss);
    uint64_t address = address_of(miss);
    uint64_t last = entry->first + (entry->rows == 2 && !entry->descending ? entry->stride : 0);
    bool descending = address < last;
    uint64_t stride = descending ? last - address : address - last;
    entry->used = ++strides->clock;
    entry->misses++;
    if (entry->rows == 2 && stride == entry->stride && descending == entry->descending &&
        entry->right == miss->right) {
        entry->first = BASE_MIN(entry->first, address);
        entry->rows = LEAST_ROWS;
        return NULL;
    }
    entry->rows = entry->rows && stride >= miss->page_size ? 2 : 1;
    entry->first = entry->rows == 2 ? BASE_MIN(last, address) : address;
    entry->stride = stride;
    entry->descending = descending;
    entry->right = (uint8_t)miss->right;
    return entry;
}
