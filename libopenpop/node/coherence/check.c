#include "node/coherence/check.h"

static bool is_valid(struct coherence_run run, struct coherence_run block, uint64_t most_pages)
{
    return coherence_run_is_valid(run) && run.end - run.first <= most_pages &&
           (run.first == run.end || (run.first >= block.first && run.end <= block.end));
}

/* Does not allocate a leaf of the table, since the message may name any page. */
static struct coherence_page entry_of(struct coherence_protocol *node, uint64_t page)
{
    return coherence_table_has(node->table, page) ? *coherence_table_entry(node->table, page)
                                                  : (struct coherence_page){0};
}

static bool awaits(struct coherence_protocol *node, uint64_t page)
{
    struct coherence_page entry = entry_of(node, page);
    return entry.busy && !entry.on_loan && entry.owner != node->self;
}

static bool was_asked_for(struct coherence_protocol *node, const struct coherence_message *answer)
{
    if (!node->outstanding || answer->run.first < answer->asked.first || answer->run.end > answer->asked.end)
        return false;
    for (uint64_t page = answer->asked.first; page < answer->asked.end; page++) {
        if (!awaits(node, page))
            return false;
    }
    return true;
}

static bool can_take(struct coherence_protocol *node, const struct coherence_message *answer)
{
    bool untouched = answer->verb == COHERENCE_GIVE_UNTOUCHED;
    if (answer->node != node->self || answer->owner == node->self || !was_asked_for(node, answer) ||
        job_nodes_has(&answer->copies, node->self) ||
        (untouched && (answer->has_data || !job_nodes_is_empty(&answer->copies))))
        return false;
    /* A copy without data brings nothing, so a later owner's invalidation may have overtaken it. */
    if (answer->verb == COHERENCE_GIVE_COPY && !answer->has_data)
        return true;
    enum coherence_right before = answer->has_data || untouched ? COHERENCE_NONE : COHERENCE_READ;
    for (uint64_t page = answer->run.first; page < answer->run.end; page++) {
        if (entry_of(node, page).right != before)
            return false;
    }
    return true;
}

static bool can_invalidate(struct coherence_protocol *node, struct coherence_run run)
{
    for (uint64_t page = run.first; page < run.end; page++) {
        if (entry_of(node, page).owner == node->self)
            return false;
    }
    return true;
}

static bool awaits_acknowledgement(struct coherence_protocol *node, unsigned from, struct coherence_run run)
{
    for (uint64_t page = run.first; page < run.end; page++) {
        struct coherence_page entry = entry_of(node, page);
        if (!entry.busy || entry.on_loan || entry.owner != node->self ||
            !coherence_copies_has(node->table, page, from))
            return false;
    }
    return node->outstanding > 0;
}

static bool fits_loan(struct coherence_protocol *node, unsigned from, const struct coherence_message *message)
{
    uint64_t page = message->page;
    if (message->run.first != page || message->run.end != page + 1)
        return false;
    if (message->verb != COHERENCE_RETURN)
        return message->has_data == (message->verb == COHERENCE_LEND);
    return coherence_loan_has_borrower(node, page, from) &&
           message->has_data == (entry_of(node, page).right == COHERENCE_NONE);
}

bool coherence_check_message(struct coherence_protocol *node, unsigned from,
                             const struct coherence_message *message, unsigned node_count,
                             uint64_t most_pages)
{
    struct coherence_run block = coherence_table_block(node->table, message->page);
    if (message->node >= node_count || message->owner >= node_count ||
        coherence_table_shard(node->table, message->page) != node->shard ||
        !is_valid(message->asked, block, most_pages) || !is_valid(message->run, block, most_pages) ||
        job_nodes_from(&message->copies, node_count) != JOB_MAX_NODES ||
        message->retry_right > COHERENCE_WRITE)
        return false;
    switch (message->verb) {
    case COHERENCE_ASK_READ:
    case COHERENCE_ASK_WRITE:
        /* Forwarding by an outdated probable owner may lead a request through its own sender. */
        return !message->has_data && coherence_run_has(message->asked, message->page) &&
               (message->node != node->self || awaits(node, message->page));
    case COHERENCE_GIVE_COPY:
    case COHERENCE_GIVE_OWNERSHIP:
    case COHERENCE_GIVE_UNTOUCHED:
        return coherence_run_has(message->run, message->page) && can_take(node, message);
    case COHERENCE_INVALIDATE:
        return message->node == from && !message->has_data &&
               coherence_run_has(message->run, message->page) && can_invalidate(node, message->run);
    case COHERENCE_INVALIDATED:
        return !message->has_data && coherence_run_has(message->run, message->page) &&
               awaits_acknowledgement(node, from, message->run);
    case COHERENCE_SUPPLY:
        return message->owner == from && message->node != node->self && message->node != from &&
               !message->has_data && coherence_run_has(message->run, message->page) &&
               can_invalidate(node, message->run);
    case COHERENCE_LEND:
    case COHERENCE_RETURN:
    case COHERENCE_RECALL:
        return coherence_run_has(message->run, message->page) && fits_loan(node, from, message);
    default:
        return false;
    }
}
