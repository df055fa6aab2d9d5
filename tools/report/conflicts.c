#include "tools/report/conflicts.h"

#include <string.h>

#include "common/base/compiler.h"
#include "tools/report/table.h"

#define MOST_CONFLICTS 16384
/* Fewer pages than this are a variable or a boundary, and no sign of how loops are split. */
#define FEWEST_SPLIT_PAGES 4
#define FEWEST_EXPLAINING_FAULTS 4

struct entry {
    uint64_t key[3];
    struct conflict conflict;
};

static struct table entries = TABLE_OF(struct entry, 3, MOST_CONFLICTS);

/* The space-saving algorithm: a new party replaces the lightest and inherits its weight, so no frequent one
 * is missed. */
static void add_party(struct conflict *conflict, struct party party)
{
    struct party *found = conflict->parties;
    while (found < conflict->parties + CONFLICT_PARTIES - 1 && found->place && found->place != party.place)
        found++;
    party.weight += found->weight;
    party.write |= found->place == party.place && found->write;
    for (; found > conflict->parties && found[-1].weight < party.weight; found--)
        found[0] = found[-1];
    *found = party;
}

void report_conflicts_add(const struct access *access, const struct pages_answer *answer, uint64_t ns)
{
    const struct access *rival = &answer->rival;
    const struct object *object = access->data.object;
    const struct object *neighbour = answer->cause == CAUSE_FALSE ? rival->data.object : object;
    uint64_t key[] = {BASE_MIN((uintptr_t)object, (uintptr_t)neighbour),
                      BASE_MAX((uintptr_t)object, (uintptr_t)neighbour), answer->cause};
    struct entry *entry = report_table_add(&entries, key);
    if (!entry)
        return;
    struct conflict *conflict = &entry->conflict;
    if (conflict->faults++ == 0) {
        conflict->object = object;
        conflict->neighbour = neighbour;
        conflict->cause = answer->cause;
    }
    conflict->ns += (double)ns;
    conflict->phases += conflict->phases == 0 || conflict->last_phase != access->phase;
    conflict->last_phase = access->phase;
    conflict->backward += access->address < conflict->last_address;
    conflict->last_address = access->address;
    conflict->turns += access->turn;
    conflict->mid_page += access->mid_page;
    conflict->pages += answer->recurs;
    add_party(conflict, (struct party){access->place, 1, access->write, access->serial});
    if (rival->place) {
        add_party(conflict, (struct party){rival->place, 1, rival->write, rival->serial});
        conflict->example[access->node > rival->node] = *access;
        conflict->example[access->node < rival->node] = *rival;
    }
}

static struct entry *entry_of(const struct object *object, enum cause cause)
{
    return report_table_find(&entries, (uint64_t[]){(uintptr_t)object, (uintptr_t)object, cause});
}

static struct conflict *find(const struct object *object, enum cause cause)
{
    struct entry *entry = entry_of(object, cause);
    return entry && entry->conflict.faults > 0 ? &entry->conflict : NULL;
}

static void absorb(struct conflict *main, struct conflict *other)
{
    if (!main || !other || main == other)
        return;
    main->faults += other->faults;
    main->ns += other->ns;
    main->phases = BASE_MAX(main->phases, other->phases);
    for (unsigned i = 0; i < CONFLICT_PARTIES && other->parties[i].place; i++)
        add_party(main, other->parties[i]);
    other->faults = 0;
    other->merged_into = main;
}

static struct conflict *larger(struct conflict *a, struct conflict *b)
{
    return !a || (b && b->faults > a->faults) ? b : a;
}

static void settle(const struct object *object)
{
    struct conflict *false_sharing = find(object, CAUSE_FALSE), *true_sharing = find(object, CAUSE_TRUE);
    struct conflict *sharing = larger(true_sharing, false_sharing);
    absorb(sharing, sharing == true_sharing ? false_sharing : true_sharing);

    struct conflict *split = find(object, CAUSE_SPLIT), *flow = find(object, CAUSE_FLOW);
    struct conflict *bulk = flow;
    /* A loop that updates a page reads it first, so a split comes with as many reads. */
    if (split && split->pages >= FEWEST_SPLIT_PAGES && (!flow || 4 * split->faults >= flow->faults)) {
        absorb(bulk = split, flow);
    } else if (split && (sharing || larger(split, flow) == flow)) {
        absorb(larger(sharing, flow), split);
    } else if (split) {
        /* Nodes that take turns to write a few pages are sharing them, though slowly. */
        split->cause = split->example[0].address == split->example[1].address ? CAUSE_TRUE : CAUSE_FALSE;
        sharing = split;
    }
    bulk = larger(larger(bulk, find(object, CAUSE_SERIAL)), find(object, CAUSE_MOVED));
    /* Faults without a rival follow prefetches. A stray fault of some cause must not claim them all. */
    struct conflict *main = larger(bulk, sharing);
    if (main && main->faults >= FEWEST_EXPLAINING_FAULTS)
        absorb(main, find(object, CAUSE_UNKNOWN));
}

void report_conflicts_relabel(const struct object *object, struct tally *tally)
{
    double cause_ns[CAUSES] = {0};
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        const struct entry *entry = entry_of(object, cause);
        const struct conflict *conflict = entry ? &entry->conflict : NULL;
        while (conflict && conflict->merged_into)
            conflict = conflict->merged_into;
        cause_ns[conflict ? conflict->cause : cause] += tally->cause_ns[cause];
    }
    memcpy(tally->cause_ns, cause_ns, sizeof cause_ns);
}

struct conflict *report_conflicts_settle(size_t *count)
{
    struct entry *all = entries.items;
    struct conflict *settled = NULL;
    *count = 0;
    for (size_t i = 0; i < entries.count; i++)
        settle(all[i].conflict.object);
    for (size_t i = 0; i < entries.count; i++) {
        if (all[i].conflict.faults > 0)
            *TABLE_APPEND(settled, *count) = all[i].conflict;
    }
    return settled;
}

bool report_conflicts_overflowed(void)
{
    return entries.overflowed;
}
