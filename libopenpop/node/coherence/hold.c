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

void coherence_hold_refault(struct coherence_table *table, struct coherence_access *access, unsigned stuck,
                            uint64_t now)
{
    uint64_t extension =
        BASE_MIN(BASE_MAX(EXTENSION_FETCHES * access->waited, EXTENSION_LEAST_NS), EXTENSION_MOST_NS);
    for (unsigned age = 0; age < COHERENCE_HOLDS; age++) {
        struct coherence_hold *hold =
            &access->holds[(access->newest + COHERENCE_HOLDS - age) % COHERENCE_HOLDS];
        const struct coherence_page *entry = hold->right ? coherence_table_entry(table, hold->page) : NULL;
        bool same_instruction = age < stuck;
        bool same_loop = entry && entry->lost && hold->right == COHERENCE_WRITE && hold->until > now;
        if (hold->page == access->page || (same_instruction && hold->page > access->page))
            hold->until = 0;
        else if (entry && entry->right >= hold->right && hold->page < access->page &&
                 (same_instruction || same_loop))
            hold->until = now + (extension << (same_instruction ? BASE_MIN(stuck - 1, MOST_DOUBLINGS) : 0));
    }
    access->began = now;
}

void coherence_hold_take(struct coherence_access *access)
{
    access->newest = (access->newest + 1) % COHERENCE_HOLDS;
    access->holds[access->newest] =
        (struct coherence_hold){.page = access->page, .until = COHERENCE_NEVER, .right = access->right};
}

void coherence_hold_start(struct coherence_access *access, uint64_t hold_ns, uint64_t now)
{
    access->waited = now - access->began;
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
        struct coherence_hold *hold = &access->holds[i];
        uint64_t end = now + hold_ns / (hold->right == COHERENCE_WRITE ? 1 : READ_HOLD_DIVISOR);
        /* The thread has all its pages now, so extensions end too. */
        hold->until = BASE_MIN(hold->until, end);
    }
}

void coherence_hold_release(struct coherence_access *access)
{
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
        access->holds[i].until = 0;
}

bool coherence_hold_narrow(const struct coherence_access *list, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now)
{
    for (const struct coherence_access *access = list; access; access = access->next) {
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
            const struct coherence_hold *hold = &access->holds[i];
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

uint64_t coherence_hold_next_end(const struct coherence_access *list, uint64_t now)
{
    uint64_t soonest = COHERENCE_NEVER;
    for (const struct coherence_access *access = list; access; access = access->next)
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
            if (access->holds[i].until > now)
                soonest = BASE_MIN(soonest, access->holds[i].until);
    return soonest;
}

void coherence_hold_prune(struct coherence_access **list, uint64_t now)
{
    while (*list) {
        struct coherence_access *access = *list;
        access->listed = access->waiting;
        for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
            access->listed |= access->holds[i].until > now;
        if (access->listed)
            list = &access->next;
        else
            *list = access->next;
    }
}
