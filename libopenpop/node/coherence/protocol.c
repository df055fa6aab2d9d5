#include "node/coherence/protocol.h"

#include "common/base/compiler.h"
#include "node/coherence/readahead.h"

#define ALL_COPIES JOB_MAX_NODES
#define FOR_EACH_PAGE(page, run) for (uint64_t page = (run).first; page < (run).end; page++)

static struct coherence_page *entry_of(struct coherence_protocol *node, uint64_t page)
{
    return coherence_table_entry(node->table, page);
}

static struct coherence_run overlap(struct coherence_run a, struct coherence_run b)
{
    return (struct coherence_run){BASE_MAX(a.first, b.first), BASE_MIN(a.end, b.end)};
}

/* Whether one message can treat the two pages alike. They must agree on the copy of node `reader`, or on
 * ALL_COPIES. */
static bool alike(struct coherence_protocol *node, uint64_t model, uint64_t page, unsigned reader)
{
    struct coherence_table *table = node->table;
    const struct coherence_page *a = entry_of(node, model), *b = entry_of(node, page);
    if (b->busy || a->right != b->right || (a->owner == node->self) != (b->owner == node->self))
        return false;
    if (reader == ALL_COPIES)
        return coherence_copies_equal(table, model, page);
    return coherence_copies_has(table, model, reader) == coherence_copies_has(table, page, reader);
}

static struct coherence_run run_alike(struct coherence_protocol *node, uint64_t page,
                                      struct coherence_run bounds, unsigned reader)
{
    struct coherence_run run = {page, page + 1};
    while (run.first > bounds.first && alike(node, page, run.first - 1, reader))
        run.first--;
    while (run.end < bounds.end && alike(node, page, run.end, reader))
        run.end++;
    return run;
}

static void set_right(struct coherence_protocol *node, struct coherence_run run, enum coherence_right right)
{
    uint32_t clock = atomic_fetch_add_explicit(&node->table->clock, 1, memory_order_relaxed) + 1;
    FOR_EACH_PAGE (page, run) {
        struct coherence_page *entry = entry_of(node, page);
        if (right > entry->right)
            entry->gained = clock;
        else if (right < entry->right)
            entry->lost = clock;
        entry->right = (uint8_t)right;
        entry->written |= right == COHERENCE_WRITE;
    }
}

/* Also empties the sets of copies. */
static void set_owner(struct coherence_protocol *node, struct coherence_run run, unsigned owner)
{
    FOR_EACH_PAGE (page, run) {
        entry_of(node, page)->owner = (uint16_t)owner;
        entry_of(node, page)->copy_words = 0;
    }
}

static void set_busy(struct coherence_protocol *node, struct coherence_run run, bool busy)
{
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->busy = busy;
    node->outstanding += busy ? 1 : -1;
    node->busy_pages += busy ? run.end - run.first : run.first - run.end;
}

static void install(struct coherence_protocol *node, struct coherence_run run, const void *data,
                    enum coherence_right right)
{
    node->host->install(node, run, data, right == COHERENCE_WRITE);
    set_right(node, run, right);
}

static void clear(struct coherence_protocol *node, struct coherence_run run, bool to_write)
{
    node->host->clear(node, run, to_write);
    set_right(node, run, COHERENCE_WRITE);
}

/* At the owner of a page of a backed extent: loads the page from its file if it is untouched. Returns the
 * part of `bounds` that may get `right` along with it. */
static struct coherence_run load(struct coherence_protocol *node, uint64_t page, struct coherence_run bounds,
                                 enum coherence_right right)
{
    if (entry_of(node, page)->right == COHERENCE_NONE) {
        bounds = run_alike(node, page, bounds, ALL_COPIES);
        node->host->load(node, bounds);
        set_right(node, bounds, COHERENCE_READ);
    }
    if (right == COHERENCE_READ)
        return bounds;
    struct coherence_run run = {page, page + 1};
    while (run.first > bounds.first && entry_of(node, run.first - 1)->written)
        run.first--;
    while (run.end < bounds.end && entry_of(node, run.end)->written)
        run.end++;
    return run;
}

/* This node owns the run and can read it. It may write once nobody else has a copy. */
static void make_exclusive(struct coherence_protocol *node, struct coherence_run run)
{
    if (!entry_of(node, run.first)->copy_words) {
        node->host->protect(node, run, true);
        set_right(node, run, COHERENCE_WRITE);
        return;
    }
    set_busy(node, run, true);
    struct coherence_message invalidation = {
        .verb = COHERENCE_INVALIDATE, .node = (uint16_t)node->self, .page = run.first, .run = run};
    struct job_nodes copies = coherence_copies_of(node->table, run.first);
    JOB_NODES_FOR_EACH (reader, &copies)
        node->host->send(node, reader, &invalidation);
}

/* ---- This node's faults and prefetches ---- */

/* Where to send a request. Any node is correct, because each forwards it to a later owner. */
static unsigned probable_owner(struct coherence_protocol *node, uint64_t page, struct coherence_run run)
{
    const struct coherence_page *entry = entry_of(node, page);
    if (entry->gained || entry->owner != 0 || run.first == 0 || run.end == COHERENCE_PAGE_LIMIT)
        return entry->owner;
    const struct coherence_page *below = entry_of(node, run.first - 1), *above = entry_of(node, run.end);
    return below->sender ? below->sender : above->sender;
}

/* Starts to get the request's right to `run`, whose pages are all in the same state and lack that right. */
static void acquire(struct coherence_protocol *node, uint64_t page, struct coherence_run run,
                    const struct coherence_prefetch_request *request)
{
    const struct coherence_page *entry = entry_of(node, page);
    if (entry->owner != node->self) {
        unsigned owner = probable_owner(node, page, run);
        set_busy(node, run, true);
        FOR_EACH_PAGE (each, run)
            entry_of(node, each)->sender = (uint16_t)owner;
        struct coherence_message message = {
            .verb = request->right == COHERENCE_WRITE ? COHERENCE_ASK_WRITE : COHERENCE_ASK_READ,
            .node = (uint16_t)node->self,
            .streak = request->streak,
            .retry_right = request->complete ? request->right : COHERENCE_NONE,
            .page = page,
            .asked = run,
        };
        node->host->send(node, owner, &message);
        return;
    }
    FOR_EACH_PAGE (each, run)
        entry_of(node, each)->streak = request->streak;
    struct coherence_extent extent;
    if (node->host->extent(node, page, &extent) && extent.backed)
        run = load(node, page, run, request->right);
    if (entry->right == COHERENCE_NONE)
        clear(node, run, request->right == COHERENCE_WRITE);
    else if (request->right == COHERENCE_WRITE)
        make_exclusive(node, run);
}

static void fetch(struct coherence_protocol *node, const struct coherence_access *access,
                  struct coherence_run bounds)
{
    struct coherence_readahead ahead =
        coherence_readahead(node->table, access->page, access->right, bounds, node->read_ahead);
    bool given = access->window.first < access->window.end;
    struct coherence_run window = given ? overlap(access->window, bounds) : ahead.window;
    struct coherence_run run = run_alike(
        node, access->page, overlap(window, coherence_table_block(node->table, access->page)), ALL_COPIES);
    const struct coherence_page *entry = entry_of(node, access->page);
    struct coherence_prefetch_request rest = {run, access->right, ahead.streak, ahead.descending, false};
    /* In pieces, so that the owner sends one while this node takes in another. */
    bool in_pieces = !given && entry->owner != node->self && entry->right == COHERENCE_NONE;
    acquire(node, access->page, in_pieces ? coherence_prefetch_piece(&rest) : run, &rest);
    if (in_pieces && run.end - run.first > COHERENCE_PIECE_PAGES)
        coherence_prefetch_add(&node->prefetches, rest);
}

/* A thread that sweeps an array has caught up with the pages in flight, so the read-ahead window moves on. */
static void extend_readahead(struct coherence_protocol *node, const struct coherence_access *access)
{
    const struct coherence_page *entry = entry_of(node, access->page);
    struct coherence_extent extent;
    if (!entry->busy || entry->right != COHERENCE_NONE || !node->host->extent(node, access->page, &extent))
        return;
    struct coherence_readahead ahead =
        coherence_readahead(node->table, access->page, access->right, extent.run, node->read_ahead);
    if (ahead.streak == COHERENCE_LONGEST_STREAK)
        coherence_prefetch_add(&node->prefetches,
                               (struct coherence_prefetch_request){ahead.window, access->right, ahead.streak,
                                                                   ahead.descending, false});
}

/* Starts on those pages of `part` that are in the same state as `page`, and returns them. */
static struct coherence_run prefetch_alike(struct coherence_protocol *node, uint64_t page,
                                           struct coherence_prefetch_request part,
                                           const struct coherence_extent *extent)
{
    const struct coherence_page *entry = entry_of(node, page);
    if (extent->constant || (extent->backed && !entry->written))
        part.right = COHERENCE_READ;
    part.run = entry->busy
                   ? (struct coherence_run){page, page + 1}
                   : run_alike(node, page, overlap(coherence_prefetch_piece(&part), extent->run), ALL_COPIES);
    /* Filling this node's own untouched pages would save no wait, and they might never be used. */
    bool untouched = entry->owner == node->self && entry->right == COHERENCE_NONE;
    if (!entry->busy && entry->right < part.right && !untouched) {
        node->prefetched_pages += part.run.end - part.run.first;
        acquire(node, page, part.run, &part);
    }
    return part.run;
}

/* Deals with the next pages of a request. False once nothing is left of it. */
static bool prefetch_step(struct coherence_protocol *node, struct coherence_prefetch_request *request)
{
    uint64_t page = request->descending ? request->run.end - 1 : request->run.first;
    struct coherence_extent extent;
    if (!node->host->extent(node, page, &extent))
        return false;
    struct coherence_prefetch_request part = *request;
    part.run = overlap(part.run, coherence_table_block(node->table, page));
    if (coherence_table_shard(node->table, page) == node->shard)
        part.run = prefetch_alike(node, page, part, &extent);
    else
        node->host->pass(node, part);
    if (request->descending)
        request->run.end = part.run.first;
    else
        request->run.first = part.run.end;
    return request->run.first < request->run.end;
}

static void start_prefetches(struct coherence_protocol *node)
{
    struct coherence_prefetch_queue *queue = &node->prefetches;
    while (queue->count && !node->paused && node->busy_pages < COHERENCE_MOST_BUSY_PAGES)
        if (!prefetch_step(node, &queue->requests[queue->first]))
            coherence_prefetch_remove_first(queue);
}

/* Makes what progress is possible with a fault. True once it is over. */
static bool advance(struct coherence_protocol *node, struct coherence_access *access)
{
    const struct coherence_page *entry = entry_of(node, access->page);
    if (entry->right < access->right && !entry->busy && (!node->paused || access->privileged)) {
        struct coherence_extent extent;
        /* The page was unmapped while the thread waited. Its next try will find that out. */
        if (!node->host->extent(node, access->page, &extent))
            return true;
        fetch(node, access, extent.run);
    }
    if (entry->right < access->right)
        return false;
    coherence_hold_take(access, node->shard);
    coherence_hold_enlist(&node->holders, &access->holders[node->shard]);
    return true;
}

/* ---- Other nodes' requests ---- */

static void stop_writing(struct coherence_protocol *node, struct coherence_run run)
{
    if (entry_of(node, run.first)->right == COHERENCE_WRITE) {
        node->host->protect(node, run, false);
        set_right(node, run, COHERENCE_READ);
    }
}

static void give_up(struct coherence_protocol *node, struct coherence_run run, unsigned owner)
{
    if (entry_of(node, run.first)->right != COHERENCE_NONE)
        node->host->drop(node, run);
    set_right(node, run, COHERENCE_NONE);
    set_owner(node, run, owner);
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->written = true;
}

/* Answers `request` with as much of `bounds` as is in the same state. This node owns the page. */
static void give(struct coherence_protocol *node, const struct coherence_message *request,
                 struct coherence_run bounds)
{
    const struct coherence_page *entry = entry_of(node, request->page);
    unsigned requester = request->node;
    struct coherence_message answer = *request;
    if (entry->right == COHERENCE_NONE)
        answer.verb = COHERENCE_GIVE_UNTOUCHED;
    else
        answer.verb = request->verb == COHERENCE_ASK_WRITE ? COHERENCE_GIVE_OWNERSHIP : COHERENCE_GIVE_COPY;
    answer.run =
        run_alike(node, request->page, bounds, answer.verb == COHERENCE_GIVE_COPY ? requester : ALL_COPIES);
    answer.copies = coherence_copies_of(node->table, request->page);
    answer.has_data = entry->right != COHERENCE_NONE && !job_nodes_has(&answer.copies, requester);
    job_nodes_remove(&answer.copies, requester);
    answer.to_write = request->verb == COHERENCE_ASK_WRITE;

    /* Write-protect first, or a store after the data was read would be lost. */
    stop_writing(node, answer.run);
    node->host->send(node, request->node, &answer);
    if (answer.verb != COHERENCE_GIVE_COPY) {
        give_up(node, answer.run, request->node);
        return;
    }
    FOR_EACH_PAGE (page, answer.run)
        coherence_copies_add(node->table, page, requester);
}

static bool serve_request(struct coherence_protocol *node, const struct coherence_message *request,
                          uint64_t now)
{
    const struct coherence_page *entry = entry_of(node, request->page);
    if (entry->owner != node->self) {
        node->host->send(node, entry->owner, request);
        return true;
    }
    struct coherence_extent extent;
    if (entry->busy || !node->host->extent(node, request->page, &extent))
        return false;
    struct coherence_run bounds = overlap(request->asked, extent.run);
    if (extent.constant) {
        struct coherence_message answer = *request;
        answer.verb = COHERENCE_GIVE_COPY;
        answer.run = bounds;
        answer.has_data = true;
        node->host->send(node, request->node, &answer);
        return true;
    }
    enum coherence_right right = request->verb == COHERENCE_ASK_WRITE ? COHERENCE_WRITE : COHERENCE_READ;
    if (!coherence_hold_narrow(node->holders, &bounds, request->page, right, now))
        return false;
    give(node, request, extent.backed ? load(node, request->page, bounds, right) : bounds);
    return true;
}

static bool serve_invalidation(struct coherence_protocol *node, const struct coherence_message *invalidation,
                               uint64_t now)
{
    /* The owner's list of copies is exact, so a copy that is not here is in flight from an earlier owner. */
    FOR_EACH_PAGE (page, invalidation->run)
        if (entry_of(node, page)->right == COHERENCE_NONE)
            return false;
    struct coherence_run free = invalidation->run;
    if (!coherence_hold_narrow(node->holders, &free, free.first, COHERENCE_WRITE, now) ||
        free.end != invalidation->run.end)
        return false;
    give_up(node, invalidation->run, invalidation->node);
    struct coherence_message answer = *invalidation;
    answer.verb = COHERENCE_INVALIDATED;
    node->host->send(node, invalidation->node, &answer);
    return true;
}

/* A thread waits only for a busy page or during a pause, so only an answer or the end of a pause helps it.
 * Call this before serving requests, so that a page that has just come is held before anyone else has it. */
static void advance_waiters(struct coherence_protocol *node)
{
    for (struct coherence_access **link = &node->waiters, *access; (access = *link);) {
        if (!advance(node, access)) {
            link = &access->next;
            continue;
        }
        *link = access->next;
        access->waiting = false;
        node->host->wake(node, access);
    }
}

void coherence_protocol_retry(struct coherence_protocol *node, uint64_t now)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->deferred_count; i++) {
        const struct coherence_message *message = &node->deferred[i];
        if (!(message->verb == COHERENCE_INVALIDATE ? serve_invalidation : serve_request)(node, message, now))
            node->deferred[kept++] = *message;
    }
    node->deferred_count = kept;
    start_prefetches(node);
    coherence_hold_prune(&node->holders, now);
}

/* ---- Answers ---- */

static void take_pages(struct coherence_protocol *node, unsigned from, const struct coherence_message *answer,
                       const void *data)
{
    struct coherence_run run = answer->run;
    if (answer->asked.first < answer->asked.end)
        set_busy(node, answer->asked, false);
    FOR_EACH_PAGE (page, run) {
        entry_of(node, page)->streak = answer->streak;
        entry_of(node, page)->sender = (uint16_t)from;
    }
    /* A request that is retried begins with the page that must be granted, so only its end can be missing. */
    struct coherence_prefetch_request rest = {
        {run.end, answer->asked.end}, answer->retry_right, answer->streak, .complete = true};
    if (rest.right != COHERENCE_NONE)
        coherence_prefetch_add(&node->prefetches, rest);
    if (answer->verb == COHERENCE_GIVE_COPY) {
        set_owner(node, run, from);
        if (answer->has_data)
            install(node, run, data, COHERENCE_READ);
        return;
    }
    set_owner(node, run, node->self);
    coherence_copies_set(node->table, run, &answer->copies);
    if (answer->verb == COHERENCE_GIVE_UNTOUCHED)
        clear(node, run, answer->to_write);
    else if (answer->has_data)
        install(node, run, data, job_nodes_is_empty(&answer->copies) ? COHERENCE_WRITE : COHERENCE_READ);
    if (entry_of(node, run.first)->right != COHERENCE_WRITE)
        make_exclusive(node, run);
}

static void take_acknowledgement(struct coherence_protocol *node, unsigned from, struct coherence_run run)
{
    FOR_EACH_PAGE (page, run)
        coherence_copies_remove(node->table, page, from);
    if (!entry_of(node, run.first)->copy_words) {
        set_busy(node, run, false);
        make_exclusive(node, run);
    }
}

bool coherence_protocol_receive(struct coherence_protocol *node, unsigned from,
                                const struct coherence_message *message, const void *data, uint64_t now)
{
    switch (message->verb) {
    case COHERENCE_GIVE_COPY:
    case COHERENCE_GIVE_OWNERSHIP:
    case COHERENCE_GIVE_UNTOUCHED:
        take_pages(node, from, message, data);
        advance_waiters(node);
        break;
    case COHERENCE_INVALIDATED:
        take_acknowledgement(node, from, message->run);
        advance_waiters(node);
        break;
    default:
        /* It queues behind earlier requests, so that none starves. */
        if (node->deferred_count == node->deferred_capacity)
            return false;
        node->deferred[node->deferred_count++] = *message;
    }
    coherence_protocol_retry(node, now);
    return true;
}

/* ---- The rest of the interface ---- */

static void refault(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                    unsigned stuck, uint64_t now)
{
    coherence_hold_refault(node->table, access, node->shard, page, stuck, now);
    coherence_hold_enlist(&node->holders, &access->holders[node->shard]);
}

void coherence_protocol_refault(struct coherence_protocol *node, struct coherence_access *access,
                                uint64_t page, unsigned stuck, uint64_t now)
{
    refault(node, access, page, stuck, now);
    coherence_protocol_retry(node, now);
}

bool coherence_protocol_fault(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right, unsigned stuck, uint64_t now)
{
    refault(node, access, page, stuck, now);
    access->page = page;
    access->right = right;
    access->faults++;
    access->began = now;
    extend_readahead(node, access);
    if (advance(node, access)) {
        coherence_protocol_resume(node, access, now);
        return true;
    }
    access->waiting = true;
    access->next = node->waiters;
    node->waiters = access;
    coherence_protocol_retry(node, now);
    return false;
}

void coherence_protocol_resume(struct coherence_protocol *node, struct coherence_access *access, uint64_t now)
{
    access->waited = now - access->began;
    coherence_hold_start(&access->holders[node->shard], node->hold_ns, now);
    coherence_protocol_retry(node, now);
}

void coherence_protocol_release_holds(struct coherence_protocol *node, struct coherence_access *access,
                                      uint64_t now)
{
    coherence_hold_release(&access->holders[node->shard]);
    coherence_protocol_retry(node, now);
}

uint64_t coherence_protocol_deadline(const struct coherence_protocol *node, uint64_t now)
{
    return node->deferred_count ? coherence_hold_next_end(node->holders, now) : COHERENCE_NEVER;
}

void coherence_protocol_offer(struct coherence_protocol *node, unsigned to, uint64_t page)
{
    const struct coherence_page *entry = entry_of(node, page);
    struct coherence_extent extent;
    struct coherence_run run = {page, page + 1};
    if (node->paused || entry->owner != node->self || entry->busy || entry->right == COHERENCE_NONE ||
        coherence_copies_has(node->table, page, to) || !node->host->extent(node, page, &extent) ||
        extent.constant)
        return;
    /* An offer ignores holds, except that of a thread which has not woken yet. */
    if (coherence_hold_narrow(node->holders, &run, page, COHERENCE_READ, COHERENCE_NEVER - 1))
        give(node,
             &(struct coherence_message){.verb = COHERENCE_ASK_READ, .node = (uint16_t)to, .page = page},
             run);
}

void coherence_protocol_pause(struct coherence_protocol *node, bool paused, uint64_t now)
{
    node->paused = paused;
    advance_waiters(node);
    coherence_protocol_retry(node, now);
}

bool coherence_protocol_is_exclusive(struct coherence_protocol *node, struct coherence_run run)
{
    for (uint64_t page = run.first; (page = coherence_table_skip(node->table, page, run.end)) < run.end;
         page++) {
        const struct coherence_page *entry = entry_of(node, page);
        if (entry->owner != node->self || entry->copy_words || entry->busy)
            return false;
    }
    return true;
}

bool coherence_protocol_discard(struct coherence_protocol *node, struct coherence_run run)
{
    if (!coherence_protocol_is_exclusive(node, run))
        return false;
    node->host->drop(node, run);
    coherence_protocol_forget(node, run);
    return true;
}

void coherence_protocol_forget(struct coherence_protocol *node, struct coherence_run run)
{
    for (uint64_t page = run.first; (page = coherence_table_skip(node->table, page, run.end)) < run.end;
         page++) {
        struct coherence_page *entry = entry_of(node, page);
        /* Reading first leaves the untouched parts of the table without memory. */
        if (entry->gained || entry->owner || entry->right || entry->written)
            *entry = (struct coherence_page){0};
    }
}
