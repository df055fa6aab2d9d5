/* The end of a loop whose tickets lie in the members' pools. No member leaves while a ticket is left, since
 * its holder may be late, or may be waiting for that very chunk. The loop's last ticket is in no pool. It is
 * handed out after all the others, so that it is the last that its member gets, as lastprivate requires.
 *
 * A member empties the pools of its own node. Those of other nodes are dear to look at, so each node reports
 * to that of the last ticket, which answers when that is taken. Only a member that has waited for the answer
 * in vain looks at them, and it steals only from a pool that stands still.
 *
 * For a team of several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_STEAL_H
#define OPENPOP_LOOP_STEAL_H

#include "runtime/loop/state.h"

/* Whether a member's pool has tickets, after refilling it on that member's behalf. False must be final. */
typedef bool loop_refiller(struct team_thread *self, unsigned member);

struct loop_steal_rules {
    loop_refiller *refill; /* NULL if no pool will get more */
    unsigned last_member;  /* who should run the last ticket; all must agree */
    bool is_patient;       /* each member keeps its own tickets, unless it stands still for long */
    bool is_left_out;      /* the caller's node should run none, so the caller is as slow to steal */
};

/* How long a member that has not reached the loop may keep its tickets. */
uint64_t loop_steal_patience_ns(const struct team_thread *self, const struct loop_steal_rules *rules);

/* When the caller has no more tickets of its own, and has seen any shared counter run out. */
void loop_steal_begin(struct team_thread *self, const struct loop_steal_rules *rules);

/* The next ticket, or UINT64_MAX when all have been taken. */
uint64_t loop_steal_next(struct team_thread *self, const struct loop_steal_rules *rules);

/* For a member that has just taken its own last ticket. Reports early if its node has none left, so that the
 * others need not wait for that chunk to end. */
void loop_steal_report_early(struct team_thread *self, const struct loop_steal_rules *rules);

#endif
