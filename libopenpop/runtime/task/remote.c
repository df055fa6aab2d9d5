#include "runtime/task/remote.h"

#include "common/base/caller.h"
#include "common/base/clock.h"
#include "runtime/policy/cost.h"
#include "runtime/task/finish.h"

/* The bound on a balance either way, and the wait before a phase's first visit, in the prices of faults. */
#define MAX_BALANCE 64
#define FIRST_PAUSE 2
#define PAUSE_PER_LOSS 32
#define NEEDED_PAUSE_FRACTION 4
#define MAX_PAUSE_NS 100000000
/* Without credit, a theft takes one task; or this many, if the last would have paid for a fault. */
#define FIRST_BATCH 8

struct reading {
    uint64_t clock_ns;
    uint64_t faults;
    uint64_t fault_ns;
};

/* OPENPOP_FAULT_PERIOD and a calibration's break-even describe loops, so they do not apply. */
static int64_t price_with_wait(uint64_t faults, int64_t waited_ns)
{
    struct policy_prices prices = {.fetch_ns = (double)job_current->fault_cost_ns};
    return (int64_t)policy_cost_of_faults(&prices, (double)faults, (double)waited_ns);
}

static int64_t price_of(uint64_t faults)
{
    return price_with_wait(faults, 0);
}

static struct reading read_meter(void)
{
    struct reading reading = {.clock_ns = base_clock_ns()};
    job_current->metrics.thread_faults(&reading.faults, &reading.fault_ns);
    return reading;
}

/* Adds what has happened since `meter` to the balance, and updates `meter`. Only the time in a task's body
 * is a gain. */
static void settle(struct task_slot *slot, struct reading *meter, bool in_body)
{
    BASE_CALLER_KEEP_FP;
    struct reading now = read_meter();
    int64_t waited_ns = (int64_t)(now.fault_ns - meter->fault_ns);
    int64_t balance = slot->balance_ns - price_with_wait(now.faults - meter->faults, waited_ns);
    if (in_body) {
        slot->grain_ns = (int64_t)(now.clock_ns - meter->clock_ns) - waited_ns;
        balance += slot->grain_ns;
    }
    slot->balance_ns = BASE_MAX(BASE_MIN(balance, price_of(MAX_BALANCE)), -price_of(MAX_BALANCE));
    slot->settled_ns = now.clock_ns;
    *meter = now;
}

void task_remote_run(struct task_worker *worker, struct task *task, struct task_report *held)
{
    task_remote_note_served(worker->pool);
    /* A stolen task may leave its work to children, so those count towards the balance too. */
    _Atomic uint64_t *fetched = &worker->pool->fetched;
    if (!task_is_foreign(worker, task) &&
        (worker->nesting > 0 ||
         atomic_load_explicit(fetched, memory_order_relaxed) != task_phase_tag(worker->phase))) {
        task_run(worker, task, held);
        return;
    }
    struct reading meter = read_meter();
    task_run_body(worker, task, held);
    settle(worker->slot, &meter, true);
    task_conclude(worker, task, held);
    settle(worker->slot, &meter, false);
}

/* A peer that has offered tasks in this phase, or NULL. */
static const struct task_peer *find_offer(const struct task_worker *worker)
{
    const struct task_pool *pool = worker->pool;
    for (unsigned i = 0; i < pool->peer_count; i++) {
        const struct task_peer *peer = &pool->peers[(worker->slot->first_peer + i) % pool->peer_count];
        if (atomic_load(&pool->own->offers[peer->node]) == task_phase_tag(worker->phase))
            return peer;
    }
    return NULL;
}

bool task_peer_offers(const struct task_worker *worker)
{
    return worker->pool->own && find_offer(worker);
}

static void postpone(struct task_inbox *inbox, uint64_t until_ns)
{
    uint64_t due = atomic_load(&inbox->due_ns);
    while (due < until_ns && !atomic_compare_exchange_weak(&inbox->due_ns, &due, until_ns))
        continue;
}

/* 0 if the slot may steal now, or else how long it must wait. A node's slots without credit take turns. */
static uint64_t time_until_visit(const struct task_worker *worker)
{
    struct task_slot *slot = worker->slot;
    struct task_inbox *inbox = worker->pool->own->inbox;
    if (slot->balance_ns > 0)
        return 0;
    int64_t pause_ns =
        slot->is_needed ? -slot->balance_ns / NEEDED_PAUSE_FRACTION : -slot->balance_ns * PAUSE_PER_LOSS;
    postpone(inbox, slot->settled_ns + (uint64_t)BASE_MIN(pause_ns, MAX_PAUSE_NS));
    slot->balance_ns = 0;

    uint64_t now = base_clock_ns();
    uint64_t pause = (uint64_t)BASE_MIN(price_of(FIRST_PAUSE), MAX_PAUSE_NS) + 1;
    if (atomic_exchange(&inbox->noticed, task_phase_tag(worker->phase)) != task_phase_tag(worker->phase))
        postpone(inbox, now + pause);
    uint64_t due = atomic_load(&inbox->due_ns);
    if (due > now)
        return due - now;
    return atomic_compare_exchange_strong(&inbox->due_ns, &due, now + pause) ? 0 : pause;
}

static unsigned take(struct task_pool *victim, const struct task_theft *theft, unsigned limit)
{
    if (atomic_load(&victim->shared_count) != 0 && (theft->tasks[0] = task_pool_take_shared(victim, theft)))
        return 1;
    struct task_theft limited = *theft;
    limited.limit = BASE_MIN(limit, theft->limit);
    for (uint32_t i = 0; (i = task_pool_next_listed(victim, i)) < victim->slot_count; i++) {
        unsigned count = task_deque_steal(&victim->slots[i].deque, &limited);
        if (count > 0)
            return count;
    }
    for (uint32_t i = 0; (i = task_pool_next_listed(victim, i)) < victim->slot_count; i++)
        if ((theft->tasks[0] = task_deque_extract(&victim->slots[i].deque, theft, 0)))
            return 1;
    return 0;
}

static bool has_tasks(struct task_pool *pool)
{
    for (uint32_t i = 0; (i = task_pool_next_listed(pool, i)) < pool->slot_count; i++)
        if (!task_deque_is_empty(&pool->slots[i].deque))
            return true;
    return atomic_load(&pool->shared_count) != 0;
}

/* Withdraws the offer and asks for a new one. As with a thread that goes to sleep (task/pool.h), either
 * the last check or that offer reveals any new task. */
static void ask_to_be_notified(const struct task_worker *worker, const struct task_peer *victim)
{
    const struct task_peer *own = worker->pool->own;
    /* Compare-and-swap, since an offer for the next phase may arrive at any moment. */
    _Atomic uint64_t *offer = &own->offers[victim->node];
    atomic_compare_exchange_strong(offer, &(uint64_t){task_phase_tag(worker->phase)}, 0);
    job_atomic_nodes_add(&victim->pool->to_notify, own->node);
    atomic_store(&victim->pool->sleepers, true);
    if (!has_tasks(victim->pool))
        return;
    atomic_compare_exchange_strong(offer, &(uint64_t){0}, task_phase_tag(worker->phase));
    /* Other threads of this node may have gone to sleep while the offer was withdrawn. */
    for (_Atomic uint32_t *const *event = own->events; *event; event++)
        task_pool_signal(own->pool, *event);
}

/* The victim has only tasks that this thief may not run. A negative balance keeps it from polling. */
static void back_off(struct task_slot *slot)
{
    slot->balance_ns = -price_of(1);
    slot->is_needed = false;
}

static unsigned visit(struct task_worker *worker, const struct task_peer *victim,
                      const struct task_theft *theft)
{
    struct task_slot *slot = worker->slot;
    struct reading meter = read_meter();
    unsigned trial = slot->grain_ns > price_of(1) ? FIRST_BATCH : 1;
    unsigned count = take(victim->pool, theft, slot->balance_ns > 0 ? theft->limit : trial);
    _Atomic bool *is_served = &victim->pool->is_served;
    if (count > 0) {
        slot->is_needed = !(atomic_load(is_served) && atomic_exchange(is_served, false));
        atomic_store_explicit(&worker->pool->fetched, task_phase_tag(worker->phase), memory_order_relaxed);
    } else if (has_tasks(victim->pool)) {
        back_off(slot);
    } else {
        ask_to_be_notified(worker, victim);
    }
    settle(slot, &meter, false);
    slot->first_peer = (uint32_t)(victim - worker->pool->peers) + (count == 0);
    return count;
}

unsigned task_remote_steal(struct task_worker *worker, const struct task_theft *theft, uint64_t *pause_ns)
{
    BASE_CALLER_KEEP_FP;
    unsigned count = 0;
    for (const struct task_peer *victim;
         count == 0 && (victim = find_offer(worker)) && (*pause_ns = time_until_visit(worker)) == 0;)
        count = visit(worker, victim, theft);
    return count;
}
