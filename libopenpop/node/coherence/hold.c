#include "node/coherence/hold.h"

#include "common/base/compiler.h"

/* An extended hold must outlast a fetch on any link. So it is a multiple of the thread's last fetch, and
 * doubles each time that the instruction faults again. */
#define EXTENSION_LEAST_NS UINT64_C(500000)
#define EXTENSION_MOST_NS UINT64_C(20000000)
#define EXTENSION_FETCHES 4
#define MOST_DOUBLINGS 8U
/* A reader holds a page for less time: losing it costs less, and the reader is often only spinning on it. */
#define READ_HOLD_DIVISOR 4

static bool is_of_same_instruction(const struct coherence_access *access, const struct coherence_hold *hold,
                                   unsigned stuck)
{
    return hold->right && access->faults - hold->fault < stuck;
}

unsigned coherence_hold_shards(const struct coherence_access *access, unsigned shard_count, unsigned stuck,
                               uint64_t now)
{
    unsigned shards = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) {
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
            const struct coherence_hold *hold = &access->holders[shard].holds[i];
            shards |= (unsigned)(hold->until > now || is_of_same_instruction(access, hold, stuck)) << shard;
        }
    }
    return shards;
}

void coherence_hold_refault(struct coherence_table *table, struct coherence_access *access, unsigned shard,
                            uint64_t page, unsigned stuck, uint64_t now)
{
    uint64_t extension =
        BASE_MIN(BASE_MAX(EXTENSION_FETCHES * access->waited, EXTENSION_LEAST_NS), EXTENSION_MOST_NS);
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
        struct coherence_hold *hold = &access->holders[shard].holds[i];
        bool same_instruction = is_of_same_instruction(access, hold, stuck);
        if (hold->page == page || (same_instruction && hold->page > page))
            hold->until = 0;
        else if (same_instruction && coherence_table_entry(table, hold->page)->right >= hold->right)
            hold->until = now + (extension << BASE_MIN(stuck - 1, MOST_DOUBLINGS));
    }
}

void coherence_hold_take(struct coherence_access *access, unsigned shard)
{
    struct coherence_holder *holder = &access->holders[shard];
    holder->newest = (holder->newest + 1) % COHERENCE_HOLDS;
    holder->holds[holder->newest] =
        (struct coherence_hold){access->page, COHERENCE_NEVER, access->right, access->faults};
}

void coherence_hold_start(struct coherence_holder *holder, uint64_t hold_ns, uint64_t now)
{
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
        struct coherence_hold *hold = &holder->holds[i];
        uint64_t end = now + hold_ns / (hold->right == COHERENCE_WRITE ? 1 : READ_HOLD_DIVISOR);
        /* The thread has all its pages now, so extensions end too. */
        hold->until = BASE_MIN(hold->until, end);
    }
}

void coherence_hold_release(struct coherence_holder *holder)
{
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
        holder->holds[i].until = 0;
}

bool coherence_hold_narrow(const struct coherence_holder *list, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now)
{
    for (const struct coherence_holder *holder = list; holder; holder = holder->next) {
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
            const struct coherence_hold *hold = &holder->holds[i];
            if (hold->until <= now || (hold->right == COHERENCE_READ && right == COHERENCE_READ))
                continue;
            if (hold->page == page)
                return false;
            if (hold->page < page)
                run->first = BASE_MAX(run->first, hold->page + 1);
            else
                run->end = BASE_MIN(run->end, hold->page);
        }
    }
    return true;
}

uint64_t coherence_hold_next_end(const struct coherence_holder *list, uint64_t now)
{
    uint64_t soonest = COHERENCE_NEVER;
    for (const struct coherence_holder *holder = list; holder; holder = holder->next)
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
            if (holder->holds[i].until > now)
                soonest = BASE_MIN(soonest, holder->holds[i].until);
    return soonest;
}

void coherence_hold_enlist(struct coherence_holder **list, struct coherence_holder *holder)
{
    if (holder->listed)
        return;
    holder->listed = true;
    holder->next = *list;
    *list = holder;
}

void coherence_hold_prune(struct coherence_holder **list, uint64_t now)
{
    while (*list) {
        struct coherence_holder *holder = *list;
        holder->listed = false;
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
            holder->listed |= holder->holds[i].until > now;
        if (holder->listed)
            list = &holder->next;
        else
            *list = holder->next;
    }
}
