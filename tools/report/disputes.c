#include "tools/report/disputes.h"

#include <string.h>

#include "common/base/compiler.h"
#include "tools/report/table.h"

#define MOST_DISPUTES 16384
/* With fewer pages it is a variable or a border, and no matter of how loops are split. */
#define FEWEST_SPLIT_PAGES 4

struct entry {
    uint64_t key[3];
    struct dispute dispute;
};

static struct table entries = TABLE_OF(struct entry, 3, MOST_DISPUTES);

/* A newcomer takes over the lightest party and its weight, so a frequent one cannot be missed. */
static void add_party(struct dispute *dispute, struct party party)
{
    struct party *found = dispute->parties;
    while (found < dispute->parties + DISPUTE_PARTIES - 1 && found->place && found->place != party.place)
        found++;
    party.weight += found->weight;
    party.write |= found->place == party.place && found->write;
    for (; found > dispute->parties && found[-1].weight < party.weight; found--)
        found[0] = found[-1];
    *found = party;
}

void disputes_add(const struct touch *touch, const struct pages_answer *answer, uint64_t ns)
{
    const struct touch *rival = &answer->rival;
    const struct object *object = touch->data.object;
    const struct object *neighbour = answer->cause == CAUSE_FALSE ? rival->data.object : object;
    uint64_t key[] = {BASE_MIN((uintptr_t)object, (uintptr_t)neighbour),
                      BASE_MAX((uintptr_t)object, (uintptr_t)neighbour), answer->cause};
    struct entry *entry = table_add(&entries, key);
    if (!entry)
        return;
    struct dispute *dispute = &entry->dispute;
    if (dispute->faults++ == 0) {
        dispute->object = object;
        dispute->neighbour = neighbour;
        dispute->cause = answer->cause;
    }
    dispute->ns += (double)ns;
    dispute->phases += dispute->phases == 0 || dispute->last_phase != touch->phase;
    dispute->last_phase = touch->phase;
    dispute->pages += answer->recurs;
    add_party(dispute, (struct party){touch->place, 1, touch->write, touch->serial});
    if (rival->place) {
        add_party(dispute, (struct party){rival->place, 1, rival->write, rival->serial});
        dispute->example[touch->node > rival->node] = *touch;
        dispute->example[touch->node < rival->node] = *rival;
    }
}

static struct entry *entry_of(const struct object *object, enum cause cause)
{
    return table_find(&entries, (uint64_t[]){(uintptr_t)object, (uintptr_t)object, cause});
}

static struct dispute *find(const struct object *object, enum cause cause)
{
    struct entry *entry = entry_of(object, cause);
    return entry && entry->dispute.faults > 0 ? &entry->dispute : NULL;
}

static void absorb(struct dispute *main, struct dispute *other)
{
    if (!main || !other || main == other)
        return;
    main->faults += other->faults;
    main->ns += other->ns;
    main->phases = BASE_MAX(main->phases, other->phases);
    for (unsigned i = 0; i < DISPUTE_PARTIES && other->parties[i].place; i++)
        add_party(main, other->parties[i]);
    other->faults = 0;
    other->heir = main;
}

static struct dispute *larger(struct dispute *a, struct dispute *b)
{
    return !a || (b && b->faults > a->faults) ? b : a;
}

static void settle(const struct object *object)
{
    struct dispute *false_fight = find(object, CAUSE_FALSE), *true_fight = find(object, CAUSE_TRUE);
    struct dispute *fight = larger(true_fight, false_fight);
    absorb(fight, fight == true_fight ? false_fight : true_fight);

    struct dispute *split = find(object, CAUSE_SPLIT), *flow = find(object, CAUSE_FLOW);
    struct dispute *bulk = flow;
    /* A loop that updates a page reads it first, so a split comes with as many reads. */
    if (split && split->pages >= FEWEST_SPLIT_PAGES && (!flow || 4 * split->faults >= flow->faults)) {
        absorb(bulk = split, flow);
    } else if (split && (fight || larger(split, flow) == flow)) {
        absorb(larger(fight, flow), split);
    } else if (split) {
        /* Nodes that take turns to write a few pages fight over them, if slowly. */
        split->cause = split->example[0].address == split->example[1].address ? CAUSE_TRUE : CAUSE_FALSE;
        fight = split;
    }
    bulk = larger(larger(bulk, find(object, CAUSE_SERIAL)), find(object, CAUSE_MOVED));
    absorb(larger(bulk, fight), find(object, CAUSE_UNKNOWN));
}

void disputes_relabel(const struct object *object, struct tally *tally)
{
    double cause_ns[CAUSES] = {0};
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        const struct entry *entry = entry_of(object, cause);
        const struct dispute *dispute = entry ? &entry->dispute : NULL;
        while (dispute && dispute->heir)
            dispute = dispute->heir;
        cause_ns[dispute ? dispute->cause : cause] += tally->cause_ns[cause];
    }
    memcpy(tally->cause_ns, cause_ns, sizeof cause_ns);
}

struct dispute *disputes_settle(size_t *count)
{
    struct entry *all = entries.items;
    struct dispute *settled = NULL;
    *count = 0;
    for (size_t i = 0; i < entries.count; i++)
        settle(all[i].dispute.object);
    for (size_t i = 0; i < entries.count; i++) {
        if (all[i].dispute.faults > 0)
            *TABLE_APPEND(settled, *count) = all[i].dispute;
    }
    return settled;
}

bool disputes_overflowed(void)
{
    return entries.overflowed;
}
