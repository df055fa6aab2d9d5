#include "node/coherence/history.h"

#include "common/base/compiler.h"
#include "node/coherence/prefetch.h"

enum {
    WAYS = 4,
    LONGEST_PERIOD = 4,
    FIRST_INTERVAL = 4,
    LONGEST_INTERVAL = 128,
    MOST_LOSSES = 7,
    LONGEST_RUN = 1024
};

static struct coherence_history_entry *list_of(struct coherence_history *history)
{
    return history->entries[history->current - history->phases];
}

/* A new phase takes the place of the one that ran longest ago. */
static struct coherence_phase *find_phase(struct coherence_history *history, uint64_t key)
{
    struct coherence_phase *set =
        &history->phases[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (COHERENCE_PHASES / WAYS) * WAYS];
    struct coherence_phase *oldest = set;
    for (struct coherence_phase *phase = set; phase < set + WAYS; phase++) {
        if (phase->key == key)
            return phase;
        if (phase->last_run < oldest->last_run)
            oldest = phase;
    }
    *oldest = (struct coherence_phase){.key = key};
    return oldest;
}

/* Whether `needs` has repeated with some period, by which the pages are needed in this run. */
static bool is_due(unsigned needs)
{
    for (unsigned period = 1; period <= LONGEST_PERIOD; period++)
        if ((needs >> (period - 1) & 1) && !((needs ^ needs >> period) & ((1U << period) - 1)))
            return true;
    return false;
}

static bool lacks(struct coherence_protocol *node, const struct coherence_history_entry *entry)
{
    for (uint64_t page = entry->run.first; page < entry->run.end; page++)
        if (coherence_table_entry(node->table, page)->right < entry->right)
            return true;
    return false;
}

static void prefetch_if_due(struct coherence_protocol *node, struct coherence_history_entry *entry)
{
    bool due = is_due(entry->needs);
    entry->needs = (uint8_t)(entry->needs << 1);
    if (!due || !lacks(node, entry))
        return;
    if (entry->backoff) {
        entry->backoff--;
    } else if (entry->used == entry->interval) {
        entry->on_test = true;
    } else {
        entry->used++;
        entry->needs |= 1;
        coherence_prefetch_add(&node->prefetches, (struct coherence_prefetch_request){
                                                      entry->run, entry->right, false, false, true});
    }
}

void coherence_history_begin(struct coherence_history *history, struct coherence_protocol *node, uint64_t key)
{
    struct coherence_phase *phase = history->current = find_phase(history, key);
    phase->last_run = ++history->runs;
    history->began = node->table->clock;
    struct coherence_history_entry *list = list_of(history);
    unsigned kept = 0;
    for (unsigned i = 0; i < phase->count; i++)
        if (list[i].needs && !list[i].on_test)
            list[kept++] = list[i];
    phase->count = kept;
    /* Writes go first, so that a page that is read and then written is requested only once. */
    for (enum coherence_right right = COHERENCE_WRITE; right != COHERENCE_NONE; right--)
        for (unsigned i = 0; i < kept; i++)
            if (list[i].right == right)
                prefetch_if_due(node, &list[i]);
}

/* Takes a contested page out of an entry. An entry of one page backs off exponentially instead. */
static void exclude(struct coherence_history_entry *entry, uint64_t page)
{
    struct coherence_run *run = &entry->run;
    if (run->end - run->first == 1) {
        if (!entry->backoff && entry->losses < MOST_LOSSES)
            entry->losses++;
        entry->backoff = (uint8_t)(1U << entry->losses);
    } else if (page - run->first < run->end - page) {
        run->first = page + 1;
    } else {
        run->end = page;
    }
}

/* The pages that came along with this one. */
static struct coherence_run arrival_of(struct coherence_table *table, uint64_t page)
{
    uint32_t gained = coherence_table_entry(table, page)->gained;
    struct coherence_run run = {page, page + 1};
    uint64_t lowest = page - BASE_MIN(page, LONGEST_RUN),
             limit = BASE_MIN(page + LONGEST_RUN, COHERENCE_PAGE_LIMIT);
    while (run.first > lowest && coherence_table_entry(table, run.first - 1)->gained == gained)
        run.first--;
    while (run.end < limit && coherence_table_entry(table, run.end)->gained == gained)
        run.end++;
    return run;
}

void coherence_history_note(struct coherence_history *history, struct coherence_protocol *node, uint64_t page,
                            enum coherence_right right)
{
    const struct coherence_page *state = coherence_table_entry(node->table, page);
    if (!history->current || state->right < right)
        return;
    bool contested = state->lost && (int32_t)(state->lost - history->began) > 0;
    struct coherence_history_entry *list = list_of(history), *found = NULL;
    for (struct coherence_history_entry *entry = list; entry < list + history->current->count; entry++) {
        if (coherence_run_has(entry->run, page) && contested)
            exclude(entry, page);
        else if (coherence_run_has(entry->run, page) && entry->right == right)
            found = entry;
    }
    if (contested || (!found && history->current->count == COHERENCE_PHASE_HISTORY))
        return;
    if (!found) {
        found = &list[history->current->count++];
        *found = (struct coherence_history_entry){.right = (uint8_t)right, .interval = FIRST_INTERVAL};
    }
    if (found->on_test)
        found->interval = (uint8_t)BASE_MIN(2 * found->interval, LONGEST_INTERVAL);
    if (!(found->needs & 1)) {
        found->run = arrival_of(node->table, page);
    }
    found->needs |= 1;
    found->used = 0;
    found->on_test = false;
}
