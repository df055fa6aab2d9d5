#include "node/coherence/protocol.h"

#include "common/base/compiler.h"

#define ALL_COPIES JOB_MAX_NODES
/* An owner answers itself while there are fewer copies, or if the run is a small part of the longest. */
#define SUPPLY_DIVISOR 64
#define LEAST_SUPPLIERS 2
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
        return a->lent == b->lent && coherence_copies_equal(table, model, page);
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
    uint16_t phase = node->table->phase;
    FOR_EACH_PAGE (page, run) {
        struct coherence_page *entry = entry_of(node, page);
        if (right > entry->right) {
            entry->gained = clock;
            entry->gained_phase = phase;
        } else if (right < entry->right) {
            entry->lost = clock;
            entry->lost_phase = node->serving ? node->serving->phase : phase;
            entry->sweep = (struct coherence_sweep){0};
        }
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
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->sweep.untouched = true;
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
static void make_exclusive(struct coherence_protocol *node, struct coherence_run run, uint64_t page,
                           uint8_t boundary)
{
    if (!entry_of(node, run.first)->copy_words) {
        node->host->protect(node, run, true);
        set_right(node, run, COHERENCE_WRITE);
        return;
    }
    set_busy(node, run, true);
    struct coherence_message invalidation = {.verb = COHERENCE_INVALIDATE,
                                             .phase = node->table->phase,
                                             .node = (uint16_t)node->self,
                                             .boundary = boundary,
                                             .page = page,
                                             .run = run};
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
                    const struct coherence_prefetch_request *request, uint8_t boundary)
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
            .boundary = boundary,
            .phase = node->table->phase,
            .guess = request->guess,
            .retry_right = request->complete ? request->right : COHERENCE_NONE,
            .page = page,
            .asked = run,
        };
        node->host->send(node, owner, &message);
        return;
    }
    struct coherence_extent extent;
    if (node->host->extent(node, page, &extent) && extent.backed)
        run = load(node, page, run, request->right);
    if (entry->right == COHERENCE_NONE)
        clear(node, run, request->right == COHERENCE_WRITE);
    else if (request->right == COHERENCE_WRITE)
        make_exclusive(node, run, page, boundary);
}

static void fetch(struct coherence_protocol *node, const struct coherence_access *access,
                  struct coherence_run bounds)
{
    const struct coherence_guesses *guesses = access->guesses;
    const struct coherence_page *entry = entry_of(node, access->page);
    uint64_t page = access->page;
    struct coherence_prefetch_request request = {.run = {page, page + 1},
                                                 .right = guesses ? guesses->right : access->right};
    if (coherence_run_has(access->window, page))
        request.run = access->window;
    for (unsigned i = 0; guesses && i < guesses->count && !request.guess; i++) {
        request.guess = coherence_run_has(guesses->runs[i], page);
        request.run = request.guess ? guesses->runs[i] : request.run;
    }
    bounds = overlap(bounds, coherence_table_block(node->table, page));
    struct coherence_run run = run_alike(node, page, overlap(request.run, bounds), ALL_COPIES);
    /* Contents come in pieces, so that the owner sends one while this node takes in another. Untouched pages
     * are asked for at once, so that the answer ends where another node has begun. */
    if (request.guess && !guesses->untouched && entry->owner != node->self &&
        entry->right == COHERENCE_NONE && run.end - run.first > COHERENCE_PIECE_PAGES) {
        run.first = BASE_MIN(page, run.end - COHERENCE_PIECE_PAGES);
        run.end = run.first + COHERENCE_PIECE_PAGES;
    }
    acquire(node, page, run, &request, guesses ? guesses->boundary : 0);
}

/* Queues what the fault's own request leaves of the guesses. */
static void read_ahead(struct coherence_protocol *node, const struct coherence_guesses *guesses)
{
    for (unsigned i = 0; guesses && !guesses->untouched && i < guesses->count; i++)
        coherence_prefetch_add(&node->prefetches,
                               (struct coherence_prefetch_request){.run = guesses->runs[i],
                                                                   .right = guesses->right,
                                                                   .guess = true,
                                                                   .descending = guesses->descending});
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
        acquire(node, page, part.run, &part, 0);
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
    if (access->queued)
        return entry->right >= access->right || entry->on_loan ||
               (!entry->busy && (node->paused || node->prefetches.removed + 1 >= access->queued));
    if (entry->right < access->right && entry->on_loan)
        coherence_loan_end(node, access->page);
    if (entry->right < access->right && !entry->busy && !access->backing_off &&
        (!node->paused || access->privileged)) {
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
    answer.owner = (uint16_t)node->self;
    answer.to_write = request->verb == COHERENCE_ASK_WRITE;

    if (answer.verb == COHERENCE_GIVE_OWNERSHIP && answer.has_data &&
        node->host->hand_over(node, requester, &answer)) {
        set_right(node, answer.run, COHERENCE_NONE);
    } else {
        /* Write-protect first, or a store after the data was read would be lost. */
        stop_writing(node, answer.run);
        node->host->send(node, requester, &answer);
    }
    if (answer.verb != COHERENCE_GIVE_COPY) {
        give_up(node, answer.run, request->node);
        return;
    }
    FOR_EACH_PAGE (page, answer.run)
        coherence_copies_add(node->table, page, requester);
}

static void mark_boundary(struct coherence_protocol *node, const struct coherence_message *message)
{
    if (message->boundary)
        entry_of(node, message->page)->boundary = message->boundary;
}

/* Has a node that has a copy, or will, answer a request to read. False if this node had better do so. */
static bool delegate(struct coherence_protocol *node, const struct coherence_message *request,
                     struct coherence_run bounds)
{
    struct job_nodes copies = coherence_copies_of(node->table, request->page);
    unsigned count = 0, supplier = job_nodes_first(&copies);
    JOB_NODES_FOR_EACH (reader, &copies)
        count++;
    if (count < LEAST_SUPPLIERS || job_nodes_has(&copies, request->node))
        return false;
    /* A random choice gives a tree of logarithmic depth, and another tree for each run. */
    uint64_t random = (request->page + ((uint64_t)request->node << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    for (random %= count; random; random--)
        supplier = job_nodes_from(&copies, supplier + 1);
    struct coherence_message order = *request;
    order.verb = COHERENCE_SUPPLY;
    order.owner = (uint16_t)node->self;
    order.run =
        run_alike(node, request->page, run_alike(node, request->page, bounds, request->node), supplier);
    if (order.run.end - order.run.first < node->read_ahead / SUPPLY_DIVISOR)
        return false;
    FOR_EACH_PAGE (page, order.run) {
        coherence_copies_add(node->table, page, request->node);
        entry_of(node, page)->lent = true;
    }
    node->host->send(node, supplier, &order);
    return true;
}

/* The owner's list of copies is exact, so a copy that is not here is in flight. */
static bool has_arrived(struct coherence_protocol *node, struct coherence_run run)
{
    FOR_EACH_PAGE (page, run)
        if (entry_of(node, page)->right == COHERENCE_NONE)
            return false;
    return true;
}

static bool serve_supply(struct coherence_protocol *node, const struct coherence_message *order)
{
    if (!has_arrived(node, order->run))
        return false;
    struct coherence_message answer = *order;
    answer.verb = COHERENCE_GIVE_COPY;
    answer.has_data = true;
    node->host->send(node, order->node, &answer);
    return true;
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
    /* A loan for reading leaves room for more readers. */
    bool is_readable =
        entry->on_loan && entry->right == COHERENCE_READ && request->verb == COHERENCE_ASK_READ;
    if (entry->on_loan && !is_readable)
        coherence_loan_end(node, request->page);
    if ((entry->busy && !is_readable) || !node->host->extent(node, request->page, &extent))
        return false;
    struct coherence_run bounds = overlap(request->asked, extent.run);
    if (extent.constant) {
        struct coherence_message answer = *request;
        answer.verb = COHERENCE_GIVE_COPY;
        answer.run = bounds;
        answer.has_data = true;
        answer.owner = (uint16_t)node->self;
        node->host->send(node, request->node, &answer);
        return true;
    }
    enum coherence_right right = request->verb == COHERENCE_ASK_WRITE ? COHERENCE_WRITE : COHERENCE_READ;
    if (!coherence_hold_narrow(node->holders, &bounds, request->page, right, now))
        return false;
    if (extent.backed)
        bounds = load(node, request->page, bounds, right);
    if (right == COHERENCE_WRITE && entry->lent) {
        make_exclusive(node, run_alike(node, request->page, bounds, ALL_COPIES), request->page,
                       request->boundary);
        return false;
    }
    mark_boundary(node, request);
    if (right == COHERENCE_WRITE || !request->guess || !delegate(node, request, bounds))
        give(node, request, bounds);
    return true;
}

static bool serve_invalidation(struct coherence_protocol *node, const struct coherence_message *invalidation,
                               uint64_t now)
{
    if (!has_arrived(node, invalidation->run))
        return false;
    struct coherence_run free = invalidation->run;
    if (!coherence_hold_narrow(node->holders, &free, free.first, COHERENCE_WRITE, now) ||
        free.end != invalidation->run.end)
        return false;
    mark_boundary(node, invalidation);
    give_up(node, invalidation->run, invalidation->node);
    struct coherence_message answer = *invalidation;
    answer.verb = COHERENCE_INVALIDATED;
    node->host->send(node, invalidation->node, &answer);
    return true;
}

/* Only an answer, or the end of a pause, of a back-off or of a prefetch, can help a thread that waits.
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

static void note_backoff(struct coherence_protocol *node, const struct coherence_access *access)
{
    if (access->backing_off && (!node->backoff_end || access->began < node->backoff_end))
        node->backoff_end = access->began;
}

static void end_backoffs(struct coherence_protocol *node, uint64_t now)
{
    node->backoff_end = 0;
    for (struct coherence_access *access = node->waiters; access; access = access->next) {
        access->backing_off &= access->began > now;
        note_backoff(node, access);
    }
    advance_waiters(node);
}

void coherence_protocol_retry(struct coherence_protocol *node, uint64_t now)
{
    if (node->backoff_end && now >= node->backoff_end)
        end_backoffs(node, now);
    size_t kept = 0;
    bool supplying = false; /* a later invalidation could take pages that a waiting order needs */
    for (size_t i = 0; i < node->deferred_count; i++) {
        const struct coherence_message *message = node->serving = &node->deferred[i];
        bool served = message->verb == COHERENCE_SUPPLY ? serve_supply(node, message)
                      : message->verb == COHERENCE_INVALIDATE
                          ? !supplying && serve_invalidation(node, message, now)
                          : serve_request(node, message, now);
        supplying |= !served && message->verb == COHERENCE_SUPPLY;
        if (!served)
            node->deferred[kept++] = *message;
    }
    node->serving = NULL;
    node->deferred_count = kept;
    uint64_t removed = node->prefetches.removed;
    start_prefetches(node);
    /* A request may have ended without a message. */
    if (node->prefetches.removed != removed)
        advance_waiters(node);
    coherence_hold_prune(&node->holders, now);
}

/* ---- Answers ---- */

static void take_pages(struct coherence_protocol *node, const struct coherence_message *answer,
                       const void *data)
{
    struct coherence_run run = answer->run;
    set_busy(node, answer->asked, false);
    FOR_EACH_PAGE (page, run)
        entry_of(node, page)->sender = answer->owner;
    /* A request that is retried begins with the page that must be granted, so only its end can be missing. */
    struct coherence_prefetch_request rest = {
        {run.end, answer->asked.end}, answer->retry_right, .complete = true};
    if (rest.right != COHERENCE_NONE)
        coherence_prefetch_add(&node->prefetches, rest);
    if (answer->verb == COHERENCE_GIVE_COPY) {
        set_owner(node, run, answer->owner);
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
        make_exclusive(node, run, answer->page, answer->boundary);
}

static void take_acknowledgement(struct coherence_protocol *node, unsigned from, struct coherence_run run)
{
    FOR_EACH_PAGE (page, run)
        coherence_copies_remove(node->table, page, from);
    if (!entry_of(node, run.first)->copy_words) {
        set_busy(node, run, false);
        FOR_EACH_PAGE (page, run)
            entry_of(node, page)->lent = false;
        make_exclusive(node, run, run.first, 0);
    }
}

bool coherence_protocol_receive(struct coherence_protocol *node, unsigned from,
                                const struct coherence_message *message, const void *data, uint64_t now)
{
    switch (message->verb) {
    case COHERENCE_GIVE_COPY:
    case COHERENCE_GIVE_OWNERSHIP:
    case COHERENCE_GIVE_UNTOUCHED:
        take_pages(node, message, data);
        advance_waiters(node);
        break;
    case COHERENCE_LEND:
    case COHERENCE_RETURN:
    case COHERENCE_RECALL:
        coherence_loan_receive(node, from, message, data);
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

const struct coherence_guesses *coherence_protocol_guess(struct coherence_protocol *node,
                                                         struct coherence_readahead *ahead,
                                                         struct coherence_miss miss)
{
    struct coherence_extent extent;
    if (entry_of(node, miss.page)->right >= miss.right || !node->host->extent(node, miss.page, &extent))
        return NULL;
    miss.table = node->table;
    miss.self = node->self;
    miss.clock = atomic_load_explicit(&node->table->clock, memory_order_relaxed);
    miss.bounds = extent.run;
    miss.most = node->read_ahead;
    miss.anonymous = !extent.constant && !extent.backed;
    coherence_readahead(ahead, &miss);
    return &ahead->guesses;
}

static void enlist_waiter(struct coherence_protocol *node, struct coherence_access *access)
{
    access->waiting = true;
    access->next = node->waiters;
    node->waiters = access;
}

bool coherence_protocol_fault(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right, unsigned stuck, uint64_t now)
{
    refault(node, access, page, stuck, now);
    access->page = page;
    access->right = right;
    access->queued = 0;
    access->faults++;
    uint64_t ran_ns = now - BASE_MIN(now, access->began + access->waited);
    uint64_t delay_ns =
        coherence_backoff(&access->backoff, node->table, node->self, page, access->waited, ran_ns);
    /* Not in the middle of an instruction, which may hold other pages. */
    access->backing_off = delay_ns && !stuck;
    access->began = access->backing_off ? now + delay_ns : now;
    bool over = advance(node, access);
    if (access->backing_off)
        coherence_hold_release(&access->holders[node->shard]);
    else
        read_ahead(node, access->guesses);
    if (over) {
        coherence_protocol_resume(node, access, now);
        return true;
    }
    enlist_waiter(node, access);
    note_backoff(node, access);
    coherence_protocol_retry(node, now);
    return false;
}

bool coherence_protocol_await(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right)
{
    access->page = page;
    access->right = right;
    access->queued = 1 + node->prefetches.removed + node->prefetches.count;
    if (advance(node, access))
        return true;
    enlist_waiter(node, access);
    return false;
}

void coherence_protocol_resume(struct coherence_protocol *node, struct coherence_access *access, uint64_t now)
{
    access->backing_off = false;
    access->began = BASE_MIN(access->began, now);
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
    uint64_t hold_end = node->deferred_count ? coherence_hold_next_end(node->holders, now) : COHERENCE_NEVER;
    return node->backoff_end ? BASE_MIN(node->backoff_end, hold_end) : hold_end;
}

void coherence_protocol_set_right(struct coherence_protocol *node, struct coherence_run run,
                                  enum coherence_right right)
{
    set_right(node, run, right);
}

void coherence_protocol_set_busy(struct coherence_protocol *node, struct coherence_run run, bool busy)
{
    set_busy(node, run, busy);
}

void coherence_protocol_pause(struct coherence_protocol *node, bool paused, uint64_t now)
{
    node->paused = paused;
    if (paused)
        coherence_loan_end_all(node);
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
        if (entry->gained || entry->owner || entry->right || entry->written || entry->sweep.right)
            *entry = (struct coherence_page){0};
    }
}
