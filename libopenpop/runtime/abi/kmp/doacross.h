/* What the loops need of doacross nests. `self` is the caller's own descriptor. */
#ifndef OPENPOP_ABI_KMP_DOACROSS_H
#define OPENPOP_ABI_KMP_DOACROSS_H

#include "runtime/loop/loop.h"

/* Whether __kmpc_doacross_init has announced the loop that is about to begin. */
static inline bool kmp_doacross_announced(const struct team_thread *self)
{
    return BASE_UNLIKELY(loop_of(self)->nest);
}

/* In place of loop_begin, for such a loop. */
void kmp_doacross_begin(struct team_thread *self, uint64_t count, struct loop_schedule schedule);

#endif
