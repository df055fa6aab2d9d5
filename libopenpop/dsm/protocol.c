#include "dsm/protocol.h"

#include "base/compiler.h"
#include "dsm/ahead.h"
#include "dsm/hold.h"
#include "dsm/wish.h"

#define FOR_EACH_PAGE(page, run) for (uint64_t page = (run).first; page < (run).end; page++)

static struct dsm_page *entry_of(struct dsm_protocol *node, uint64_t page)
{
    return dsm_table_entry(&node->table, page);
}

static uint64_t bit(unsigned node)
{
    return UINT64_C(1) << node;
}

static struct dsm_run overlap(struct dsm_run a, struct dsm_run b)
{
    return (struct dsm_run){BASE_MAX(a.first, b.first), BASE_MIN(a.end, b.end)};
}

/* Whether one message can treat the two pages alike. Only the copies in `mask` have to agree. */
static bool alike(const struct dsm_protocol *node, const struct dsm_page *a, const struct dsm_page *b,
                  uint64_t mask)
{
    return !b->busy && a->right == b->right && (a->owner == node->self) == (b->owner == node->self) &&
           !((a->copies ^ b->copies) & mask);
}

static struct dsm_run run_alike(struct dsm_protocol *node, uint64_t page, struct dsm_run bounds,
                                uint64_t mask)
{
    const struct dsm_page *model = entry_of(node, page);
    struct dsm_run run = {page, page + 1};
    while (run.first > bounds.first && alike(node, model, entry_of(node, run.first - 1), mask))
        run.first--;
    while (run.end < bounds.end && alike(node, model, entry_of(node, run.end), mask))
        run.end++;
    return run;
}

static void set_right(struct dsm_protocol *node, struct dsm_run run, enum dsm_right right)
{
    node->clock++;
    FOR_EACH_PAGE (page, run) {
        struct dsm_page *entry = entry_of(node, page);
        if (right > entry->right)
            entry->gained = node->clock;
        else if (right < entry->right)
            entry->lost = node->clock;
        entry->right = (uint8_t)right;
        entry->written |= right == DSM_WRITE;
    }
}

static void set_owner(struct dsm_protocol *node, struct dsm_run run, unsigned owner, uint64_t copies)
{
    FOR_EACH_PAGE (page, run) {
        entry_of(node, page)->owner = (uint8_t)owner;
        entry_of(node, page)->copies = copies;
    }
}

static void set_streak(struct dsm_protocol *node, struct dsm_run run, uint8_t streak)
{
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->streak = streak;
}

static void set_giver(struct dsm_protocol *node, struct dsm_run run, unsigned giver)
{
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->giver = (uint8_t)giver;
}

static void set_busy(struct dsm_protocol *node, struct dsm_run run, bool busy)
{
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->busy = busy;
    node->outstanding += busy ? 1 : -1;
    node->busy_pages += busy ? run.end - run.first : run.first - run.end;
}

static void install(struct dsm_protocol *node, struct dsm_run run, const void *data, enum dsm_right right)
{
    node->host->install(node, run, data, right == DSM_WRITE);
    set_right(node, run, right);
}

static void clear(struct dsm_protocol *node, struct dsm_run run, bool to_write)
{
    node->host->clear(node, run, to_write);
    set_right(node, run, DSM_WRITE);
}

/* At the owner of a page of a backed extent. Returns the part of `bounds` that may get `right` with it. */
static struct dsm_run load(struct dsm_protocol *node, uint64_t page, struct dsm_run bounds,
                           enum dsm_right right)
{
    if (entry_of(node, page)->right == DSM_NONE) {
        bounds = run_alike(node, page, bounds, UINT64_MAX);
        node->host->load(node, bounds);
        set_right(node, bounds, DSM_READ);
    }
    if (right == DSM_READ)
        return bounds;
    struct dsm_run run = {page, page + 1};
    while (run.first > bounds.first && entry_of(node, run.first - 1)->written)
        run.first--;
    while (run.end < bounds.end && entry_of(node, run.end)->written)
        run.end++;
    return run;
}

/* This node owns the run and can read it. It may write once nobody else has a copy. */
static void make_exclusive(struct dsm_protocol *node, struct dsm_run run)
{
    uint64_t copies = entry_of(node, run.first)->copies;
    if (!copies) {
        node->host->protect(node, run, true);
        set_right(node, run, DSM_WRITE);
        return;
    }
    set_busy(node, run, true);
    struct dsm_message recall = {
        .verb = DSM_RECALL, .node = (uint8_t)node->self, .page = run.first, .run = run};
    for (; copies; copies &= copies - 1)
        node->host->send(node, (unsigned)__builtin_ctzll(copies), &recall);
}

/* ---- This node's faults ---- */

/* Any node will do, as each passes a request on to a later owner. */
static unsigned likely_owner(struct dsm_protocol *node, uint64_t page, struct dsm_run run)
{
    const struct dsm_page *entry = entry_of(node, page);
    if (entry->gained || entry->owner != 0 || run.first == 0 || run.end == DSM_PAGE_LIMIT)
        return entry->owner;
    const struct dsm_page *below = entry_of(node, run.first - 1), *above = entry_of(node, run.end);
    return below->giver ? below->giver : above->giver;
}

/* The run is alike, and lacks the wish's right. */
static void acquire(struct dsm_protocol *node, uint64_t page, struct dsm_run run, const struct dsm_wish *wish)
{
    const struct dsm_page *entry = entry_of(node, page);
    if (entry->owner != node->self) {
        unsigned owner = likely_owner(node, page, run);
        set_busy(node, run, true);
        set_giver(node, run, owner);
        node->host->send(
            node, owner,
            &(struct dsm_message){.verb = wish->right == DSM_WRITE ? DSM_ASK_WRITE : DSM_ASK_READ,
                                  .node = (uint8_t)node->self,
                                  .streak = wish->streak,
                                  .insists = wish->insists ? wish->right : DSM_NONE,
                                  .page = page,
                                  .asked = run});
        return;
    }
    set_streak(node, run, wish->streak);
    struct dsm_extent extent;
    if (node->host->extent(node, page, &extent) && extent.backed)
        run = load(node, page, run, wish->right);
    if (entry->right == DSM_NONE)
        clear(node, run, wish->right == DSM_WRITE);
    else if (wish->right == DSM_WRITE)
        make_exclusive(node, run);
}

static void fetch(struct dsm_protocol *node, const struct dsm_access *access, struct dsm_run bounds)
{
    struct dsm_ahead ahead = dsm_ahead(&node->table, access->page, access->right, bounds, node->read_ahead);
    bool given = access->window.first < access->window.end;
    struct dsm_run run =
        run_alike(node, access->page, given ? overlap(access->window, bounds) : ahead.window, UINT64_MAX);
    const struct dsm_page *entry = entry_of(node, access->page);
    struct dsm_wish rest = {run, access->right, ahead.streak, ahead.falling, false};
    /* In pieces, so that the owner sends one while this node takes in another. */
    bool in_pieces = !given && entry->owner != node->self && entry->right == DSM_NONE;
    acquire(node, access->page, in_pieces ? dsm_wish_piece(&rest) : run, &rest);
    if (in_pieces && run.end - run.first > DSM_PIECE_PAGES)
        dsm_wish_add(node, rest);
}

/* A thread that has caught up with a long stream moves its window on. */
static void keep_ahead(struct dsm_protocol *node, const struct dsm_access *access)
{
    const struct dsm_page *entry = entry_of(node, access->page);
    struct dsm_extent extent;
    if (!entry->busy || entry->right != DSM_NONE || !node->host->extent(node, access->page, &extent))
        return;
    struct dsm_ahead ahead =
        dsm_ahead(&node->table, access->page, access->right, extent.run, node->read_ahead);
    if (ahead.streak == DSM_LONGEST_STREAK)
        dsm_wish_add(node,
                     (struct dsm_wish){ahead.window, access->right, ahead.streak, ahead.falling, false});
}

struct dsm_run dsm_protocol_request(struct dsm_protocol *node, uint64_t page, struct dsm_run bounds,
                                    const struct dsm_wish *wish)
{
    const struct dsm_page *entry = entry_of(node, page);
    if (entry->busy)
        return (struct dsm_run){page, page + 1};
    struct dsm_run run = run_alike(node, page, bounds, UINT64_MAX);
    /* Zeros of its own would save no wait, and might never be used. */
    if (entry->right < wish->right && (entry->owner != node->self || entry->right != DSM_NONE)) {
        node->wished_pages += run.end - run.first;
        acquire(node, page, run, wish);
    }
    return run;
}

/* Takes a fault one step on. True once it is over. */
static bool advance(struct dsm_protocol *node, struct dsm_access *access)
{
    const struct dsm_page *entry = entry_of(node, access->page);
    if (entry->right < access->right && !entry->busy && (!node->paused || access->privileged)) {
        struct dsm_extent extent;
        /* The mapping went while the thread waited: its next try will find that out. */
        if (!node->host->extent(node, access->page, &extent))
            return true;
        fetch(node, access, extent.run);
    }
    if (entry->right < access->right)
        return false;
    dsm_hold_take(access);
    return true;
}

/* ---- Other nodes' requests ---- */

static void stop_writing(struct dsm_protocol *node, struct dsm_run run)
{
    if (entry_of(node, run.first)->right == DSM_WRITE) {
        node->host->protect(node, run, false);
        set_right(node, run, DSM_READ);
    }
}

static void give_up(struct dsm_protocol *node, struct dsm_run run, unsigned owner)
{
    if (entry_of(node, run.first)->right != DSM_NONE)
        node->host->drop(node, run);
    set_right(node, run, DSM_NONE);
    set_owner(node, run, owner, 0);
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->written = true;
}

/* Answers `request` with as much of `bounds` as is alike. This node owns the page. */
static void give(struct dsm_protocol *node, const struct dsm_message *request, struct dsm_run bounds)
{
    const struct dsm_page *entry = entry_of(node, request->page);
    uint64_t asker = bit(request->node);
    struct dsm_message answer = *request;
    if (entry->right == DSM_NONE)
        answer.verb = DSM_GIVE_UNTOUCHED;
    else
        answer.verb = request->verb == DSM_ASK_WRITE ? DSM_GIVE_OWNERSHIP : DSM_GIVE_COPY;
    answer.run = run_alike(node, request->page, bounds, answer.verb == DSM_GIVE_COPY ? asker : UINT64_MAX);
    answer.has_data = entry->right != DSM_NONE && !(entry->copies & asker);
    answer.copies = entry->copies & ~asker;
    answer.to_write = request->verb == DSM_ASK_WRITE;

    /* Before the data is read, or a store could slip in behind it. */
    stop_writing(node, answer.run);
    node->host->send(node, request->node, &answer);
    if (answer.verb != DSM_GIVE_COPY) {
        give_up(node, answer.run, request->node);
        return;
    }
    FOR_EACH_PAGE (page, answer.run)
        entry_of(node, page)->copies |= asker;
}

static bool serve_request(struct dsm_protocol *node, const struct dsm_message *request, uint64_t now)
{
    const struct dsm_page *entry = entry_of(node, request->page);
    if (entry->owner != node->self) {
        node->host->send(node, entry->owner, request);
        return true;
    }
    struct dsm_extent extent;
    if (entry->busy || !node->host->extent(node, request->page, &extent))
        return false;
    struct dsm_run bounds = overlap(request->asked, extent.run);
    if (extent.constant) {
        struct dsm_message answer = *request;
        answer.verb = DSM_GIVE_COPY;
        answer.run = bounds;
        answer.has_data = true;
        node->host->send(node, request->node, &answer);
        return true;
    }
    enum dsm_right right = request->verb == DSM_ASK_WRITE ? DSM_WRITE : DSM_READ;
    if (!dsm_hold_narrow(node, &bounds, request->page, right, now))
        return false;
    give(node, request, extent.backed ? load(node, request->page, bounds, right) : bounds);
    return true;
}

static bool serve_recall(struct dsm_protocol *node, const struct dsm_message *recall, uint64_t now)
{
    /* The owner's list of copies is exact, so one that is not here is on its way, from an earlier owner. */
    FOR_EACH_PAGE (page, recall->run)
        if (entry_of(node, page)->right == DSM_NONE)
            return false;
    struct dsm_run free = recall->run;
    if (!dsm_hold_narrow(node, &free, free.first, DSM_WRITE, now) || free.end != recall->run.end)
        return false;
    give_up(node, recall->run, recall->node);
    struct dsm_message answer = *recall;
    answer.verb = DSM_RECALLED;
    node->host->send(node, recall->node, &answer);
    return true;
}

/* Waiting threads go first, so that a page that has just come is held before anyone else can have it. */
void dsm_protocol_retry(struct dsm_protocol *node, uint64_t now)
{
    for (struct dsm_access *access = node->accesses; access; access = access->next) {
        if (access->waiting && advance(node, access)) {
            access->waiting = false;
            node->host->wake(node, access);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < node->deferred_count; i++) {
        const struct dsm_message *message = &node->deferred[i];
        if (!(message->verb == DSM_RECALL ? serve_recall : serve_request)(node, message, now))
            node->deferred[kept++] = *message;
    }
    node->deferred_count = kept;
    dsm_wish_pursue(node);
    dsm_hold_prune(node, now);
}

/* ---- Answers ---- */

static void take_pages(struct dsm_protocol *node, unsigned from, const struct dsm_message *answer,
                       const void *data)
{
    struct dsm_run run = answer->run;
    if (answer->asked.first < answer->asked.end)
        set_busy(node, answer->asked, false);
    set_streak(node, run, answer->streak);
    set_giver(node, run, from);
    /* Such a request begins with the page that must be granted. */
    if (answer->insists)
        dsm_wish_add(node, (struct dsm_wish){{run.end, answer->asked.end},
                                             answer->insists == DSM_WRITE ? DSM_WRITE : DSM_READ,
                                             answer->streak,
                                             false,
                                             true});
    if (answer->verb == DSM_GIVE_COPY) {
        set_owner(node, run, from, 0);
        if (answer->has_data)
            install(node, run, data, DSM_READ);
        return;
    }
    set_owner(node, run, node->self, answer->copies);
    if (answer->verb == DSM_GIVE_UNTOUCHED)
        clear(node, run, answer->to_write);
    else if (answer->has_data)
        install(node, run, data, answer->copies ? DSM_READ : DSM_WRITE);
    if (entry_of(node, run.first)->right != DSM_WRITE)
        make_exclusive(node, run);
}

static void take_recalled(struct dsm_protocol *node, unsigned from, struct dsm_run run)
{
    uint64_t copies = entry_of(node, run.first)->copies & ~bit(from);
    set_owner(node, run, node->self, copies);
    if (!copies) {
        set_busy(node, run, false);
        make_exclusive(node, run);
    }
}

bool dsm_protocol_receive(struct dsm_protocol *node, unsigned from, const struct dsm_message *message,
                          const void *data, uint64_t now)
{
    switch (message->verb) {
    case DSM_GIVE_COPY:
    case DSM_GIVE_OWNERSHIP:
    case DSM_GIVE_UNTOUCHED:
        take_pages(node, from, message, data);
        break;
    case DSM_RECALLED:
        take_recalled(node, from, message->run);
        break;
    default:
        /* Behind those that wait already, so that none starves. */
        if (node->deferred_count == node->deferred_capacity)
            return false;
        node->deferred[node->deferred_count++] = *message;
    }
    dsm_protocol_retry(node, now);
    return true;
}

/* ---- The rest of the interface ---- */

bool dsm_protocol_fault(struct dsm_protocol *node, struct dsm_access *access, uint64_t page,
                        enum dsm_right right, unsigned stuck, uint64_t now)
{
    access->page = page;
    access->right = right;
    dsm_hold_refault(node, access, stuck, now);
    if (!access->listed) {
        access->listed = true;
        access->next = node->accesses;
        node->accesses = access;
    }
    keep_ahead(node, access);
    bool over = advance(node, access);
    access->waiting = !over;
    if (over)
        dsm_hold_start(node, access, now);
    dsm_protocol_retry(node, now);
    return over;
}

void dsm_protocol_resume(struct dsm_protocol *node, struct dsm_access *access, uint64_t now)
{
    dsm_hold_start(node, access, now);
    dsm_protocol_retry(node, now);
}

void dsm_protocol_let_go(struct dsm_protocol *node, struct dsm_access *access, uint64_t now)
{
    dsm_hold_release(access);
    dsm_protocol_retry(node, now);
}

uint64_t dsm_protocol_deadline(const struct dsm_protocol *node, uint64_t now)
{
    return node->deferred_count ? dsm_hold_next_end(node, now) : DSM_NEVER;
}

void dsm_protocol_offer(struct dsm_protocol *node, unsigned to, uint64_t page)
{
    const struct dsm_page *entry = entry_of(node, page);
    struct dsm_extent extent;
    struct dsm_run run = {page, page + 1};
    if (node->paused || entry->owner != node->self || entry->busy || entry->right == DSM_NONE ||
        (entry->copies & bit(to)) || !node->host->extent(node, page, &extent) || extent.constant)
        return;
    /* Only a thread that has not yet woken to its page keeps it from an offer. */
    if (dsm_hold_narrow(node, &run, page, DSM_READ, DSM_NEVER - 1))
        give(node, &(struct dsm_message){.verb = DSM_ASK_READ, .node = (uint8_t)to, .page = page}, run);
}

void dsm_protocol_pause(struct dsm_protocol *node, bool paused, uint64_t now)
{
    node->paused = paused;
    dsm_protocol_retry(node, now);
}

bool dsm_protocol_is_exclusive(struct dsm_protocol *node, struct dsm_run run)
{
    for (uint64_t page = run.first; (page = dsm_table_skip(&node->table, page, run.end)) < run.end; page++) {
        const struct dsm_page *entry = entry_of(node, page);
        if (entry->owner != node->self || entry->copies || entry->busy)
            return false;
    }
    return true;
}

bool dsm_protocol_discard(struct dsm_protocol *node, struct dsm_run run)
{
    if (!dsm_protocol_is_exclusive(node, run))
        return false;
    node->host->drop(node, run);
    dsm_protocol_forget(node, run);
    return true;
}

void dsm_protocol_forget(struct dsm_protocol *node, struct dsm_run run)
{
    for (uint64_t page = run.first; (page = dsm_table_skip(&node->table, page, run.end)) < run.end; page++) {
        struct dsm_page *entry = entry_of(node, page);
        /* Reading first leaves the untouched parts of the table without memory. */
        if (entry->gained || entry->owner || entry->right || entry->written)
            *entry = (struct dsm_page){0};
    }
}
