#include "node/collective/updates.h"

enum {
    /* A plan that no thread needs, so many times in a row, has failed. */
    MOST_MISSES = 3,
    /* Each failure multiplies the runs until the next try, and so many successes in a row undo one. */
    BACKOFF_BITS = 3,
    MOST_FAILURES = 6,
    SUCCESSES_A_FAILURE = 16
};

bool collective_pages_add(struct collective_pages *pages, uint64_t page, unsigned most)
{
    if (collective_pages_has(pages, page))
        return true;
    if (pages->count >= most)
        return false;
    pages->numbers[pages->count++] = page;
    return true;
}

bool collective_pages_join(struct collective_pages *pages, const struct collective_pages *more, unsigned most)
{
    bool fits = true;
    for (unsigned i = 0; i < more->count; i++)
        fits &= collective_pages_add(pages, more->numbers[i], most);
    return fits;
}

static struct collective_record *record_of(struct collective_updates *updates, uint64_t key)
{
    return &updates->records[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % COLLECTIVE_RECORDS];
}

const struct collective_record *collective_updates_plan(struct collective_updates *updates, uint64_t key)
{
    const struct collective_record *record = record_of(updates, key);
    return record->key == key && record->pages.count ? record : NULL;
}

static void judge_plan(struct collective_record *record, const struct collective_outcome *outcome)
{
    record->misses = outcome->waited ? 0 : record->misses + 1;
    if (outcome->failed || record->misses == MOST_MISSES ||
        !collective_pages_join(&record->pages, &outcome->updated, COLLECTIVE_MOST_UPDATED)) {
        *record =
            (struct collective_record){.key = record->key,
                                       .skips = (1U << BACKOFF_BITS * record->failures) - 1,
                                       .failures = record->failures + (record->failures < MOST_FAILURES)};
    } else if (outcome->waited && ++record->successes % SUCCESSES_A_FAILURE == 0 && record->failures) {
        record->failures--;
    }
}

void collective_updates_learn(struct collective_updates *updates, uint64_t key,
                              const struct collective_outcome *outcome)
{
    struct collective_record *record = record_of(updates, key);
    bool is_sighting = !outcome->failed && outcome->updated.count;
    /* A record keeps its place while it backs off, and then leaves its failures to the next. Otherwise two
     * phases could each wipe out the other's backoff. */
    if (record->key != key && (!is_sighting || record->skips))
        return;
    if (record->key != key)
        *record = (struct collective_record){.key = key, .failures = record->failures};
    if (outcome->updated.count)
        record->ns = outcome->ns;
    if (record->pages.count)
        judge_plan(record, outcome);
    else if (record->skips)
        record->skips--;
    else if (is_sighting)
        record->pages = outcome->updated;
}
