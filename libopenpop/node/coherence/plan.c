#include "node/coherence/plan.h"

#include "node/coherence/learn.h"

enum {
    /* A group that is triggered so soon might as well have come at the start of the phase. */
    PROMPT_NS = 15000,
    /* What does not fit is learnt in the phase's next run. */
    LONGEST_LOG = 1 << 16,
    CONTESTED_USES = 64
};

static void make_due(struct coherence_plan *plan, uint64_t way, bool early)
{
    plan->phase.due |= UINT64_C(1) << way;
    plan->phase.fetched |= UINT64_C(1) << way;
    plan->phase.early |= (uint64_t)early << way;
    plan->phase.set->ways[way].used = plan->phases;
}

void coherence_plan_begin(struct coherence_plan *plan, uint64_t key, uint16_t number)
{
    coherence_learn(plan);
    plan->phases++;
    plan->keys[1] = plan->keys[1] << 1 | plan->keys[0] >> 63;
    plan->keys[0] = plan->keys[0] << 1 ^ coherence_phase_hash(key, 0);
    struct coherence_phase *phase = &plan->phase;
    *phase = (struct coherence_phase){
        .key = key, .number = number, .set = coherence_group_set(&plan->groups, key, false)};
    phase->contexts[COHERENCE_BY_KEYS] = coherence_phase_hash(plan->keys[0], plan->keys[1]);
    phase->contexts[COHERENCE_BY_GROUP] =
        coherence_phase_hash(key + plan->last_group, plan->phases - plan->last_group_phase);
    COHERENCE_FOR_EACH_WAY (way, phase->set ? phase->set->live : 0)
        phase->candidates |= (uint64_t)(phase->set->ways[way].key == key) << way;
    for (unsigned i = 0; i < COHERENCE_CONTEXTS && phase->candidates; i++) {
        uint64_t foreseen = coherence_phase_forecast(plan, phase->contexts[i]).twice;
        COHERENCE_FOR_EACH_WAY (way, foreseen)
            if (phase->set->ways[way].proven)
                make_due(plan, way, true);
    }
}

static void trigger(struct coherence_plan *plan, uint64_t way)
{
    struct coherence_group *group = &plan->phase.set->ways[way];
    group->moment = coherence_phase_moment(&plan->phase);
    make_due(plan, way, !group->stage || !plan->phase.ran_ns);
    plan->phase.triggered |= UINT64_C(1) << way;
    group->proven = true;
}

/* Random accesses hit a large group now and then, so a new one needs several of the last faults. */
static bool is_triggered(const struct coherence_phase *phase, uint64_t way)
{
    const struct coherence_group *group = &phase->set->ways[way];
    unsigned earlier = (phase->hit[0] >> way & 1) + (phase->hit[1] >> way & 1) + (phase->hit[2] >> way & 1);
    return group->proven || earlier >= (unsigned)(group->pages > 4) + (group->pages > COHERENCE_FEW_PAGES);
}

/* Contention may end, so such a group is learnt afresh: soon at first, and then ever more rarely. */
static bool is_contested(struct coherence_plan *plan, uint64_t way)
{
    struct coherence_group *group = &plan->phase.set->ways[way];
    group->uses += group->used != plan->phases;
    group->used = plan->phases;
    if (group->uses < CONTESTED_USES && (group->uses < 2 || plan->phases < 2 * group->born))
        return true;
    plan->phase.set->live &= ~(UINT64_C(1) << way);
    plan->phase.candidates &= ~(UINT64_C(1) << way);
    return false;
}

static void log_range(struct coherence_plan *plan, struct coherence_range range)
{
    range.moment = coherence_phase_moment(&plan->phase);
    if (plan->log.count < LONGEST_LOG)
        coherence_ranges_add(&plan->log, range, plan->groups.grow);
}

static void log_run(struct coherence_plan *plan, struct coherence_run run, enum coherence_right right,
                    bool guessed)
{
    log_range(plan, (struct coherence_range){.first = run.first,
                                             .count = (uint32_t)(run.end - run.first),
                                             .right = right,
                                             .guessed = guessed,
                                             .late = plan->phase.late});
}

/* Another node has taken a page of a group that was fetched, and probably more. They come back together,
 * once. If there are many, only the node that uses them first does that, so that it gets ahead. */
static bool refetch(struct coherence_plan *plan, uint64_t way)
{
    struct coherence_phase *phase = &plan->phase;
    struct coherence_group *group = &phase->set->ways[way];
    uint64_t bit = UINT64_C(1) << way;
    phase->disturbed |= bit;
    if ((phase->refetched & bit) || (group->stage && group->pages > COHERENCE_FEW_PAGES))
        return false;
    group->moment = coherence_phase_moment(phase);
    phase->refetched |= bit;
    phase->due |= bit;
    struct coherence_plan_cursor cursor = {.ways = bit};
    struct coherence_run run;
    for (enum coherence_right right; coherence_plan_next(plan, &cursor, &run, &right);)
        log_run(plan, run, right, false);
    return true;
}

bool coherence_plan_fault(struct coherence_plan *plan, uint64_t page, enum coherence_right right,
                          uint64_t now)
{
    struct coherence_phase *phase = &plan->phase;
    phase->logs = false;
    if (!phase->key || page >= COHERENCE_PAGE_LIMIT)
        return true;
    coherence_plan_stop(plan, now);
    struct coherence_page entry = coherence_table_peek(plan->table, page);
    if (entry.right >= right || (entry.owner == plan->self && !entry.copy_words))
        return true;
    bool gained = entry.gained_phase == phase->number;
    bool lost = entry.lost_phase == phase->number;
    phase->late = lost;
    bool upgrade = gained && entry.right == COHERENCE_READ && (int32_t)(entry.gained - entry.lost) > 0;

    bool planned = false;
    uint64_t hit = 0;
    int best = -1;
    COHERENCE_FOR_EACH_WAY (way, phase->candidates) {
        const struct coherence_group *group = &phase->set->ways[way];
        if (!coherence_group_find(&plan->groups, group, page))
            continue;
        if (group->stage == COHERENCE_CONTESTED) {
            if (is_contested(plan, way))
                return true;
        } else if (phase->fetched >> way & 1) {
            /* Of course another node had a sample of a late group first. That is no news. */
            bool sample = !gained && coherence_phase_samples(plan, group, page);
            phase->late &= !sample;
            planned |= sample || (lost && !upgrade && refetch(plan, way));
        } else {
            hit |= UINT64_C(1) << way;
            if (is_triggered(phase, way) && (best < 0 || group->used > phase->set->ways[best].used))
                best = (int)way;
        }
    }
    phase->hit[2] = phase->hit[1];
    phase->hit[1] = phase->hit[0];
    phase->hit[0] = hit;
    if (best >= 0)
        trigger(plan, (uint64_t)best);
    phase->logs = true;
    log_range(plan, (struct coherence_range){
                        .first = page, .count = 1, .right = right, .late = phase->late, .fetch = !upgrade});
    return !planned && !hit;
}

void coherence_plan_note_guesses(struct coherence_plan *plan, const struct coherence_guesses *guesses)
{
    if (!guesses || !plan->phase.logs || plan->log.count >= LONGEST_LOG)
        return;
    plan->log.items[plan->log.count - 1].right = (uint8_t)guesses->right;
    for (const struct coherence_run *run = guesses->runs; run < guesses->runs + guesses->count; run++)
        log_run(plan, *run, guesses->right, true);
}

void coherence_plan_stop(struct coherence_plan *plan, uint64_t now)
{
    struct coherence_phase *phase = &plan->phase;
    if (phase->resumed && now - phase->resumed > PROMPT_NS)
        phase->ran_ns += now - phase->resumed;
    phase->resumed = now;
}

void coherence_plan_resume(struct coherence_plan *plan, uint64_t now)
{
    plan->phase.due = 0;
    plan->phase.resumed = now;
}

bool coherence_plan_next(const struct coherence_plan *plan, struct coherence_plan_cursor *cursor,
                         struct coherence_run *run, enum coherence_right *right)
{
    *run = (struct coherence_run){0};
    for (; cursor->ways; cursor->ways &= cursor->ways - 1, cursor->range = 0) {
        const struct coherence_group *group = &plan->phase.set->ways[__builtin_ctzll(cursor->ways)];
        for (; cursor->range < group->count; cursor->range++, cursor->page = 0) {
            const struct coherence_range *range = &plan->groups.ranges.items[group->first + cursor->range];
            /* A guess that another node has taken was probably wrong. */
            if (range->guessed && (plan->phase.refetched & cursor->ways & -cursor->ways))
                continue;
            for (; cursor->page < range->count; cursor->page++) {
                uint64_t page = range->first + cursor->page;
                if (coherence_table_peek(plan->table, page).right >= range->right ||
                    coherence_phase_samples(plan, group, page))
                    continue;
                if (!run->end) {
                    *run = (struct coherence_run){page, page};
                    *right = range->right;
                }
                if (page != run->end || *right != range->right)
                    return true;
                run->end++;
            }
        }
    }
    return run->end != 0;
}
