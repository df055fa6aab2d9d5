#include "common/model/model.h"

#include "common/base/compiler.h"

#define NS_PER_SECOND UINT64_C(1000000000)

static void add(struct model_path *path, enum model_part part, uint64_t ns)
{
    path->ns += ns;
    path->parts[part] += ns;
}

static void extend_to(struct model_path *path, enum model_part part, uint64_t ns)
{
    if (ns > path->ns)
        add(path, part, ns - path->ns);
}

static void take_later(struct model_path *path, const struct model_path *other)
{
    if (other->ns > path->ns)
        *path = *other;
}

static uint32_t index_of(const struct model *model, const struct model_thread *thread)
{
    return (uint32_t)(thread - model->threads);
}

/* ---- Threads and cores ---- */

struct model_thread *model_add_thread(struct model *model, unsigned node)
{
    if (model->thread_count + 1 == MODEL_MAX_THREADS)
        return NULL;
    struct model_thread *thread = &model->threads[++model->thread_count];
    thread->node = node;
    thread->next_in_node = model->nodes[node].first_thread;
    model->nodes[node].first_thread = model->thread_count;
    return thread;
}

void model_open(struct model *model, unsigned services)
{
    for (unsigned node = 0; node < model->cluster.nodes; node++) {
        model->nodes[node].first_free_core = node * model->cluster.cores;
        for (unsigned i = 0; i < services; i++)
            model_add_thread(model, node)->is_service = true;
    }
}

void model_charge(struct model *model, struct model_thread *thread, enum model_part part, uint64_t ns)
{
    add(&thread->path, part, ns);
    model->work_ns += part == MODEL_WORK ? ns : 0;
    if (model->turn != index_of(model, thread))
        return;
    struct model_core *core = &model->cores[thread->core];
    core->free_ns += ns;
    if (part == MODEL_PROTOCOL) {
        core->protocol_ns += ns;
        core->protocol_until = thread->path.ns;
    }
}

static void make_ready(struct model *model, struct model_thread *thread)
{
    thread->state = MODEL_READY;
    model->ready[model->ready_count++] = index_of(model, thread);
}

static void leave_in_state(struct model *model, struct model_thread *thread, enum model_state state)
{
    if (thread->is_service && state != MODEL_OUTSIDE)
        state = thread->first_event ? MODEL_READY : MODEL_WAITING;
    thread->state = state;
    if (state == MODEL_READY)
        make_ready(model, thread);
}

static void resume(struct model *model, struct model_thread *thread)
{
    thread->woke_ns = thread->path.ns;
    thread->has_just_woken = true;
    leave_in_state(model, thread, MODEL_READY);
}

void model_admit(struct model *model, struct model_thread *thread)
{
    add(&model->present, MODEL_BLOCKED, model->idle_ns);
    model->idle_ns = 0;
    take_later(&thread->path, &model->present);
    resume(model, thread);
}

void model_wake(struct model *model, const struct model_path *waker, unsigned node, uintptr_t word, int count)
{
    for (uint32_t i = model->nodes[node].first_thread; i && count > 0; i = model->threads[i].next_in_node) {
        struct model_thread *thread = &model->threads[i];
        if (thread->state != MODEL_WAITING || thread->word != word)
            continue;
        take_later(&thread->path, waker);
        resume(model, thread);
        count--;
    }
}

void model_end_turn(struct model *model, enum model_state state)
{
    struct model_thread *thread = &model->threads[model->turn];
    struct model_node *node = &model->nodes[thread->node];
    for (unsigned core = thread->node * model->cluster.cores, i = 0; i < model->cluster.cores; i++, core++)
        if (model->cores[core].free_ns < model->cores[node->first_free_core].free_ns)
            node->first_free_core = core;
    model->turn = 0;
    leave_in_state(model, thread, state);
    /* The present must not lag behind a thread that blocks, since its sleep counts from there. */
    if (model->ready_count == 0)
        take_later(&model->present, &thread->path);
}

/* A thread that wakes preempts the program's code, which may have run ahead, and delays it. */
static bool preempts(const struct model_thread *thread)
{
    return thread->is_service || thread->has_just_woken;
}

static uint64_t start_of(const struct model *model, const struct model_thread *thread)
{
    const struct model_core *core = &model->cores[model->nodes[thread->node].first_free_core];
    uint64_t ready_ns = thread->is_service ? model->events[thread->first_event].path.ns : 0;
    uint64_t core_ns = preempts(thread) ? core->protocol_until : core->free_ns;
    return BASE_MAX(BASE_MAX(thread->path.ns, ready_ns), core_ns);
}

static void take_core(struct model *model, struct model_thread *thread, uint64_t start)
{
    thread->core = model->nodes[thread->node].first_free_core;
    struct model_core *core = &model->cores[thread->core];
    bool interrupts = preempts(thread) && core->free_ns > start;
    if (thread->is_service) {
        const struct model_path *arrival = &model->events[thread->first_event].path;
        interrupts &= arrival->ns > thread->path.ns;
        thread->path = *arrival;
    }
    if (!preempts(thread)) {
        extend_to(&thread->path, MODEL_PROTOCOL, BASE_MIN(start, thread->path.ns + core->protocol_ns));
        extend_to(&thread->path, MODEL_WORK, start);
        core->protocol_ns = 0;
    }
    extend_to(&thread->path, MODEL_PROTOCOL, start);
    core->free_ns = BASE_MAX(core->free_ns, start);
    thread->has_just_woken = false;
    if (interrupts)
        model_charge(model, thread, MODEL_PROTOCOL,
                     MODEL_PREEMPTION_INTERRUPTS * model->cluster.interrupt_ns);
}

struct model_thread *model_begin_turn(struct model *model)
{
    if (model->turn || model->ready_count == 0)
        return NULL;
    /* Among threads that wait for the same core, the one that has waited longest goes first. */
    unsigned best = 0;
    uint64_t best_start = UINT64_MAX, best_clock = 0;
    for (unsigned i = 0; i < model->ready_count; i++) {
        const struct model_thread *thread = &model->threads[model->ready[i]];
        uint64_t start = start_of(model, thread), clock = thread->is_service ? 0 : thread->path.ns;
        if (start < best_start || (start == best_start && clock < best_clock)) {
            best = i;
            best_start = start;
            best_clock = clock;
        }
    }
    model->turn = model->ready[best];
    model->ready[best] = model->ready[--model->ready_count];
    model->turns++;
    struct model_thread *thread = &model->threads[model->turn];
    take_core(model, thread, best_start);
    take_later(&model->present, &thread->path);
    return thread;
}

struct model_thread *model_unlock(struct model *model)
{
    struct model_thread *next = model_begin_turn(model);
    if (next) {
        next->has_begun_turn = false;
        atomic_fetch_add_explicit(&next->gate, 1, memory_order_relaxed);
    }
    /* Pairs with model_try_lock. */
    atomic_store_explicit(&model->is_locked, false, memory_order_release);
    return next;
}

/* A thread that has just waited may be contending for a page, so it gets little. One that has long been on
 * its own gets more, which spares its caches. Its own node is followed closely: a message may bring a page
 * that it needs, and threads there meet without the protocol. */
uint64_t model_slack(const struct model *model)
{
    const struct model_thread *thread = &model->threads[model->turn];
    uint64_t now = thread->path.ns, alone_ns = now - thread->woke_ns;
    uint64_t slack = BASE_MIN(BASE_MAX(alone_ns / 16, MODEL_USUAL_SLACK_NS), MODEL_MOST_SLACK_NS);
    for (unsigned i = 0; i < model->ready_count; i++) {
        const struct model_thread *other = &model->threads[model->ready[i]];
        uint64_t ahead_ns = other->node != thread->node ? 2 * alone_ns : other->is_service ? 0 : alone_ns / 8;
        uint64_t start = start_of(model, other);
        slack = BASE_MIN(slack, BASE_MAX(start, now) - now + ahead_ns);
    }
    return BASE_MAX(slack, MODEL_LEAST_SLACK_NS);
}

/* ---- Events ---- */

static bool add_event(struct model *model, struct model_thread *service, struct model_event event)
{
    uint32_t index = model->free_event;
    if (index)
        model->free_event = model->events[index].next;
    else if (model->event_count + 1 < MODEL_MAX_EVENTS)
        index = ++model->event_count;
    else
        return false;
    uint32_t *link = &service->first_event;
    if (*link && model->events[service->last_event].path.ns <= event.path.ns)
        link = &model->events[service->last_event].next;
    while (*link && model->events[*link].path.ns <= event.path.ns)
        link = &model->events[*link].next;
    event.next = *link;
    model->events[index] = event;
    *link = index;
    if (!event.next)
        service->last_event = index;
    if (service->state == MODEL_WAITING)
        make_ready(model, service);
    return true;
}

/* Each node has one full-duplex link to a switch that never blocks. Both directions are queues. */
bool model_send(struct model *model, const struct model_path *sender, unsigned from, uint32_t bytes,
                struct model_thread *receiver)
{
    const struct model_cluster *cluster = &model->cluster;
    uint64_t *sending = &model->nodes[from].sending_until;
    uint64_t *receiving = &model->nodes[receiver->node].receiving_until;
    uint64_t wire_ns = bytes * NS_PER_SECOND / cluster->bytes_per_second;
    uint64_t burst_ns = cluster->burst_bytes * NS_PER_SECOND / cluster->bytes_per_second;
    uint64_t earliest = sender->ns - BASE_MIN(burst_ns, sender->ns);
    *sending = BASE_MAX(*sending, earliest) + wire_ns;
    *receiving = BASE_MAX(*receiving, earliest) + wire_ns;
    struct model_event event = {.kind = MODEL_DATA, .peer = from, .bytes = bytes, .path = *sender};
    extend_to(&event.path, MODEL_BANDWIDTH, BASE_MAX(*sending, *receiving));
    add(&event.path, MODEL_LATENCY, cluster->latency_ns);
    return add_event(model, receiver, event);
}

bool model_await_room(struct model *model, const struct model_path *now, struct model_thread *service,
                      const struct model_thread *receiver)
{
    struct model_event event = {.kind = MODEL_ROOM, .peer = receiver->node, .path = *now};
    add(&event.path, MODEL_PROTOCOL, MODEL_LEAST_SLACK_NS);
    for (uint32_t i = receiver->first_event; i; i = model->events[i].next) {
        if (model->events[i].kind == MODEL_DATA && model->events[i].peer == service->node) {
            take_later(&event.path, &model->events[i].path);
            break;
        }
    }
    extend_to(&event.path, MODEL_PROTOCOL, receiver->path.ns);
    add(&event.path, MODEL_LATENCY, model->cluster.latency_ns);
    return add_event(model, service, event);
}

bool model_defer(struct model *model, struct model_thread *service, struct model_event event,
                 uint64_t deadline_ns)
{
    extend_to(&event.path, MODEL_PROTOCOL, deadline_ns);
    return add_event(model, service, event);
}

bool model_take_event(struct model *model, struct model_thread *service, struct model_event *event)
{
    bool found = false;
    for (uint32_t index; (index = service->first_event); found = true) {
        struct model_event *first = &model->events[index];
        bool continues = found && event->kind == MODEL_DATA && first->kind == MODEL_DATA &&
                         first->peer == event->peer && first->bytes < UINT32_MAX - event->bytes;
        if (first->path.ns > service->path.ns || (found && !continues))
            break;
        if (found)
            event->bytes += first->bytes;
        else
            *event = *first;
        service->first_event = first->next;
        first->next = model->free_event;
        model->free_event = index;
    }
    return found;
}

/* ---- Regions ---- */

void model_start(struct model *model, const struct model_path *now)
{
    model->marked = *now;
    model->marked_work_ns = model->work_ns;
}

struct model_region *model_enter_region(struct model *model, const struct model_path *now, uint64_t code)
{
    struct model_region *left = &model->regions[model->region];
    int64_t passed[MODEL_PARTS];
    for (unsigned part = 0; part < MODEL_PARTS; part++)
        left->parts[part] += passed[part] = (int64_t)(now->parts[part] - model->marked.parts[part]);
    int64_t work_ns = (int64_t)(model->work_ns - model->marked_work_ns);
    left->work_ns += work_ns;
    /* One node would share the work among its cores, but not end before the longest chain of it. */
    int64_t chain_ns = BASE_MIN(passed[MODEL_WORK], work_ns);
    left->one_node_ns +=
        BASE_MAX(work_ns / model->cluster.cores, chain_ns) + BASE_MAX(passed[MODEL_BLOCKED], 0);
    model_start(model, now);

    unsigned index = code != 0;
    while (code && index <= model->region_count && index + 1 < MODEL_MAX_REGIONS &&
           model->regions[index].code != code)
        index++;
    model->region = index;
    model->region_count = BASE_MAX(model->region_count, index);
    model->regions[index].code = code;
    model->regions[index].calls++;
    return &model->regions[index];
}
