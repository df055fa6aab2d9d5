#include "node/coherence/loan.h"

#include "node/coherence/protocol.h"

static struct coherence_run run_of(uint64_t page)
{
    return (struct coherence_run){page, page + 1};
}

static struct coherence_message message_of(const struct coherence_protocol *node, enum coherence_verb verb,
                                           uint64_t page, bool to_write)
{
    return (struct coherence_message){.verb = (uint8_t)verb,
                                      .node = (uint16_t)node->self,
                                      .has_data = verb == COHERENCE_LEND || to_write,
                                      .to_write = to_write,
                                      .page = page,
                                      .run = run_of(page)};
}

static struct coherence_loan *find(struct coherence_protocol *node, uint64_t page)
{
    for (unsigned i = 0; i < node->loan_count; i++)
        if (node->loans[i].page == page)
            return &node->loans[i];
    return NULL;
}

static bool can_open(struct coherence_protocol *node, uint64_t page)
{
    struct coherence_extent extent;
    return !node->paused && node->loan_count < COHERENCE_MOST_LOANS &&
           node->host->extent(node, page, &extent) && !extent.constant &&
           !coherence_table_entry(node->table, page)->busy;
}

static struct coherence_loan *open_loan(struct coherence_protocol *node, uint64_t page, unsigned lender,
                                        bool may_write)
{
    coherence_protocol_set_busy(node, run_of(page), true);
    coherence_table_entry(node->table, page)->on_loan = true;
    node->loans[node->loan_count] =
        (struct coherence_loan){.page = page, .lender = (uint16_t)lender, .may_write = may_write};
    return &node->loans[node->loan_count++];
}

/* Sends the message, and keeps at most `kept`. */
static void hand_over(struct coherence_protocol *node, unsigned to, struct coherence_message message,
                      enum coherence_right kept)
{
    /* Write-protect first, or a store after the data was read would be lost. */
    if (coherence_table_entry(node->table, message.page)->right == COHERENCE_WRITE) {
        node->host->protect(node, message.run, false);
        coherence_protocol_set_right(node, message.run, COHERENCE_READ);
    }
    /* A copy must be gone before the lender hears of it. */
    if (message.has_data)
        node->host->send(node, to, &message);
    if (kept == COHERENCE_NONE) {
        node->host->drop(node, message.run);
        coherence_protocol_set_right(node, message.run, COHERENCE_NONE);
    }
    if (!message.has_data)
        node->host->send(node, to, &message);
}

/* It has no borrowers. Another loan may take its place in the array. */
static void close_loan(struct coherence_protocol *node, struct coherence_loan *loan)
{
    if (loan->lender != node->self)
        hand_over(node, loan->lender, message_of(node, COHERENCE_RETURN, loan->page, loan->may_write),
                  COHERENCE_NONE);
    coherence_protocol_set_busy(node, run_of(loan->page), false);
    coherence_table_entry(node->table, loan->page)->on_loan = false;
    *loan = node->loans[--node->loan_count];
}

bool coherence_loan_has_borrower(struct coherence_protocol *node, uint64_t page, unsigned borrower)
{
    const struct coherence_loan *loan = find(node, page);
    for (unsigned i = 0; loan && i < loan->borrower_count; i++)
        if (loan->borrowers[i] == borrower)
            return true;
    return false;
}

/* A loan ignores holds, except that of a thread which has not woken yet. */
static bool can_begin(struct coherence_protocol *node, uint64_t page)
{
    struct coherence_run run = run_of(page);
    return can_open(node, page) && coherence_table_entry(node->table, page)->right == COHERENCE_WRITE &&
           coherence_hold_narrow(node->holders, &run, page, COHERENCE_WRITE, COHERENCE_NEVER - 1);
}

void coherence_loan_lend(struct coherence_protocol *node, unsigned to, uint64_t page,
                         enum coherence_right right)
{
    struct coherence_loan *loan = find(node, page);
    if (!loan && can_begin(node, page))
        loan = open_loan(node, page, node->self, true);
    if (!loan || loan->ending || loan->borrower_count == JOB_FAN_OUT ||
        coherence_table_entry(node->table, page)->right < right ||
        coherence_loan_has_borrower(node, page, to))
        return;
    loan->borrowers[loan->borrower_count++] = (uint16_t)to;
    bool to_write = right == COHERENCE_WRITE;
    hand_over(node, to, message_of(node, COHERENCE_LEND, page, to_write),
              to_write ? COHERENCE_NONE : COHERENCE_READ);
}

void coherence_loan_end(struct coherence_protocol *node, uint64_t page)
{
    struct coherence_loan *loan = find(node, page);
    if (!loan || loan->ending)
        return;
    loan->ending = true;
    struct coherence_message recall = message_of(node, COHERENCE_RECALL, page, false);
    for (unsigned i = 0; i < loan->borrower_count; i++)
        node->host->send(node, loan->borrowers[i], &recall);
    if (loan->borrower_count == 0)
        close_loan(node, loan);
}

void coherence_loan_end_all(struct coherence_protocol *node)
{
    for (unsigned i = node->loan_count; i > 0; i--)
        coherence_loan_end(node, node->loans[i - 1].page);
}

static void install(struct coherence_protocol *node, uint64_t page, const void *data, bool writable)
{
    node->host->install(node, run_of(page), data, writable);
    coherence_protocol_set_right(node, run_of(page), writable ? COHERENCE_WRITE : COHERENCE_READ);
}

static void borrow(struct coherence_protocol *node, unsigned from, const struct coherence_message *message,
                   const void *data)
{
    uint64_t page = message->page;
    if (can_open(node, page) && coherence_table_entry(node->table, page)->right == COHERENCE_NONE) {
        open_loan(node, page, from, message->to_write);
        install(node, page, data, message->to_write);
        return;
    }
    struct coherence_message refusal = message_of(node, COHERENCE_RETURN, page, message->to_write);
    node->host->send_back(node, from, &refusal, data);
}

static void take_back(struct coherence_protocol *node, struct coherence_loan *loan, unsigned from,
                      const void *data)
{
    unsigned place = 0;
    while (loan->borrowers[place] != from)
        place++;
    loan->borrowers[place] = loan->borrowers[--loan->borrower_count];
    if (loan->borrower_count > 0)
        return;
    bool owns = loan->lender == node->self;
    /* The owner may have given out ordinary copies meanwhile. */
    bool writable =
        owns ? !coherence_table_entry(node->table, loan->page)->copy_words : loan->may_write && !loan->ending;
    if (data) {
        install(node, loan->page, data, writable);
    } else if (writable) {
        node->host->protect(node, run_of(loan->page), true);
        coherence_protocol_set_right(node, run_of(loan->page), COHERENCE_WRITE);
    }
    if (owns || loan->ending)
        close_loan(node, loan);
}

void coherence_loan_receive(struct coherence_protocol *node, unsigned from,
                            const struct coherence_message *message, const void *data)
{
    struct coherence_loan *loan = find(node, message->page);
    if (message->verb == COHERENCE_LEND)
        borrow(node, from, message, data);
    else if (loan && message->verb == COHERENCE_RETURN)
        take_back(node, loan, from, message->has_data ? data : NULL);
    else if (loan && loan->lender == from) /* a recall may cross the return */
        coherence_loan_end(node, message->page);
}
