/* Short dynamic loops, in which even a few visits to a shared counter would be most of the cost. The tickets
 * are dealt round like cards: member m holds m, m + size, and so on. Any member may play the lowest card of
 * any hand, so none waits behind a slow chunk. Where chunks were quick, a member plays its own hand and then
 * the others'. Otherwise it plays the hand that is furthest behind, so chunks start in nearly the order of
 * the loop, which matters if the long ones come first. The loop's last chunk is the last that its member
 * gets.
 *
 * A hand is one word that only rises: the loop's sequence number above a count of played cards. A lower
 * number stands for a full hand, so a member that is late need not have arrived. A higher one stands for an
 * empty hand, since no member leaves a loop that has cards left, unless it is cancelled.
 *
 * For a team of one group on one machine. `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_DEAL_H
#define OPENPOP_WORK_DEAL_H

#include "team/team.h"

#define WORK_DEAL_MAX_HAND 128
#define WORK_DEAL_COUNT_BITS 8

/* In place of work_tickets_begin, for at least one ticket each and at most WORK_DEAL_MAX_HAND. */
void work_deal_begin(struct team_thread *self, unsigned tickets);

/* A whole chunk from the caller's own hand, or false if work_deal_next must decide. */
static inline bool work_deal_take(struct team_thread *self, struct sched_range *range)
{
    const struct team_loop *loop = &self->loop;
    uint64_t hand = atomic_load_explicit(&self->hand, memory_order_relaxed);
    uint64_t card = hand - (loop->sequence << WORK_DEAL_COUNT_BITS);
    if (card >= loop->deal.quick_cards ||
        !atomic_compare_exchange_weak_explicit(&self->hand, &hand, hand + 1, memory_order_relaxed,
                                               memory_order_relaxed))
        return false;
    range->begin = (card * self->size + self->number) * loop->chunk;
    range->end = range->begin + loop->chunk;
    return true;
}

/* As work_loop_next. */
bool work_deal_next(struct team_thread *self, struct sched_range *range);

#endif
