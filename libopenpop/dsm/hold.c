#include "dsm/hold.h"

#include "base/compiler.h"

/* A pin must outlast a fetch on any link: it is some of the thread's last, and doubles with each failure. */
#define PIN_LEAST_NS UINT64_C(500000)
#define PIN_MOST_NS UINT64_C(20000000)
#define PIN_FETCHES 4
#define PIN_MOST_DOUBLINGS 8U
/* A reader loses less by losing a page, and is often only spinning on it. */
#define READ_HOLD_DIVISOR 4

void dsm_hold_refault(struct dsm_protocol *node, struct dsm_access *access, unsigned stuck, uint64_t now)
{
    uint64_t pin = BASE_MIN(BASE_MAX(PIN_FETCHES * access->waited, PIN_LEAST_NS), PIN_MOST_NS);
    for (unsigned age = 0; age < DSM_HOLDS; age++) {
        struct dsm_hold *hold = &access->holds[(access->newest + DSM_HOLDS - age) % DSM_HOLDS];
        const struct dsm_page *entry = hold->right ? dsm_table_entry(&node->table, hold->page) : NULL;
        bool same_instruction = age < stuck;
        bool same_loop = entry && entry->lost && hold->right == DSM_WRITE && hold->until > now;
        if (hold->page == access->page || (same_instruction && hold->page > access->page))
            hold->until = 0;
        else if (entry && entry->right >= hold->right && hold->page < access->page &&
                 (same_instruction || same_loop))
            hold->until = now + (pin << (same_instruction ? BASE_MIN(stuck - 1, PIN_MOST_DOUBLINGS) : 0));
    }
    access->began = now;
}

void dsm_hold_take(struct dsm_access *access)
{
    access->newest = (access->newest + 1) % DSM_HOLDS;
    access->holds[access->newest] =
        (struct dsm_hold){.page = access->page, .until = DSM_NEVER, .right = access->right};
}

void dsm_hold_start(struct dsm_protocol *node, struct dsm_access *access, uint64_t now)
{
    access->waited = now - access->began;
    for (unsigned i = 0; i < DSM_HOLDS; i++) {
        struct dsm_hold *hold = &access->holds[i];
        uint64_t end = now + node->hold_ns / (hold->right == DSM_WRITE ? 1 : READ_HOLD_DIVISOR);
        /* A pin has done its work now, and becomes a plain hold. */
        hold->until = BASE_MIN(hold->until, end);
    }
}

void dsm_hold_release(struct dsm_access *access)
{
    for (unsigned i = 0; i < DSM_HOLDS; i++)
        access->holds[i].until = 0;
}

bool dsm_hold_narrow(const struct dsm_protocol *node, struct dsm_run *run, uint64_t page,
                     enum dsm_right right, uint64_t now)
{
    for (const struct dsm_access *access = node->accesses; access; access = access->next) {
        for (unsigned i = 0; i < DSM_HOLDS; i++) {
            const struct dsm_hold *hold = &access->holds[i];
            if (hold->until <= now || (hold->right == DSM_READ && right == DSM_READ))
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

static uint64_t next_end(const struct dsm_access *access, uint64_t now, bool *holding)
{
    uint64_t soonest = DSM_NEVER;
    for (unsigned i = 0; i < DSM_HOLDS; i++) {
        if (access->holds[i].until > now) {
            soonest = BASE_MIN(soonest, access->holds[i].until);
            *holding = true;
        }
    }
    return soonest;
}

uint64_t dsm_hold_next_end(const struct dsm_protocol *node, uint64_t now)
{
    uint64_t soonest = DSM_NEVER;
    bool holding = false;
    for (const struct dsm_access *access = node->accesses; access; access = access->next) {
        uint64_t end = next_end(access, now, &holding);
        soonest = BASE_MIN(soonest, end);
    }
    return soonest;
}

void dsm_hold_prune(struct dsm_protocol *node, uint64_t now)
{
    for (struct dsm_access **link = &node->accesses; *link;) {
        struct dsm_access *access = *link;
        bool holding = false;
        next_end(access, now, &holding);
        access->listed = holding || access->waiting;
        if (access->listed)
            link = &access->next;
        else
            *link = access->next;
    }
}
