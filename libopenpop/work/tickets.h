/* The numbers 0, 1, 2, ... of a loop's chunks, each for one member of the team. A member's tickets rise.
 * `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_TICKETS_H
#define OPENPOP_WORK_TICKETS_H

#include "team/team.h"

/* Where the team's counter is. */
enum work_source {
    WORK_FROM_SLOT,
    WORK_FROM_ORIGIN, /* for a team on several nodes */
};

/* Every member calls this once in a loop that has tickets. Pools go by the loop's count, chunk and `guided`.
 */
void work_tickets_begin(struct team_thread *self, bool may_pool);

/* When none are left, one past the last or higher, up to UINT64_MAX. Draw until then before the next loop,
 * unless a barrier comes first. */
uint64_t work_tickets_draw(struct team_thread *self);

#endif
