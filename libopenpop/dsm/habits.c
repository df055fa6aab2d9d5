#include "dsm/habits.h"

#include "base/compiler.h"
#include "dsm/wish.h"

enum {
    WAYS = 4,
    LONGEST_PERIOD = 4,
    FIRST_LEASE = 4,
    LONGEST_LEASE = 128,
    MOST_LOSSES = 7,
    LONGEST_RUN = 1024
};

static struct dsm_habit *list_of(struct dsm_habits *habits)
{
    return habits->habits[habits->current - habits->phases];
}

/* A new phase takes the place of the one that ran longest ago. */
static struct dsm_phase *find_phase(struct dsm_habits *habits, uint64_t key)
{
    struct dsm_phase *set =
        &habits->phases[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (DSM_PHASES / WAYS) * WAYS];
    struct dsm_phase *oldest = set;
    for (struct dsm_phase *phase = set; phase < set + WAYS; phase++) {
        if (phase->key == key)
            return phase;
        if (phase->last_run < oldest->last_run)
            oldest = phase;
    }
    *oldest = (struct dsm_phase){.key = key};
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

static bool lacks(struct dsm_protocol *node, const struct dsm_habit *habit)
{
    for (uint64_t page = habit->run.first; page < habit->run.end; page++)
        if (dsm_table_entry(&node->table, page)->right < habit->right)
            return true;
    return false;
}

static void follow(struct dsm_protocol *node, struct dsm_habit *habit)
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
        dsm_wish_add(node, (struct dsm_wish){habit->run, habit->right, habit->streak, false, true});
    }
}

void dsm_habits_begin(struct dsm_habits *habits, struct dsm_protocol *node, uint64_t key)
{
    struct dsm_phase *phase = habits->current = find_phase(habits, key);
    phase->last_run = ++habits->runs;
    habits->began = node->clock;
    struct dsm_habit *list = list_of(habits);
    unsigned kept = 0;
    for (unsigned i = 0; i < phase->count; i++)
        if (list[i].needs && !list[i].on_test)
            list[kept++] = list[i];
    phase->count = kept;
    /* Writes first: a page that is read and then written makes one trip. */
    for (enum dsm_right right = DSM_WRITE; right != DSM_NONE; right--)
        for (unsigned i = 0; i < kept; i++)
            if (list[i].right == right)
                follow(node, &list[i]);
}

static bool covers(const struct dsm_habit *habit, uint64_t page)
{
    return page >= habit->run.first && page < habit->run.end;
}

static void shun(struct dsm_habit *habit, uint64_t page)
{
    struct dsm_run *run = &habit->run;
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
static struct dsm_run arrival_of(struct dsm_table *table, uint64_t page)
{
    uint32_t gained = dsm_table_entry(table, page)->gained;
    struct dsm_run run = {page, page + 1};
    uint64_t lowest = page - BASE_MIN(page, LONGEST_RUN),
             limit = BASE_MIN(page + LONGEST_RUN, DSM_PAGE_LIMIT);
    while (run.first > lowest && dsm_table_entry(table, run.first - 1)->gained == gained)
        run.first--;
    while (run.end < limit && dsm_table_entry(table, run.end)->gained == gained)
        run.end++;
    return run;
}

void dsm_habits_note(struct dsm_habits *habits, struct dsm_protocol *node, uint64_t page,
                     enum dsm_right right)
{
    const struct dsm_page *entry = dsm_table_entry(&node->table, page);
    if (!habits->current || entry->right < right)
        return;
    bool contested = entry->lost && (int32_t)(entry->lost - habits->began) > 0;
    struct dsm_habit *list = list_of(habits), *found = NULL;
    for (struct dsm_habit *habit = list; habit < list + habits->current->count; habit++) {
        if (covers(habit, page) && contested)
            shun(habit, page);
        else if (covers(habit, page) && habit->right == right)
            found = habit;
    }
    if (contested || (!found && habits->current->count == DSM_PHASE_HABITS))
        return;
    if (!found) {
        found = &list[habits->current->count++];
        *found = (struct dsm_habit){.right = (uint8_t)right, .lease = FIRST_LEASE};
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
