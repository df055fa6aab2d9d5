#include "node/coherence/history.h"

#include "common/base/compiler.h"
#include "node/coherence/prefetch.h"

enum {
    WAYS = 4,
    LONGEST_PERIOD = 4,
    FIRST_LEASE = 4,
    LONGEST_LEASE = 128,
    MOST_LOSSES = 7,
    LONGEST_RUN = 1024
};

static struct coherence_history_entry *list_of(struct coherence_history *habits)
{
    return habits->habits[habits->current - habits->phases];
}

/* A new phase takes the place of the one that ran longest ago. */
static struct coherence_phase *find_phase(struct coherence_history *habits, uint64_t key)
{
    struct coherence_phase *set =
        &habits->phases[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (COHERENCE_PHASES / WAYS) * WAYS];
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

/* Whether the last two periods were alike, and call for the pages now. */
static bool is_due(unsigned needs)
{
    for (unsigned period = 1; period <= LONGEST_PERIOD; period++)
        if ((needs >> (period - 1) & 1) && !((needs ^ needs >> period) & ((1U << period) - 1)))
            return true;
    return false;
}

static bool lacks(struct coherence_protocol *node, const struct coherence_history_entry *habit)
{
    for (uint64_t page = habit->run.first; page < habit->run.end; page++)
        if (coherence_table_entry(&node->table, page)->right < habit->right)
            return true;
    return false;
}

static void follow(struct coherence_protocol *node, struct coherence_history_entry *habit)
{
    bool due = is_due(habit->needs);
    habit->needs = (uint8_t)(habit->needs << 1);
    if (!due || !lacks(node, habit))
        return;
    if (habit->rest) {
        habit->rest--;
    } else if (habit->used == habit->lease) {
        habit->on_test = true;
    } else {
        habit->used++;
        habit->needs |= 1;
        coherence_prefetch_add(
            node, (struct coherence_prefetch_request){habit->run, habit->right, habit->streak, false, true});
    }
}

void coherence_history_begin(struct coherence_history *habits, struct coherence_protocol *node, uint64_t key)
{
    struct coherence_phase *phase = habits->current = find_phase(habits, key);
    phase->last_run = ++habits->runs;
    habits->began = node->clock;
    struct coherence_history_entry *list = list_of(habits);
    unsigned kept = 0;
    for (unsigned i = 0; i < phase->count; i++)
        if (list[i].needs && !list[i].on_test)
            list[kept++] = list[i];
    phase->count = kept;
    /* Writes first: a page that is read and then written makes one trip. */
    for (enum coherence_right right = COHERENCE_WRITE; right != COHERENCE_NONE; right--)
        for (unsigned i = 0; i < kept; i++)
            if (list[i].right == right)
                follow(node, &list[i]);
}

static bool covers(const struct coherence_history_entry *habit, uint64_t page)
{
    return page >= habit->run.first && page < habit->run.end;
}

static void shun(struct coherence_history_entry *habit, uint64_t page)
{
    struct coherence_run *run = &habit->run;
    if (run->end - run->first == 1) {
        if (!habit->rest && habit->losses < MOST_LOSSES)
            habit->losses++;
        habit->rest = (uint8_t)(1U << habit->losses);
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

void coherence_history_note(struct coherence_history *habits, struct coherence_protocol *node, uint64_t page,
                            enum coherence_right right)
{
    const struct coherence_page *entry = coherence_table_entry(&node->table, page);
    if (!habits->current || entry->right < right)
        return;
    bool contested = entry->lost && (int32_t)(entry->lost - habits->began) > 0;
    struct coherence_history_entry *list = list_of(habits), *found = NULL;
    for (struct coherence_history_entry *habit = list; habit < list + habits->current->count; habit++) {
        if (covers(habit, page) && contested)
            shun(habit, page);
        else if (covers(habit, page) && habit->right == right)
            found = habit;
    }
    if (contested || (!found && habits->current->count == COHERENCE_PHASE_HISTORY))
        return;
    if (!found) {
        found = &list[habits->current->count++];
        *found = (struct coherence_history_entry){.right = (uint8_t)right, .lease = FIRST_LEASE};
    }
    if (found->on_test)
        found->lease = (uint8_t)BASE_MIN(2 * found->lease, LONGEST_LEASE);
    if (!(found->needs & 1)) {
        found->run = arrival_of(&node->table, page);
        found->streak = entry->streak;
    }
    found->needs |= 1;
    found->used = 0;
    found->on_test = false;
}
