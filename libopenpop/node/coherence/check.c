#include "node/coherence/check.h"

static bool is_sound(struct coherence_run run, uint64_t most_pages)
{
    return run.first <= run.end && run.end <= COHERENCE_PAGE_LIMIT && run.end - run.first <= most_pages;
}

static bool holds(struct coherence_run run, uint64_t page)
{
    return page >= run.first && page < run.end;
}

/* Without making room in the table for what a message merely names. */
static struct coherence_page entry_of(struct coherence_protocol *node, uint64_t page)
{
    return coherence_table_has(&node->table, page) ? *coherence_table_entry(&node->table, page)
                                                   : (struct coherence_page){0};
}

static bool awaits(struct coherence_protocol *node, uint64_t page)
{
    struct coherence_page entry = entry_of(node, page);
    return entry.busy && entry.owner != node->self;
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

static bool is_offer(unsigned from, const struct coherence_message *answer)
{
    return answer->asked.first == answer->asked.end && answer->verb == COHERENCE_GIVE_COPY && from == 0;
}

static bool can_take(struct coherence_protocol *node, unsigned from, const struct coherence_message *answer)
{
    bool untouched = answer->verb == COHERENCE_GIVE_UNTOUCHED;
    if (answer->node != node->self || !(is_offer(from, answer) || was_asked_for(node, answer)) ||
        (answer->copies >> node->self & 1) || (untouched && (answer->has_data || answer->copies)))
        return false;
    /* A copy without data brings nothing, so a later owner's recall may have overtaken it. */
    if (answer->verb == COHERENCE_GIVE_COPY && !answer->has_data)
        return true;
    enum coherence_right before = answer->has_data || untouched ? COHERENCE_NONE : COHERENCE_READ;
    for (uint64_t page = answer->run.first; page < answer->run.end; page++) {
        if (entry_of(node, page).right != before)
            return false;
    }
    return true;
}

static bool can_recall(struct coherence_protocol *node, struct coherence_run run)
{
    for (uint64_t page = run.first; page < run.end; page++) {
        if (entry_of(node, page).owner == node->self)
            return false;
    }
    return true;
}

static bool was_recalled(struct coherence_protocol *node, unsigned from, struct coherence_run run)
{
    for (uint64_t page = run.first; page < run.end; page++) {
        struct coherence_page entry = entry_of(node, page);
        if (!entry.busy || entry.owner != node->self || !(entry.copies >> from & 1))
            return false;
    }
    return node->outstanding > 0;
}

bool coherence_check_message(struct coherence_protocol *node, unsigned from,
                             const struct coherence_message *message, unsigned node_count,
                             uint64_t most_pages)
{
    if (message->node >= node_count || !is_sound(message->asked, most_pages) ||
        !is_sound(message->run, most_pages) || message->copies >> (node_count - 1) >> 1)
        return false;
    switch (message->verb) {
    case COHERENCE_ASK_READ:
    case COHERENCE_ASK_WRITE:
        /* A request that began at a node with older news may pass its own sender. */
        return !message->has_data && holds(message->asked, message->page) &&
               (message->node != node->self || awaits(node, message->page));
    case COHERENCE_GIVE_COPY:
    case COHERENCE_GIVE_OWNERSHIP:
    case COHERENCE_GIVE_UNTOUCHED:
        return holds(message->run, message->page) && can_take(node, from, message);
    case COHERENCE_INVALIDATE:
        return message->node == from && !message->has_data && holds(message->run, message->page) &&
               can_recall(node, message->run);
    case COHERENCE_INVALIDATED:
        return !message->has_data && holds(message->run, message->page) &&
               was_recalled(node, from, message->run);
    default:
        return false;
    }
}
