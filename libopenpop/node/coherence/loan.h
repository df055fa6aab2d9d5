/* Loans of single pages, for pages whose use is known in advance, such as a region's variables.
 *
 * The owner lends a page to a few nodes, and each may lend it on, so a loan is a tree. Several may borrow it
 * to read, or one to write, and the lender keeps only the right that this leaves it. Every borrower answers
 * with exactly one return, when it likes or when it is recalled, and after its own borrowers. A node that has
 * other business with the page returns it at once. So a loan needs no request, and a timely return saves the
 * invalidation.
 *
 * The page is busy wherever it is on loan, so it keeps its owner. Whatever the loan stands in the way of, be
 * it a fault, a request or a pause, ends it. No choice of what to lend can therefore change a result or stop
 * a thread.
 *
 * Part of the protocol (protocol.h), and under its rules. protocol_loans.c has the code. */
#ifndef OPENPOP_COHERENCE_LOAN_H
#define OPENPOP_COHERENCE_LOAN_H

#include "common/job/messages.h"
#include "node/coherence/table.h"

#define COHERENCE_MOST_LOANS 8

struct coherence_loan {
    uint64_t page;
    uint16_t lender; /* at the owner, itself */
    uint16_t borrowers[JOB_FAN_OUT];
    uint8_t borrower_count;
    bool may_write; /* once the borrowers have returned it */
    bool ending;    /* they have been recalled */
};

struct coherence_protocol;
struct coherence_message;

/* Does nothing unless this node owns the page and may write it, or has it on loan with that right. */
void coherence_loan_lend(struct coherence_protocol *node, unsigned to, uint64_t page,
                         enum coherence_right right);
/* If the page is on loan here: recalls it from the borrowers, and then returns it to the lender. */
void coherence_loan_end(struct coherence_protocol *node, uint64_t page);

/* For the protocol itself. */
void coherence_loan_end_all(struct coherence_protocol *node);
bool coherence_loan_has_borrower(struct coherence_protocol *node, uint64_t page, unsigned borrower);
void coherence_loan_receive(struct coherence_protocol *node, unsigned from,
                            const struct coherence_message *message, const void *data);

#endif
