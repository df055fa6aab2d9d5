/* Short dynamic loops, in which even a few visits to a shared counter would be most of the cost. The tickets
 * are dealt round like cards: member m holds m, m + size, and so on. Any member may play the lowest card of
 * any hand, so none waits behind a slow chunk. Where chunks were quick, a member plays its own hand and then
 * the others'. Otherwise it plays, of its own and the next few, the hand that is furthest behind, so chunks
 * start in nearly the order of the loop, which matters if the long ones come first. The loop's last card is
 * played after all the others, so that it is the last that its member gets, as lastprivate requires.
 *
 * No member runs a card above one that is still in its own hand.
 *
 * A hand is one word that only rises: the loop's sequence number above a count of played cards. A lower
 * number stands for a full hand, so a member that is late need not have arrived. A higher one stands for an
 * empty hand, since no member leaves a loop that has cards left.
 *
 * For a team on one machine. `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_DEAL_H
#define OPENPOP_WORK_DEAL_H

#include "team/team.h"

#define WORK_DEAL_MAX_HAND 128

/* In place of work_tickets_begin, for at least one ticket each and at most WORK_DEAL_MAX_HAND. */
void work_deal_begin(struct team_thread *self, unsigned tickets);

/* A whole chunk from the caller's own hand, or false if work_deal_next must decide, as it does for good once
 * another has played from that hand. Reading the word would make each card wait for the exchange before. */
static inline bool work_deal_take(struct team_thread *self, struct sched_range *range)
{
    struct team_deal *deal = &self->loop.deal;
    uint64_t expected = deal->word;
    uint64_t next = deal->next_word;
    if (next > deal->last_word)
        return false;
    if (!atomic_compare_exchange_strong_explicit(deal->hand, &expected, next, memory_order_relaxed,
                                                 memory_order_relaxed)) {
        deal->last_word = 0;
        return false;
    }
    deal->word = next;
    deal->next_word = next + 1;
    *range = (struct sched_range){deal->begin, deal->begin + self->loop.chunk};
    deal->begin += deal->step;
    return true;
}

/* As work_loop_next. */
bool work_deal_next(struct team_thread *self, struct sched_range *range);

#endif
