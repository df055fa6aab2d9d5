#include "node/coherence/hold.h"

#include "common/base/compiler.h"

/* A pin must outlast a fetch on any link: it is some of the thread's last, and doubles with each failure. */
#define PIN_LEAST_NS UINT64_C(500000)
#define PIN_MOST_NS UINT64_C(20000000)
#define PIN_FETCHES 4
#define PIN_MOST_DOUBLINGS 8U
/* A reader loses less by losing a page, and is often only spinning on it. */
#define READ_HOLD_DIVISOR 4

void coherence_hold_refault(struct coherence_protocol *node, struct coherence_access *access, unsigned stuck,
                            uint64_t now)
{
    uint64_t pin = BASE_MIN(BASE_MAX(PIN_FETCHES * access->waited, PIN_LEAST_NS), PIN_MOST_NS);
    for (unsigned age = 0; age < COHERENCE_HOLDS; age++) {
        struct coherence_hold *hold =
            &access->holds[(access->newest + COHERENCE_HOLDS - age) % COHERENCE_HOLDS];
        const struct coherence_page *entry =
            hold->right ? coherence_table_entry(&node->table, hold->page) : NULL;
        bool same_instruction = age < stuck;
        bool same_loop = entry && entry->lost && hold->right == COHERENCE_WRITE && hold->until > now;
        if (hold->page == access->page || (same_instruction && hold->page > access->page))
            hold->until = 0;
        else if (entry && entry->right >= hold->right && hold->page < access->page &&
                 (same_instruction || same_loop))
            hold->until = now + (pin << (same_instruction ? BASE_MIN(stuck - 1, PIN_MOST_DOUBLINGS) : 0));
    }
    access->began = now;
}

void coherence_hold_take(struct coherence_access *access)
{
    access->newest = (access->newest + 1) % COHERENCE_HOLDS;
    access->holds[access->newest] =
        (struct coherence_hold){.page = access->page, .until = COHERENCE_NEVER, .right = access->right};
}

void coherence_hold_start(struct coherence_protocol *node, struct coherence_access *access, uint64_t now)
{
    access->waited = now - access->began;
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
        struct coherence_hold *hold = &access->holds[i];
        uint64_t end = now + node->hold_ns / (hold->right == COHERENCE_WRITE ? 1 : READ_HOLD_DIVISOR);
        /* A pin has done its work now, and becomes a plain hold. */
        hold->until = BASE_MIN(hold->until, end);
    }
}

void coherence_hold_release(struct coherence_access *access)
{
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++)
        access->holds[i].until = 0;
}

bool coherence_hold_narrow(const struct coherence_protocol *node, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now)
{
    for (const struct coherence_access *access = node->accesses; access; access = access->next) {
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

static uint64_t next_end(const struct coherence_access *access, uint64_t now, bool *holding)
{
    uint64_t soonest = COHERENCE_NEVER;
    for (unsigned i = 0; i < COHERENCE_HOLDS; i++) {
        if (access->holds[i].until > now) {
            soonest = BASE_MIN(soonest, access->holds[i].until);
            *holding = true;
        }
    }
    return soonest;
}

uint64_t coherence_hold_next_end(const struct coherence_protocol *node, uint64_t now)
{
    uint64_t soonest = COHERENCE_NEVER;
    bool holding = false;
    for (const struct coherence_access *access = node->accesses; access; access = access->next) {
        uint64_t end = next_end(access, now, &holding);
        soonest = BASE_MIN(soonest, end);
    }
    return soonest;
}

void coherence_hold_prune(struct coherence_protocol *node, uint64_t now)
{
    for (struct coherence_access **link = &node->accesses; *link;) {
        struct coherence_access *access = *link;
        bool holding = false;
        next_end(access, now, &holding);
        access->listed = holding || access->waiting;
        if (access->listed)
            link = &access->next;
        else
            *link = access->next;
    }
}
