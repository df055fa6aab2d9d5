/* Blocks that one thread runs: single, master and masked. */
#include "runtime/loop/single.h"

#include "runtime/abi/kmp/entry.h"
#include "runtime/events/events.h"
#include "runtime/team/barrier.h"
#include "runtime/team/initial.h"

KMP_ENTRY(int32_t, __kmpc_single, KMP_CALLER)
{
    struct team_thread *self = team_self();
    bool chosen = loop_single(self);
    if (chosen)
        events_emit(EVENTS_SINGLE, self, __builtin_return_address(0), NULL);
    return chosen;
}

KMP_ENTRY(int32_t, __kmpc_master, KMP_CALLER)
{
    return team_self()->number == 0;
}

KMP_ENTRY(int32_t, __kmpc_masked, KMP_CALLER, int32_t filter)
{
    return team_self()->number == (unsigned)filter;
}

/* These constructs hold no state that would need releasing. */
KMP_ENTRY(void, __kmpc_end_single, KMP_CALLER)
{
}

KMP_ALIAS(__kmpc_end_master, __kmpc_end_single);
KMP_ALIAS(__kmpc_end_masked, __kmpc_end_single);

/* This includes the single construct's barrier, which keeps the sender's variables alive. */
KMP_ENTRY(void, __kmpc_copyprivate, KMP_CALLER, size_t size KMP_UNUSED, void *variables,
          void (*copy)(void *to, void *from), int32_t ran_single)
{
    struct team_thread *self = team_self();
    struct team_slot *slot = team_slot_take(self);
    if (ran_single)
        team_slot_broadcast(self, slot, variables);
    else
        copy(variables, team_slot_await_broadcast(self, slot));
    team_barrier(self);
}
