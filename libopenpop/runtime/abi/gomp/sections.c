/* Sections and single. */
#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/loop.h"
#include "runtime/abi/gomp/reductions.h"
#include "runtime/events/events.h"
#include "runtime/loop/single.h"
#include "runtime/team/initial.h"

/* Sections count from 1; 0 says that none is left. */
static unsigned next_section(struct team_thread *self)
{
    struct loop_range range;
    return loop_next(self, &range) ? (unsigned)range.end : 0;
}

GOMP_ENTRY(unsigned, GOMP_sections_start, unsigned count)
{
    struct team_thread *self = team_self();
    loop_sections_begin(self, count);
    return next_section(self);
}

GOMP_ENTRY(unsigned, GOMP_sections2_start, unsigned count, uintptr_t *reductions, void **memory)
{
    struct team_thread *self = team_self();
    if (reductions)
        gomp_reductions_share(self, reductions);
    loop_sections_begin(self, count);
    gomp_loop_scratch(self, memory);
    return next_section(self);
}

GOMP_ENTRY(unsigned, GOMP_sections_next, void)
{
    return next_section(team_current);
}

GOMP_ENTRY(bool, GOMP_single_start, void)
{
    struct team_thread *self = team_self();
    bool chosen = loop_single(self);
    if (chosen)
        events_emit(EVENTS_SINGLE, self, __builtin_return_address(0), NULL);
    return chosen;
}

GOMP_ENTRY(void *, GOMP_single_copy_start, void)
{
    struct team_thread *self = team_self();
    void *message = loop_single_receive(self);
    if (!message)
        events_emit(EVENTS_SINGLE, self, __builtin_return_address(0), NULL);
    return message;
}

GOMP_ENTRY(void, GOMP_single_copy_end, void *data)
{
    loop_single_send(team_self(), data);
}
