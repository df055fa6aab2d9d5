#include "node/coherence/readahead.h"

#include "common/base/compiler.h"

enum {
    /* The price of a fault, in pages that could be fetched in its time. */
    FIRST_PRICE = 16,
    LEAST_PRICE = 2,
    MOST_PRICE = 512,
    EMPTY_FACTOR = 4,    /* pages are so much cheaper if no contents travel */
    LEAST_PAGE_NS = 500, /* a node cannot map pages faster, whatever the noise suggests */
    LEAST_SAMPLE = 16,   /* pages, to tell their time from the fault's */

    HUGE_PAGE = 512, /* pages */
    LONGEST_SEARCH = 2048,
    REWRITES = 2,        /* so many faults in a row show that a sweep writes what it reads */
    SCATTERED_AFTER = 3, /* faults of one instruction */
    /* Pages that are rewritten must be fetched and taken back each time, so they need more evidence. */
    REWRITTEN_AFTER = 64
};

/* ---- Prices ---- */

/* Moves an estimate toward a sample, by one part in `up` or in `down`. No sample counts for more than double.
 */
static uint64_t smooth(uint64_t estimate, uint64_t sample, unsigned up, unsigned down)
{
    if (!estimate)
        return sample;
    return sample < estimate ? estimate - (estimate - sample) / down
                             : estimate + BASE_MIN(sample - estimate, estimate) / up;
}

/* Many waits are long for other reasons, such as an owner that is busy. That does not depend on their size,
 * so only the shortest show the time for a page, and all the rest is the price of a fault. */
void coherence_readahead_measure(struct coherence_readahead *ahead, uint64_t ns, uint64_t pages)
{
    if (pages == 1)
        ahead->latency_ns = smooth(ahead->latency_ns, ns, 16, 2);
    if (pages >= LEAST_SAMPLE && ahead->latency_ns) {
        uint64_t each = (ns - BASE_MIN(ns, ahead->latency_ns)) / (pages - 1);
        ahead->page_ns = smooth(ahead->page_ns, BASE_MAX(each, LEAST_PAGE_NS), 16, 2);
    }
    /* Too high an estimate keeps all runs too short for a sample, so short ones must be able to lower it. */
    if (pages > 1) {
        uint64_t most = (ns - BASE_MIN(ns, ahead->latency_ns / 2)) / pages;
        ahead->page_ns = BASE_MIN(ahead->page_ns, BASE_MAX(most, LEAST_PAGE_NS));
    }
    if (pages == 1 || (pages && ahead->page_ns))
        ahead->fault_ns = smooth(ahead->fault_ns, ns - BASE_MIN(ns, (pages - 1) * ahead->page_ns), 8, 8);
}

static uint64_t price_of_fault(const struct coherence_readahead *ahead)
{
    if (!ahead->page_ns)
        return FIRST_PRICE;
    uint64_t fault_ns = BASE_MAX(ahead->fault_ns, ahead->latency_ns);
    return BASE_MIN(BASE_MAX(fault_ns / ahead->page_ns, LEAST_PRICE), MOST_PRICE);
}

/* A sweep that has come `length` pages is taken to end within the next w with a probability of w / length.
 * Faults then cost price / w a page, and pages beyond the end about w / length, whose sum is least at the
 * square root below. The first windows are smaller, because two adjacent faults are little evidence. */
static uint64_t window_after(const struct coherence_readahead *ahead, const struct coherence_sweep *sweep,
                             const struct coherence_miss *miss)
{
    /* A long first touch takes whole huge pages, which the kernel clears fastest. */
    if (sweep->untouched && sweep->right == COHERENCE_WRITE && sweep->length >= HUGE_PAGE &&
        2 * miss->most >= HUGE_PAGE)
        return sweep->descending ? miss->page % HUGE_PAGE + 1 : HUGE_PAGE - miss->page % HUGE_PAGE;
    bool empty = sweep->untouched || coherence_table_entry(miss->table, miss->page)->right == COHERENCE_READ;
    uint64_t factor = empty ? EMPTY_FACTOR : 1, length = sweep->length;
    uint64_t square = 2 * factor * price_of_fault(ahead) * length, window = 1;
    uint64_t limit = length == 1 && sweep->right == COHERENCE_WRITE && !empty ? 1 : 2 * factor * length;
    while (window < BASE_MIN(limit, miss->most) && window * window < square)
        window++;
    return window;
}

/* ---- Sweeps ---- */

static uint8_t mark_of(const struct coherence_readahead *ahead)
{
    return (uint8_t)(ahead->phase + 1);
}

/* Whether the fault can continue the sweep whose last fault was on that page, and with which right. */
static bool adopt(struct coherence_sweep *sweep, const struct coherence_page *entry,
                  const struct coherence_miss *miss)
{
    if (miss->right == COHERENCE_WRITE || !sweep->right)
        return sweep->right == COHERENCE_WRITE;
    if (sweep->right == COHERENCE_WRITE && !sweep->rewrites)
        return false;
    if (sweep->right == COHERENCE_READ) {
        bool rewritten = entry->right == COHERENCE_WRITE && !sweep->untouched;
        sweep->rewrites = rewritten ? BASE_MIN(sweep->rewrites + 1, REWRITES) : 0;
    }
    sweep->right = sweep->rewrites == REWRITES && miss->anonymous ? COHERENCE_WRITE : COHERENCE_READ;
    return true;
}

/* Looks for the last fault of a sweep that comes from one side. Gives that sweep, moved on to this fault. */
static bool find_sweep(const struct coherence_miss *miss, uint8_t phase, bool descending,
                       struct coherence_sweep *found)
{
    const struct coherence_page *own = coherence_table_entry(miss->table, miss->page);
    uint64_t room = descending ? miss->bounds.end - 1 - miss->page : miss->page - miss->bounds.first;
    for (uint64_t distance = 1; distance <= BASE_MIN(room, LONGEST_SEARCH); distance++) {
        const struct coherence_page *entry =
            coherence_table_entry(miss->table, descending ? miss->page + distance : miss->page - distance);
        struct coherence_sweep sweep = entry->sweep;
        if (coherence_guess_lacks(entry, miss->right))
            return false;
        /* A page that was lost after a fault is not part of that fault's sweep. */
        if (sweep.phase != phase || (!entry->busy && coherence_guess_lost_since(own, entry->gained)) ||
            !adopt(&sweep, entry, miss))
            continue;
        /* Pages that were here already may lie in between, as when each plane of an array comes back in part.
         */
        if ((sweep.length && sweep.descending != descending) || distance > 2U * (sweep.length + sweep.window))
            return false;
        sweep.length = (uint16_t)BASE_MIN(sweep.length + BASE_MIN(distance, sweep.window), UINT16_MAX);
        sweep.descending = descending;
        *found = sweep;
        return true;
    }
    return false;
}

static void record(const struct coherence_miss *miss, struct coherence_sweep sweep)
{
    struct coherence_sweep *old = &coherence_table_entry(miss->table, miss->page)->sweep;
    if (old->phase == sweep.phase && old->right == COHERENCE_READ && miss->right == COHERENCE_WRITE)
        sweep.rewrites = BASE_MAX(sweep.rewrites, BASE_MIN(old->rewrites + 1, REWRITES));
    sweep.untouched = false; /* until the page has come */
    *old = sweep;
}

static void guess_window(struct coherence_readahead *ahead, const struct coherence_miss *miss,
                         struct coherence_sweep sweep, uint64_t window)
{
    uint64_t room = sweep.descending ? miss->page - miss->bounds.first + 1 : miss->bounds.end - miss->page;
    for (sweep.window = 1; sweep.window < BASE_MIN(window, room); sweep.window++) {
        const struct coherence_page *entry = coherence_table_entry(
            miss->table, sweep.descending ? miss->page - sweep.window : miss->page + sweep.window);
        if (entry->right >= sweep.right || entry->boundary)
            break;
    }
    record(miss, sweep);
    struct coherence_guesses *guesses = &ahead->guesses;
    uint64_t first = sweep.descending ? miss->page + 1 - sweep.window : miss->page;
    guesses->right = sweep.right;
    guesses->descending = sweep.descending;
    guesses->untouched = sweep.untouched;
    if (sweep.window > 1)
        guesses->runs[guesses->count++] = (struct coherence_run){first, first + sweep.window};
}

static bool follow_sweep(struct coherence_readahead *ahead, const struct coherence_miss *miss)
{
    const struct coherence_page *entry = coherence_table_entry(miss->table, miss->page);
    struct coherence_sweep sweep;
    if (!find_sweep(miss, mark_of(ahead), false, &sweep) && !find_sweep(miss, mark_of(ahead), true, &sweep))
        return false;
    /* The share probably ends in this page. But a sweep that has crossed a boundary keeps its pace at those
     * from other phases. */
    if (entry->boundary && (!sweep.crossed || entry->boundary == mark_of(ahead)))
        sweep = (struct coherence_sweep){.right = miss->right, .phase = mark_of(ahead), .crossed = true};
    guess_window(ahead, miss, sweep, entry->boundary ? 1 : window_after(ahead, &sweep, miss));
    return true;
}

/* ---- Scattered faults ---- */

/* A writer only takes back the copies of its own pages, which readers may have guessed. */
static bool may_guess(const struct coherence_page *entry, const struct coherence_miss *miss,
                      const struct coherence_stride *instruction)
{
    bool own = entry->owner == miss->self && entry->right == COHERENCE_READ;
    if (miss->right == COHERENCE_READ && entry->lost && instruction->misses < REWRITTEN_AFTER)
        return false;
    return coherence_guess_lacks(entry, miss->right) && (miss->right == COHERENCE_READ || own) &&
           !coherence_guess_lost_since(entry, instruction->began);
}

/* Returns how many pages of the block lie ahead, including the faulting one. */
static uint64_t guess_block(struct coherence_readahead *ahead, const struct coherence_miss *miss,
                            const struct coherence_stride *instruction)
{
    uint64_t size = 1;
    for (unsigned doublings = 2 * (BASE_MAX(instruction->misses, SCATTERED_AFTER) - SCATTERED_AFTER);
         doublings && size <= price_of_fault(ahead) && 2 * size <= miss->most; doublings--)
        size *= 2;
    /* Aligned, so that the blocks of several faults and threads fit together. */
    uint64_t first = miss->page / size * size, end = BASE_MIN(first + size, miss->bounds.end);
    for (uint64_t page = BASE_MAX(first, miss->bounds.first); size > 1 && page < end; page++) {
        const struct coherence_page *entry = coherence_table_entry(miss->table, page);
        if (may_guess(entry, miss, instruction))
            coherence_guess_page(&ahead->guesses, miss, page);
    }
    return end - miss->page;
}

static void begin_pattern(struct coherence_readahead *ahead, const struct coherence_miss *miss)
{
    const struct coherence_stride *instruction = coherence_stride_train(&ahead->strides, miss);
    struct coherence_sweep sweep = {.right = miss->right, .phase = mark_of(ahead), .window = 1};
    if (instruction && may_guess(coherence_table_entry(miss->table, miss->page), miss, instruction))
        sweep.window = (uint16_t)guess_block(ahead, miss, instruction);
    record(miss, sweep);
    /* Scattered faults begin no share, and their marks would break up every later sweep. */
    if (!instruction || instruction->misses <= SCATTERED_AFTER)
        ahead->guesses.boundary = mark_of(ahead);
}

/* ---- Huge pages ---- */

/* Takes the huge page around a first touch, as the kernel would, if all of it is this node's and untouched.
 */
static bool guess_huge_page(struct coherence_readahead *ahead, const struct coherence_miss *miss)
{
    struct coherence_run run = {BASE_ROUND_DOWN(miss->page, HUGE_PAGE),
                                BASE_ROUND_UP(miss->page + 1, HUGE_PAGE)};
    if (!miss->huge || 2 * miss->most < HUGE_PAGE || run.first < miss->bounds.first ||
        run.end > miss->bounds.end)
        return false;
    for (uint64_t page = run.first; page < run.end; page++) {
        const struct coherence_page *entry = coherence_table_entry(miss->table, page);
        if (entry->owner != miss->self || !coherence_guess_lacks(entry, COHERENCE_READ))
            return false;
    }
    ahead->guesses.untouched = true;
    ahead->guesses.runs[ahead->guesses.count++] = run;
    return true;
}

/* ---- The interface ---- */

void coherence_readahead_begin_phase(struct coherence_readahead *ahead, uint64_t key, unsigned threads)
{
    ahead->phase = (uint8_t)((key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % UINT8_MAX);
    ahead->strides.threads = threads;
    ahead->strides.count = 0;
    ahead->strides.clock = 0;
}

void coherence_readahead(struct coherence_readahead *ahead, const struct coherence_miss *miss)
{
    struct coherence_page *entry = coherence_table_entry(miss->table, miss->page);
    struct coherence_guesses *guesses = &ahead->guesses;
    guesses->right = miss->right;
    guesses->descending = guesses->untouched = false;
    guesses->boundary = 0;
    guesses->count = 0;
    /* Another thread has faulted on the page, and has guessed already. */
    if (miss->most <= 1 || (entry->busy && entry->sweep.right >= miss->right))
        return;
    if (!guess_huge_page(ahead, miss) && !coherence_stride_follow(&ahead->strides, miss, guesses) &&
        !follow_sweep(ahead, miss) && !entry->busy)
        begin_pattern(ahead, miss);
    entry->boundary = 0;
}
