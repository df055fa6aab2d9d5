/* How long a loop's chunks have taken on this member, for its most recent dynamic loops. Members need not
 * agree, and a wrong figure costs only time. For the member's own thread. */
#ifndef OPENPOP_LOOP_PACE_H
#define OPENPOP_LOOP_PACE_H

#include "runtime/loop/state.h"

/* A slower chunk repays a visit to what the team shares. No pace is slower. */
#define LOOP_QUICK_NS 4000
/* Only with chunks quicker than this can a thief do harm. */
#define LOOP_TINY_NS 100

/* The record of the current loop. An unknown loop counts as slow. */
struct loop_pace *loop_pace_find(struct loop *loop);

void loop_pace_note(struct loop_pace *pace, uint64_t chunks, uint64_t ns);

/* For a thief, before it takes from another member, whose tickets run out when `taken` reaches `end`. Returns
 * once they have, or soon if helping would be quicker than the cache misses that it causes. */
void loop_pace_give_way(_Atomic uint64_t *taken, uint64_t end);

#endif
