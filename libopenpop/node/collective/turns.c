#include "node/collective/turns.h"

#include "common/base/compiler.h"
#include "node/coherence/shard.h"
#include "node/collective/node_local.h"
#include "node/collective/updates.h"
#include "node/transport/model.h"

#include <limits.h>

/* The words from a region's data on that count as its variables. They may point to more, this far up the
 * stack. */
#define VARIABLE_WORDS 64
#define FARTHEST_VARIABLE (64 << 10)
#define MOST_VARIABLE_PAGES 4
/* The CPU time that a thread may take from an update to its next fault or wait. */
#define LONGEST_TURN_NS 100000
/* A thread waits for its turn this long, and twice what the phase last took, up to a limit. */
#define LEAST_PATIENCE_NS 5000000
#define MOST_PATIENCE_NS 20000000
#define MOST_PATIENCE_NS_A_NODE 2000000

enum stage {
    PLAIN,    /* there is nothing to watch */
    LEARNING, /* at the origin, in a phase without turns */
    GATHERING,
    ASKING,   /* this node has asked for its turn */
    UPDATING, /* its own threads have the turn */
    PASSING,  /* they have arrived */
};

enum verb {
    BEGIN, /* down, before the post */
    ASK,   /* up */
    GRANT, /* down */
    DONE,  /* up, before the post */
    STOP,  /* to all */
    VERBS
};

struct message {
    uint32_t verb, serial;
    uint64_t patience_ns;
    struct collective_pages lent;    /* in BEGIN: to lend on */
    struct collective_pages updated; /* in BEGIN: to take turns at; in DONE: that were written in turns */
};

/* All under the lock. The two atomic ones are also read without it, to see if it is worth taking. */
static _Atomic enum stage stage;
static _Atomic uint32_t serial; /* the origin's count of phases; never 0 */
static struct {
    struct message plan;
    bool announced; /* the plan has come, but no thread has begun the phase yet */
    unsigned parent;
    unsigned child_count;
    struct child {
        unsigned node;
        enum verb last; /* that passed between the two */
    } children[JOB_FAN_OUT];
    unsigned threads, waiting, parked;
    bool arrived;
    struct collective_outcome outcome;
    uint64_t key, began_ns; /* at the origin */
} now;
static _Atomic uint32_t event;          /* for parked threads */
static struct collective_pages on_loan; /* since the region began */

/* At the origin. */
static struct collective_updates updates;
static struct collective_pages just_updated;
static _Atomic uint64_t variables_page; /* also read without the lock */

static bool takes_turns(void)
{
    return now.plan.updated.count > 0;
}

static void tell(unsigned node, enum verb verb)
{
    struct message message = verb == BEGIN ? now.plan : (struct message){.updated = now.outcome.updated};
    message.verb = verb;
    message.serial = serial;
    transport_link_send(node, TRANSPORT_TURN, &message, sizeof message, NULL, 0);
}

static void lend(const struct collective_pages *pages, unsigned node, enum coherence_right right)
{
    for (unsigned i = 0; i < pages->count; i++)
        coherence_lend(node, pages->numbers[i], right);
}

static void end_loans(const struct collective_pages *pages)
{
    for (unsigned i = 0; i < pages->count; i++)
        coherence_end_loan(pages->numbers[i]);
}

static struct child *find_child(enum verb last)
{
    for (struct child *child = now.children; child < now.children + now.child_count; child++)
        if (child->last == last)
            return child;
    return NULL;
}

/* `from` knows already. */
static void stop(unsigned from)
{
    if (stage == PLAIN)
        return;
    stage = PLAIN;
    now.outcome.failed = true;
    if (!takes_turns())
        return;
    transport_progress_signal_at_unlock(&event);
    if (transport_node != 0 && now.parent != from)
        tell(now.parent, STOP);
    for (const struct child *child = now.children; child < now.children + now.child_count; child++)
        if (child->node != from && child->last != DONE)
            tell(child->node, STOP);
}

static void take_turn(void)
{
    stage = UPDATING;
    transport_progress_signal_at_unlock(&event);
}

/* Call it after every change. */
static void advance(void)
{
    transport_link_gather();
    bool is_ready = now.arrived || (now.parked && now.parked + now.waiting >= now.threads);
    if (stage == GATHERING && is_ready && !find_child(BEGIN) && (now.parked || find_child(ASK))) {
        now.outcome.waited = true;
        if (transport_node == 0) {
            take_turn();
        } else {
            stage = ASKING;
            end_loans(&now.plan.updated);
            tell(now.parent, ASK);
        }
    }
    if (stage == UPDATING && now.arrived)
        stage = PASSING;
    struct child *next = stage == PASSING && !find_child(GRANT) ? find_child(ASK) : NULL;
    if (next) {
        lend(&now.plan.updated, next->node, COHERENCE_WRITE);
        tell(next->node, next->last = GRANT);
    }
    transport_link_flush();
}

static void reset(const struct message *plan)
{
    now = (__typeof__(now)){.plan = *plan, .threads = UINT_MAX};
    serial = plan->serial;
    stage = takes_turns() ? GATHERING : PLAIN;
}

static bool is_valid(const struct collective_pages *pages, unsigned most)
{
    bool valid = pages->count <= most;
    for (unsigned i = 0; valid && i < pages->count; i++)
        valid = pages->numbers[i] < COHERENCE_PAGE_LIMIT;
    return valid;
}

static void on_turn(const struct transport_message *wire)
{
    const struct message *message = wire->body;
    transport_progress_require(wire, message->verb < VERBS &&
                                         (message->verb != BEGIN || transport_node != 0) &&
                                         is_valid(&message->lent, COLLECTIVE_MOST_PAGES) &&
                                         is_valid(&message->updated, COLLECTIVE_MOST_UPDATED));
    if (message->verb == BEGIN) {
        reset(message);
        now.parent = wire->from;
        now.announced = true;
    }
    if (message->verb == BEGIN || message->serial != serial)
        return;
    for (struct child *child = now.children; child < now.children + now.child_count; child++)
        if (child->node == wire->from && message->verb != STOP)
            child->last = message->verb;
    if (message->verb == GRANT && stage == ASKING)
        take_turn();
    else if (message->verb == STOP)
        stop(wire->from);
    else if (message->verb == DONE &&
             !collective_pages_join(&now.outcome.updated, &message->updated, COLLECTIVE_MOST_UPDATED))
        stop(transport_node);
    advance();
}

void collective_turns_open(void)
{
    transport_progress_handle(TRANSPORT_TURN, sizeof(struct message), on_turn);
}

bool collective_turns_are_watching(void)
{
    return atomic_load_explicit(&stage, memory_order_relaxed) != PLAIN;
}

/* ---- The phase ---- */

static uint64_t patience_after(uint64_t phase_ns)
{
    uint64_t ns = LEAST_PATIENCE_NS + 2 * phase_ns;
    /* The nodes of a model run one after another, so its phases take far longer than they would. */
    if (transport_is_modelled)
        return ns;
    return BASE_MIN(ns, MOST_PATIENCE_NS + (uint64_t)MOST_PATIENCE_NS_A_NODE * transport_node_count);
}

/* Without the lock. Any word may look like a pointer, so its page counts only if another node has had it. */
static struct collective_pages find_variables(uintptr_t data)
{
    struct collective_pages pages = {0};
    uintptr_t words[VARIABLE_WORDS] = {0};
    if (!data || (data + sizeof words) / coherence_page_size >= COHERENCE_PAGE_LIMIT)
        return pages;
    collective_pages_add(&pages, data / coherence_page_size, MOST_VARIABLE_PAGES);
    collective_pages_add(&pages, (data + sizeof words - 1) / coherence_page_size, MOST_VARIABLE_PAGES);
    arch_copy_checked(words, (const void *)data, sizeof words);
    for (unsigned i = 0; i < VARIABLE_WORDS; i++) {
        uint64_t page = words[i] / coherence_page_size;
        if (words[i] - data < FARTHEST_VARIABLE && page < COHERENCE_PAGE_LIMIT &&
            coherence_table_peek(&coherence_table, page).lost)
            collective_pages_add(&pages, page, MOST_VARIABLE_PAGES);
    }
    return pages;
}

/* At the origin. Lock held, but not all the time. */
static void plan_phase(struct thread *thread, const struct job_phase *phase,
                       const struct collective_pages *variables)
{
    struct message plan = {.serial = BASE_MAX(serial + 1, 1), .lent = just_updated};
    collective_pages_join(&plan.lent, variables, COLLECTIVE_MOST_PAGES);
    if (variables->count)
        variables_page = variables->numbers[0];
    /* A region may be called at several depths of the stack. */
    uint64_t key = phase->key ? phase->key ^ variables_page << 29 : 0;
    const struct collective_record *record = key ? collective_updates_plan(&updates, key) : NULL;
    if (record) {
        plan.updated = record->pages;
        plan.patience_ns = patience_after(record->ns);
        collective_pages_join(&plan.lent, &plan.updated, COLLECTIVE_MOST_PAGES);
        transport_progress_unlock();
        for (unsigned i = 0; i < plan.updated.count; i++)
            coherence_prepare_loan(&thread->coherence, plan.updated.numbers[i]);
        transport_progress_lock();
    }
    reset(&plan);
    now.key = key;
    if (key && !record)
        stage = LEARNING;
}

void collective_turns_begin(struct thread *thread, const struct job_phase *phase, const uint64_t *words,
                            size_t size)
{
    struct collective_pages variables = find_variables(transport_node == 0 ? (uintptr_t)phase->variables : 0);
    transport_progress_lock();
    if (transport_node == 0)
        plan_phase(thread, phase, &variables);
    else if (!now.announced)
        reset(&(struct message){.serial = serial});
    now.announced = false;
    if (stage == PLAIN)
        now.plan.updated.count = 0;
    now.threads = phase->threads;
    now.child_count = phase->child_count;

    transport_link_gather();
    if (!collective_pages_join(&on_loan, &now.plan.lent, COLLECTIVE_MOST_PAGES)) {
        for (unsigned i = 0; i < on_loan.count; i++)
            if (!collective_pages_has(&now.plan.lent, on_loan.numbers[i]))
                coherence_end_loan(on_loan.numbers[i]);
        on_loan = now.plan.lent;
    }
    for (unsigned i = 0; i < phase->child_count; i++) {
        struct job_target child = phase->children[i];
        now.children[i] = (struct child){collective_node_local_home(child.event), BEGIN};
        if (now.plan.lent.count && now.children[i].node != transport_node) {
            lend(&now.plan.lent, now.children[i].node, COHERENCE_READ);
            tell(now.children[i].node, BEGIN);
        }
        collective_node_local_post(child, words, size);
        /* So the first child need not wait for the copies for the others. */
        transport_link_flush();
        transport_link_gather();
    }
    advance();
    if (now.key)
        now.began_ns = transport_now_ns();
    transport_progress_unlock();
}

void collective_turns_end(struct job_target parent, uint64_t word, bool ends_region)
{
    transport_progress_lock();
    stage = PLAIN;
    transport_link_gather();
    if (ends_region) {
        end_loans(&on_loan);
        on_loan.count = 0;
    }
    if (transport_node == 0) {
        /* After a barrier the threads will read the results. */
        just_updated = now.plan.updated;
        if (ends_region || !now.outcome.waited)
            just_updated.count = 0;
        if (now.outcome.updated.count)
            now.outcome.ns = transport_now_ns() - now.began_ns;
        if (now.key)
            collective_updates_learn(&updates, now.key, &now.outcome);
        now.key = 0;
    } else if (takes_turns()) {
        end_loans(&now.plan.updated);
        tell(now.parent, DONE);
    }
    /* A thread of another team may be parked. */
    transport_progress_signal_at_unlock(&event);
    now.plan.updated.count = 0;
    if (parent.event)
        collective_node_local_post(parent, &word, sizeof word);
    transport_link_flush();
    transport_progress_unlock();
}

/* ---- The threads ---- */

/* Whether the thread has computed on after an update. */
static bool has_overrun(struct thread *thread)
{
    uint64_t since_ns = thread->turn.since_ns;
    thread->turn.since_ns = 0;
    return since_ns && thread->turn.updated_in == serial &&
           arch_clock_ns(CLOCK_THREAD_CPUTIME_ID) - since_ns > LONGEST_TURN_NS;
}

static void stop_in(uint32_t phase)
{
    transport_progress_lock();
    if (serial == phase)
        stop(transport_node);
    transport_progress_unlock();
}

void collective_turns_arrive(struct thread *thread, bool had_tasks)
{
    /* A thread that waits for its turn runs no tasks. */
    bool fails = has_overrun(thread) || had_tasks;
    transport_progress_lock();
    if (fails)
        stop(transport_node);
    now.arrived = true;
    advance();
    transport_progress_unlock();
}

static bool is_before_turn(void)
{
    enum stage seen = stage;
    return seen == GATHERING || seen == ASKING;
}

static void park(struct thread *thread, uint32_t phase, uint64_t patience_ns)
{
    coherence_release_holds(&thread->coherence);
    uint64_t deadline_ns = transport_now_ns() + patience_ns;
    for (;;) {
        uint32_t seen = atomic_load(&event);
        if (!is_before_turn() || serial != phase)
            return;
        uint64_t now_ns = transport_now_ns();
        if (now_ns >= deadline_ns)
            break;
        struct timespec deadline = transport_real_deadline(deadline_ns, now_ns);
        transport_progress_await(&event, seen,
                                 &(struct transport_wait_limits){.deadline = &deadline, .polls = true});
    }
    stop_in(phase);
}

/* Lock held. */
static void note_update(struct thread *thread, uint64_t page)
{
    thread->turn.updated_in = serial;
    if (!collective_pages_add(&now.outcome.updated, page, COLLECTIVE_MOST_UPDATED))
        stop(transport_node);
}

/* The lock's page may be here already. Without it in the plan, a thread would wait for its turn with the
 * lock. */
void collective_turns_note_lock(struct thread *thread, uintptr_t address)
{
    if (stage != LEARNING || thread->turn.updated_in == serial)
        return;
    transport_progress_lock();
    if (stage == LEARNING && address / coherence_page_size < COHERENCE_PAGE_LIMIT)
        note_update(thread, address / coherence_page_size);
    transport_progress_unlock();
    collective_turns_after_fault(thread);
}

/* Whether a write to the page is worth the lock. The origin watches from the first one that may be a
 * reduction's. */
static bool may_be_update(const struct thread *thread, uint64_t page, const struct arch_context *context)
{
    return stage != LEARNING || page == variables_page ||
           coherence_table_peek(&coherence_table, page).on_loan || thread->turn.updated_in == serial ||
           arch_context_is_atomic(context);
}

bool collective_turns_before_fault(struct thread *thread, uintptr_t address,
                                   const struct arch_context *context)
{
    uint64_t page = address / coherence_page_size;
    if (has_overrun(thread))
        stop_in(thread->turn.updated_in);
    if (!thread->team_number || arch_context_access(context) != PROT_WRITE || page >= COHERENCE_PAGE_LIMIT ||
        !may_be_update(thread, page, context))
        return false;
    transport_progress_lock();
    uint32_t phase = serial;
    uint64_t patience_ns = now.plan.patience_ns;
    bool parks = is_before_turn() && collective_pages_has(&now.plan.updated, page);
    if (parks || stage == LEARNING || stage == UPDATING)
        note_update(thread, page);
    if (parks) {
        now.parked++;
        advance();
    }
    transport_progress_unlock();
    if (!parks)
        return false;
    uint64_t began_ns = transport_now_ns();
    park(thread, phase, patience_ns);
    coherence_report_wait(&thread->coherence, page, COHERENCE_WRITE, COHERENCE_WAIT_TURN,
                          BASE_MAX(transport_now_ns() - began_ns, 1));
    return true;
}

void collective_turns_after_fault(struct thread *thread)
{
    if (stage != PLAIN && thread->turn.updated_in == serial)
        thread->turn.since_ns = arch_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void collective_turns_before_call(struct thread *thread)
{
    if (stage != PLAIN && thread->turn.updated_in == serial)
        stop_in(thread->turn.updated_in);
}

void collective_turns_before_wait(struct thread *thread, bool is_timed)
{
    if (is_timed)
        collective_turns_before_call(thread);
    else if (has_overrun(thread))
        stop_in(thread->turn.updated_in);
    if (stage != GATHERING || !thread->team_number)
        return;
    transport_progress_lock();
    thread->turn.waits_in = serial;
    now.waiting++;
    advance();
    transport_progress_unlock();
}

void collective_turns_after_wait(struct thread *thread)
{
    uint32_t phase = thread->turn.waits_in;
    thread->turn.waits_in = 0;
    collective_turns_after_fault(thread);
    if (!phase || phase != serial || stage != GATHERING)
        return;
    transport_progress_lock();
    if (phase == serial && now.waiting)
        now.waiting--;
    transport_progress_unlock();
}
