#include "tools/report/pages.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/table.h"

#define SETS 8192
#define WAYS 8
#define SPOTS 32
/* Once all spots are taken, one fault in this many replaces a spot that was hit only once. */
#define SPOT_TURNOVER 16
/* A page is contended if, in one fault of this many, the rival came between the same two barriers. */
#define CONTENTION_RATIO 8

/* A spot is an address within a page on which faults happened. */
struct spot {
    uint16_t offset;
    uint16_t node;   /* the first */
    uint16_t writer; /* the latest */
    bool used : 1;
    bool revisited : 1;
    bool several : 1; /* nodes */
    bool written : 1;
    bool several_write : 1;
};

struct page {
    struct hot_page hot;
    struct access write;   /* the latest */
    struct access read[2]; /* since then: the latest, and the latest of another node than that */
    struct vote vote;
    uint64_t contended_faults;
    uint8_t returns[CAUSES];
    struct spot spots[SPOTS];
};

/* A new page inherits the weight of the one that it evicts, so it gets time to show that it is hot. */
struct set {
    uint64_t numbers[WAYS];
    uint64_t weights[WAYS]; /* 0 if free */
    struct page *pages[WAYS];
};

static struct set sets[SETS];
static uint64_t page_bytes;
static bool evicted;

void report_pages_start(uint32_t page_size)
{
    page_bytes = page_size;
}

static struct page *page_of(uint64_t address)
{
    uint64_t number = address / page_bytes;
    struct set *set = &sets[report_table_hash(&number, 1) % SETS];
    unsigned way = 0;
    for (unsigned i = 0; i < WAYS; i++) {
        if (set->weights[i] > 0 && set->numbers[i] == number) {
            set->weights[i]++;
            return set->pages[i];
        }
        if (set->weights[i] < set->weights[way])
            way = i;
    }
    if (set->weights[way]++ > 0)
        evicted = true;
    else
        set->pages[way] = base_alloc(1, sizeof(struct page));
    set->numbers[way] = number;
    *set->pages[way] = (struct page){.hot.address = number * page_bytes};
    return set->pages[way];
}

/* Returns the access's spot, or NULL if there is no room for it. */
static const struct spot *mark_spot(struct page *page, const struct access *access)
{
    uint16_t offset = (uint16_t)(access->address % page_bytes);
    struct spot *spot = page->spots;
    while (spot < page->spots + SPOTS && spot->used && spot->offset != offset)
        spot++;
    if (spot == page->spots + SPOTS) {
        uint64_t faults = page->hot.tally.faults;
        spot = &page->spots[faults / SPOT_TURNOVER % SPOTS];
        if (faults % SPOT_TURNOVER != 0 || spot->revisited)
            return NULL;
        spot->used = false;
    }
    if (spot->used)
        spot->revisited = true;
    else
        *spot = (struct spot){.offset = offset, .node = access->node, .used = true};
    spot->several |= spot->node != access->node;
    if (access->write) {
        spot->several_write |= spot->written && spot->writer != access->node;
        spot->writer = access->node;
        spot->written = true;
    }
    return spot;
}

static bool is_shared(const struct spot *spot)
{
    return spot && spot->several && spot->written;
}

/* Finds true sharing as in a histogram, where two faults in a row seldom have the same address. */
static bool is_shared_all_over(const struct page *page)
{
    unsigned revisited = 0, shared = 0;
    for (unsigned i = 0; i < SPOTS; i++) {
        revisited += page->spots[i].revisited;
        shared += is_shared(&page->spots[i]);
    }
    return page->spots[SPOTS - 1].used && shared > 0 && 4 * shared >= revisited;
}

/* The other node's access that took the page away. Only a write takes it from a reader. NULL if a prefetch
 * took it. */
static const struct access *rival_of(const struct page *page, const struct access *access)
{
    if (page->write.place && page->write.node != access->node)
        return &page->write;
    const struct access *read = &page->read[page->read[0].node == access->node];
    return access->write && read->place ? read : NULL;
}

static enum cause kind_of_sharing(const struct page *page, const struct spot *spot)
{
    return is_shared(spot) || is_shared_all_over(page) ? CAUSE_TRUE : CAUSE_FALSE;
}

static enum cause judge(struct page *page, const struct access *access, const struct spot *spot,
                        const struct access *rival)
{
    if (rival && rival->thread == access->thread && rival->serial == access->serial)
        return CAUSE_MOVED;
    if (access->in_runtime)
        return CAUSE_RUNTIME;
    if (access->serial || (rival && rival->serial))
        return CAUSE_SERIAL;
    if (!rival)
        return CAUSE_UNKNOWN;
    if (rival->phase == access->phase) {
        page->contended_faults++;
        return kind_of_sharing(page, spot);
    }
    /* A variable that is only read, such as a loop's bound, has lost its page to a neighbour. */
    if (!access->write && rival->data.object != access->data.object && access->data.object->tally.writes == 0)
        return CAUSE_FALSE;
    /* A barrier lay between the two. An update may fault twice, and its read then goes with its write. */
    bool updates = access->write || (spot && spot->written && (!spot->several || spot->several_write));
    /* A read may have been given the page to write. The write that followed then left no fault. */
    if (!updates || !(rival->write || rival->own_bytes))
        return CAUSE_FLOW;
    if (CONTENTION_RATIO * page->contended_faults >= page->hot.tally.faults)
        return kind_of_sharing(page, spot);
    /* The node that has the page writes without a fault, so one fault a phase can be false sharing too. */
    if (rival->place == access->place && spot && spot->revisited && !spot->several)
        return CAUSE_FALSE;
    return rival->data.object == access->data.object ? CAUSE_SPLIT : CAUSE_FALSE;
}

static void remember(struct page *page, const struct access *access, const struct spot *spot)
{
    if (access->write) {
        page->write = *access;
        memset(page->read, 0, sizeof page->read);
        return;
    }
    if (page->read[0].node != access->node)
        page->read[1] = page->read[0];
    page->read[0] = *access;
    page->read[0].own_bytes = spot && spot->written && !spot->several;
}

struct pages_answer report_pages_explain(const struct access *access, uint64_t ns)
{
    struct page *page = page_of(access->address);
    const struct spot *spot = mark_spot(page, access);
    struct pages_answer answer = {.cause = CAUSE_FIRST};
    if (access->again) {
        const struct access *rival = rival_of(page, access);
        answer.cause = judge(page, access, spot, rival);
        if (rival)
            answer.rival = *rival;
        uint8_t *returns = &page->returns[answer.cause];
        answer.recurs = *returns < 2 && ++*returns == 2;
    }
    remember(page, access, spot);
    report_tally_vote(&page->vote, access->data.object);
    page->hot.object = page->vote.object;
    report_tally_add(&page->hot.tally, answer.cause, access->write, ns);
    return answer;
}

struct hot_page **report_pages_ranked(size_t most, size_t *count)
{
    struct hot_page **ranked = NULL;
    *count = 0;
    for (size_t i = 0; i < (size_t)SETS * WAYS; i++) {
        struct page *page = sets[i / WAYS].pages[i % WAYS];
        if (page)
            *TABLE_APPEND(ranked, *count) = &page->hot;
    }
    TABLE_SORT(ranked, *count, report_tally_by_cost);
    *count = BASE_MIN(*count, most);
    return ranked;
}

bool report_pages_overflowed(void)
{
    return evicted;
}
