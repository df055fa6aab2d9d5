#include "node/coherence/learn.h"

#include "common/base/compiler.h"

enum {
    NO_STAGE = COHERENCE_CONTESTED + 1,
    MOST_IDLE = 4,
    MOST_FETCHES = 3, /* of one page in one phase */
    /* A group that has been used so often was not too early by nature, so a mishap costs it no stage. */
    SETTLED_USES = 3,
    /* A sample costs a fault, which is about as much as fifty pages in bulk. */
    DENSEST_SAMPLING = 4,
    FIRST_SAMPLING_OF_FEW = 32,
    FIRST_SAMPLING = 256,
    SPARSEST_SAMPLING = 2048,
    USES_PER_SAMPLE = 128,
    TOLERATED_WASTE = 16 /* one sample in so many */
};

/* What the table says of a page that was wanted with some right. */
struct fate {
    bool gained;  /* in this phase */
    bool lost;    /* in this phase */
    bool taken;   /* and it has not come back */
    bool missing; /* throughout the phase */
};

static struct fate fate_of(const struct coherence_plan *plan, uint64_t page, enum coherence_right right)
{
    struct coherence_page entry = coherence_table_peek(plan->table, page);
    uint16_t number = plan->phase.number;
    struct fate fate = {.gained = entry.gained_phase == number, .lost = entry.lost_phase == number};
    fate.taken = fate.lost && entry.right < right;
    /* Other nodes may have begun a later phase already. */
    fate.missing = !fate.gained && entry.right < right && (uint16_t)(entry.lost_phase - number) > 2;
    return fate;
}

/* The first of the groups in `ways` that has the page, or NULL. */
static const struct coherence_group *holder_of(const struct coherence_plan *plan, uint64_t ways,
                                               uint64_t page, enum coherence_right *right)
{
    COHERENCE_FOR_EACH_WAY (way, ways) {
        const struct coherence_group *group = &plan->phase.set->ways[way];
        const struct coherence_range *range = coherence_group_find(&plan->groups, group, page);
        if (range) {
            *right = range->right;
            return group;
        }
    }
    return NULL;
}

/* The stage of the new group that a logged page belongs in. It faulted `fetches` times for its contents. */
static unsigned stage_of(const struct coherence_plan *plan, struct coherence_range page, unsigned fetches)
{
    struct fate fate = fate_of(plan, page.first, page.right);
    if (page.guessed && (!fate.gained || fate.taken))
        return NO_STAGE;
    if (page.late && fetches > MOST_FETCHES)
        return COHERENCE_CONTESTED;
    enum coherence_right planned;
    const struct coherence_group *old = holder_of(plan, plan->phase.fetched, page.first, &planned);
    if (!old)
        return page.late;
    if (page.late && fate.lost && old->pages > COHERENCE_FEW_PAGES) {
        if (fetches > 1)
            return COHERENCE_CONTESTED;
        return old->uses < SETTLED_USES ? old->stage + 1U : BASE_MAX(old->stage, 1U);
    }
    return page.right > planned ? old->stage : NO_STAGE;
}

/* Goes through the sorted log, whose ranges may overlap, and adds the pages of one stage to `group`, unless
 * that is NULL. Returns a bit for each stage that has any. */
static unsigned sweep_log(struct coherence_plan *plan, struct coherence_group *group)
{
    const struct coherence_range *next = plan->log.items, *last = next + plan->log.count;
    uint64_t end = 0, write_end = 0, late_end = 0;
    unsigned stages = 0;
    for (uint64_t number = 0; next < last || number < end; number++) {
        number = number < end ? number : next->first;
        struct coherence_range page = {.first = number, .count = 1, .guessed = true};
        unsigned fetches = 0;
        for (; next < last && next->first == number; next++) {
            uint64_t own_end = number + next->count;
            end = BASE_MAX(end, own_end);
            write_end = next->right == COHERENCE_WRITE ? BASE_MAX(write_end, own_end) : write_end;
            late_end = next->late ? BASE_MAX(late_end, own_end) : late_end;
            page.guessed &= next->guessed;
            fetches += !next->guessed && !next->upgrade;
        }
        page.right = number < write_end ? COHERENCE_WRITE : COHERENCE_READ;
        page.late = number < late_end;
        unsigned stage = stage_of(plan, page, fetches);
        stages |= 1U << stage;
        if (group && stage == group->stage)
            coherence_group_add(&plan->groups, group, page);
    }
    return stages;
}

/* Returns the ways of the new groups. */
static uint64_t make_groups(struct coherence_plan *plan)
{
    struct coherence_phase *phase = &plan->phase;
    coherence_ranges_sort(&plan->log);
    unsigned stages = sweep_log(plan, NULL);
    uint64_t made = 0;
    for (unsigned stage = 0; stage < NO_STAGE; stage++) {
        if (!(stages >> stage & 1))
            continue;
        phase->set = coherence_group_set(&plan->groups, phase->key, true);
        int way = coherence_group_claim(phase->set, phase->fetched | made);
        if (way < 0)
            break;
        struct coherence_group *group = &phase->set->ways[way];
        *group = (struct coherence_group){.key = phase->key,
                                          .born = plan->phases,
                                          .used = plan->phases,
                                          .serial = ++plan->serials,
                                          .contexts = {stage ? 0 : phase->first_context},
                                          .sampling = FIRST_SAMPLING_OF_FEW,
                                          .stage = (uint8_t)stage};
        coherence_group_begin(&plan->groups, group);
        sweep_log(plan, group);
        while (group->sampling < FIRST_SAMPLING && group->sampling < 8 * group->pages)
            group->sampling *= 2;
        made |= UINT64_C(1) << way;
    }
    return made;
}

static void forget_contexts(struct coherence_group *group)
{
    for (unsigned i = 0; i < COHERENCE_GROUP_CONTEXTS; i++)
        group->contexts[i] = 0;
}

static void adjust_sampling(struct coherence_group *group, unsigned used, unsigned wasted)
{
    if (wasted * TOLERATED_WASTE > used)
        group->sampling = BASE_MAX(group->sampling / 4, DENSEST_SAMPLING);
    else if (used && group->sampling < BASE_MIN(SPARSEST_SAMPLING, USES_PER_SAMPLE * group->pages))
        group->sampling *= 2;
    if (wasted > used) {
        group->proven = false;
        forget_contexts(group);
    }
}

/* Rewrites a group that was fetched. The groups in `made` have taken over their pages. */
static void revise(struct coherence_plan *plan, struct coherence_group *group, uint64_t made)
{
    size_t first = group->first, end = first + group->count;
    unsigned used = 0, wasted = 0;
    bool few = group->pages <= COHERENCE_FEW_PAGES;
    coherence_group_begin(&plan->groups, group);
    for (size_t i = first; i < end; i++) {
        struct coherence_range range = plan->groups.ranges.items[i];
        unsigned wasted_before = wasted;
        for (uint64_t page = range.first; page < range.first + range.count; page++) {
            if (coherence_phase_samples(plan, group, page)) {
                struct fate fate = fate_of(plan, page, range.right);
                used += fate.gained;
                wasted += fate.missing;
            }
        }
        for (uint64_t n = 0; n < range.count && wasted == wasted_before; n++) {
            struct fate fate = fate_of(plan, range.first + n, range.right);
            struct coherence_range page = range;
            page.first += n;
            page.count = 1;
            page.idle = fate.gained || (few && !range.guessed) ? 0 : range.idle + 1;
            enum coherence_right right;
            if (page.idle < MOST_IDLE && !(page.guessed && fate.taken) &&
                !holder_of(plan, made, page.first, &right))
                coherence_group_add(&plan->groups, group, page);
        }
    }
    adjust_sampling(group, used, wasted);
    group->uses += group->uses < UINT8_MAX;
}

/* The way of the largest group, of one at least. */
static uint64_t largest_of(const struct coherence_group_set *set, uint64_t ways)
{
    uint64_t largest = (uint64_t)__builtin_ctzll(ways);
    COHERENCE_FOR_EACH_WAY (way, ways)
        largest = set->ways[way].pages > set->ways[largest].pages ? way : largest;
    return largest;
}

static uint64_t pages_of(const struct coherence_group_set *set, uint64_t ways)
{
    uint64_t pages = 0;
    COHERENCE_FOR_EACH_WAY (way, ways)
        pages += set->ways[way].pages;
    return pages;
}

/* The largest of the groups takes in the others. */
static void merge(struct coherence_plan *plan, uint64_t ways)
{
    struct coherence_group_set *set = plan->phase.set;
    uint64_t largest = largest_of(set, ways), page = 0;
    COHERENCE_FOR_EACH_WAY (way, ways)
        for (size_t i = 0; i < set->ways[way].count; i++)
            coherence_ranges_add(&plan->log, plan->groups.ranges.items[set->ways[way].first + i],
                                 plan->groups.grow);
    coherence_ranges_sort(&plan->log);
    coherence_group_begin(&plan->groups, &set->ways[largest]);
    for (size_t i = 0; i < plan->log.count; i++) {
        struct coherence_range one = plan->log.items[i];
        uint64_t end = one.first + one.count;
        one.count = 1;
        for (one.first = BASE_MAX(one.first, page); one.first < end; page = ++one.first)
            coherence_group_add(&plan->groups, &set->ways[largest], one);
    }
    plan->log.count = 0;
    set->live &= ~ways | UINT64_C(1) << largest;
    plan->phase.triggered |= (uint64_t)((plan->phase.triggered & ways) != 0) << largest;
}

/* Groups of one stage that were needed together become one, if the others only add a little to the largest.
 * A few late pages become one group whatever their stages. */
static void merge_groups(struct coherence_plan *plan, uint64_t ways)
{
    const struct coherence_group_set *set = plan->phase.set;
    uint64_t stages[NO_STAGE] = {0};
    COHERENCE_FOR_EACH_WAY (way, ways)
        stages[set->ways[way].stage] |= UINT64_C(1) << way;
    if (pages_of(set, stages[1] | stages[2]) <= COHERENCE_FEW_PAGES) {
        stages[1] |= stages[2];
        stages[2] = 0;
    }
    for (unsigned stage = 0; stage < COHERENCE_CONTESTED; stage++) {
        uint64_t same = stages[stage], pages = pages_of(set, same);
        if (!(same & (same - 1)))
            continue;
        /* Small groups must have shown by a fault that they belong here. */
        if (pages <= COHERENCE_FEW_PAGES ? stage || !(same & plan->phase.fetched & ~plan->phase.triggered)
                                         : 3 * set->ways[largest_of(set, same)].pages >= 2 * pages)
            merge(plan, same);
    }
}

/* The largest of the groups becomes the landmark. */
static void choose_landmark(struct coherence_plan *plan, uint64_t ways)
{
    const struct coherence_group_set *set = plan->phase.set;
    COHERENCE_FOR_EACH_WAY (way, ways)
        ways &= ~((uint64_t)(set->ways[way].stage == COHERENCE_CONTESTED) << way);
    if (ways) {
        plan->landmark = set->ways[largest_of(set, ways)].serial;
        plan->landmark_phase = plan->phases;
    }
}

void coherence_learn(struct coherence_plan *plan)
{
    struct coherence_phase *phase = &plan->phase;
    if (!phase->fetched && !plan->log.count)
        return;
    coherence_group_compact(&plan->groups);
    uint64_t made = make_groups(plan);
    plan->log.count = 0;
    if (!(phase->fetched | made))
        return;
    COHERENCE_FOR_EACH_WAY (way, phase->fetched)
        revise(plan, &phase->set->ways[way], made);
    COHERENCE_FOR_EACH_WAY (way, phase->refetched) {
        phase->set->ways[way].stage = 1;
        forget_contexts(&phase->set->ways[way]);
    }
    COHERENCE_FOR_EACH_WAY (way, phase->fetched | made) {
        uint64_t bit = UINT64_C(1) << way;
        phase->set->live = phase->set->ways[way].pages ? phase->set->live | bit : phase->set->live & ~bit;
    }
    merge_groups(plan, (phase->fetched | made) & phase->set->live);
    /* A fault shows where the program is. A group that was fetched without one only shows what we expected.
     */
    choose_landmark(plan, phase->fetched & phase->set->live);
    choose_landmark(plan, (phase->triggered | made) & phase->set->live);
}
