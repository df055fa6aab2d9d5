#include "node/coherence/learn.h"

#include "common/base/compiler.h"

enum {
    NO_STAGE = COHERENCE_CONTESTED + 1,
    MOST_IDLE = 4,
    MOST_FETCHES = 3, /* of one page in one phase */
    SETTLED_USES = 2,
    /* A sample costs a fault, which is about as much as fifty pages in bulk. */
    DENSE_SAMPLING = 64,
    FIRST_SAMPLES = 4,
    FIRST_SAMPLING = 256,
    SPARSEST_SAMPLING = 2048,
    USES_PER_SAMPLE = 128,
    TOLERATED_WASTE = 8 /* one sample in so many */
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

/* Whether that was in about the first quarter of the thread's work. If another node had the page then, that
 * node was out of turn. */
static bool is_soon(const struct coherence_plan *plan, uint8_t moment)
{
    return moment + 2 < coherence_phase_moment(&plan->phase);
}

/* A node that is delayed upsets the order in which nodes use pages. Such a group outlasts that, once. */
static bool is_steady(const struct coherence_group *group)
{
    return group->uses >= SETTLED_USES && !group->disturbed;
}

/* The stage of the new group that a logged page belongs in. It faulted `fetches` times for its contents. */
static unsigned stage_of(const struct coherence_plan *plan, struct coherence_range page, unsigned fetches)
{
    struct fate fate = fate_of(plan, page.first, page.right);
    if (page.guessed && (!fate.gained || fate.taken))
        return NO_STAGE;
    enum coherence_right planned;
    const struct coherence_group *old = holder_of(plan, plan->phase.fetched, page.first, &planned);
    /* A fault before its group was fetched says nothing against that. */
    if (old && !(plan->phase.disturbed >> (old - plan->phase.set->ways) & 1))
        page.late = false;
    if (old && page.late && is_steady(old))
        return NO_STAGE;
    if (page.late && fetches > MOST_FETCHES)
        return COHERENCE_CONTESTED;
    if (!old)
        return page.late;
    if (page.late && fate.lost && old->pages > COHERENCE_FEW_PAGES)
        return fetches > 1 ? COHERENCE_CONTESTED : old->stage + 1U;
    return page.right > planned ? old->stage : NO_STAGE;
}

/* Goes through the sorted log, whose ranges may overlap, and adds the pages of one stage to `group`, unless
 * that is NULL. Returns a bit for each stage that has any. */
static unsigned sweep_log(struct coherence_plan *plan, struct coherence_group *group)
{
    const struct coherence_range *next = plan->log.items, *last = next + plan->log.count;
    uint64_t end = 0, write_end = 0, late_end = 0, used_end = 0;
    unsigned stages = 0;
    for (uint64_t number = 0; next < last || number < end; number++) {
        number = number < end ? number : next->first;
        struct coherence_range page = {.first = number, .count = 1};
        unsigned fetches = 0;
        for (; next < last && next->first == number; next++) {
            uint64_t own_end = number + next->count;
            end = BASE_MAX(end, own_end);
            write_end = next->right == COHERENCE_WRITE ? BASE_MAX(write_end, own_end) : write_end;
            late_end = next->late && !is_soon(plan, next->moment) ? BASE_MAX(late_end, own_end) : late_end;
            used_end = next->guessed ? used_end : BASE_MAX(used_end, own_end);
            fetches += next->fetch;
        }
        page.right = number < write_end ? COHERENCE_WRITE : COHERENCE_READ;
        page.guessed = number >= used_end;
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
                                          .stage = (uint8_t)stage};
        coherence_group_begin(&plan->groups, group);
        sweep_log(plan, group);
        group->sampling = group->pages <= COHERENCE_FEW_PAGES ? DENSE_SAMPLING : COHERENCE_FEW_PAGES / 2;
        while (group->sampling < FIRST_SAMPLING && (uint64_t)group->sampling * FIRST_SAMPLES < group->pages)
            group->sampling *= 2;
        made |= UINT64_C(1) << way;
        phase->early |= (uint64_t)!stage << way;
    }
    return made;
}

struct samples {
    unsigned used, wasted;
};

/* Returns the part of the range that its samples speak for. Read-ahead overshoots at one end of a range, and
 * that is usually the upper. */
static struct coherence_run trim(const struct coherence_plan *plan, const struct coherence_group *group,
                                 struct coherence_range range, struct samples *samples)
{
    struct coherence_run kept = {range.first, range.first + range.count};
    uint64_t last_used = 0, last_wasted = 0;
    for (uint64_t page = range.first; page < range.first + range.count; page++) {
        if (!coherence_phase_samples(plan, group, page))
            continue;
        struct fate fate = fate_of(plan, page, range.right);
        /* Pages of a later stage are taken before they are needed. */
        fate.missing |= group->stage && fate.taken && !fate.gained;
        samples->used += fate.gained;
        samples->wasted += fate.missing;
        if (fate.missing) {
            last_wasted = page;
            kept.end = BASE_MIN(kept.end, page);
        } else if (fate.gained) {
            kept.first = last_wasted && !last_used ? last_wasted + 1 : kept.first;
            kept.end = range.first + range.count;
            last_used = page;
        }
    }
    return kept;
}

static void adjust_sampling(struct coherence_group *group, struct samples samples)
{
    if (samples.wasted * TOLERATED_WASTE > samples.used)
        group->sampling /= group->sampling > DENSE_SAMPLING ? 2 : 1;
    else if (samples.used && group->sampling < BASE_MIN(SPARSEST_SAMPLING, USES_PER_SAMPLE * group->pages))
        group->sampling *= 2;
    group->proven &= samples.wasted <= samples.used;
    /* Its faults were a coincidence. */
    if (samples.wasted > 1 + 2 * samples.used)
        group->count = group->pages = 0;
}

/* Rewrites a group that was fetched. The groups in `made` have taken over their pages. */
static void revise(struct coherence_plan *plan, uint64_t way, uint64_t made)
{
    struct coherence_group *group = &plan->phase.set->ways[way];
    bool disturbed = plan->phase.disturbed >> way & 1, excused = disturbed && is_steady(group);
    size_t first = group->first, end = first + group->count;
    struct samples samples = {0};
    bool few = group->pages <= COHERENCE_FEW_PAGES;
    coherence_group_begin(&plan->groups, group);
    for (size_t i = first; i < end; i++) {
        struct coherence_range range = plan->groups.ranges.items[i], page = range;
        struct coherence_run kept = trim(plan, group, range, &samples);
        page.count = 1;
        for (page.first = kept.first; page.first < kept.end; page.first++) {
            struct fate fate = fate_of(plan, page.first, range.right);
            page.idle = fate.gained || (few && !range.guessed) ? 0 : range.idle + 1;
            enum coherence_right right;
            if (page.idle < MOST_IDLE && !(page.guessed && fate.taken && !excused) &&
                !holder_of(plan, made, page.first, &right))
                coherence_group_add(&plan->groups, group, page);
        }
    }
    adjust_sampling(group, samples);
    bool faulted = (plan->phase.triggered | plan->phase.refetched) >> way & 1;
    if (faulted && is_soon(plan, group->moment)) {
        group->stage = 0;
        plan->phase.early |= UINT64_C(1) << way;
    } else if (disturbed && few && !excused) {
        group->stage = 1;
        plan->phase.early &= ~(UINT64_C(1) << way);
    }
    group->disturbed = disturbed;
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

static void note_last_group(struct coherence_plan *plan, uint64_t ways)
{
    const struct coherence_group_set *set = plan->phase.set;
    COHERENCE_FOR_EACH_WAY (way, ways)
        ways &= ~((uint64_t)(set->ways[way].stage == COHERENCE_CONTESTED) << way);
    if (ways) {
        plan->last_group = set->ways[largest_of(set, ways)].serial;
        plan->last_group_phase = plan->phases;
    }
}

/* A group that came without a fault counts as needed, unless a fault has shown that the program went another
 * way. */
static void forecast(struct coherence_plan *plan, uint64_t context, uint64_t made)
{
    const struct coherence_phase *phase = &plan->phase;
    uint64_t early = phase->early & phase->set->live, blind = early & ~phase->triggered & ~made;
    uint64_t once = coherence_phase_forecast(plan, context).once;
    bool strayed = 2 * pages_of(phase->set, early & ~blind & ~once) >= pages_of(phase->set, blind);
    plan->forecasts[context % COHERENCE_FORECASTS] =
        (struct coherence_forecast){.context = context,
                                    .phase = plan->phases,
                                    .once = early,
                                    .twice = once & early & ~(strayed ? blind : 0)};
}

void coherence_learn(struct coherence_plan *plan)
{
    struct coherence_phase *phase = &plan->phase;
    if (!phase->candidates && !plan->log.count)
        return;
    coherence_group_compact(&plan->groups);
    uint64_t made = make_groups(plan);
    plan->log.count = 0;
    if (!phase->set)
        return;
    if (!plan->forecasts)
        plan->forecasts = plan->groups.grow(NULL, 0, COHERENCE_FORECASTS * sizeof *plan->forecasts);
    COHERENCE_FOR_EACH_WAY (way, phase->fetched)
        revise(plan, way, made);
    COHERENCE_FOR_EACH_WAY (way, phase->fetched | made) {
        uint64_t bit = UINT64_C(1) << way;
        phase->set->live = phase->set->ways[way].pages ? phase->set->live | bit : phase->set->live & ~bit;
    }
    merge_groups(plan, (phase->fetched | made) & phase->set->live);
    for (unsigned i = 0; i < COHERENCE_CONTEXTS; i++)
        forecast(plan, phase->contexts[i], made);
    /* A fault shows where the program is. A group that was fetched without one only shows what we expected.
     */
    note_last_group(plan, phase->fetched & phase->set->live);
    note_last_group(plan, (phase->triggered | made) & phase->set->live);
}
