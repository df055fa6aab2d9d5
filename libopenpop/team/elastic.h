/* Lets a region run with fewer threads than the default, where more would only share CPUs: after placement
 * has given up nodes, or balancing has lost a trial. Any thread.
 *
 * That is allowed under dyn-var, and otherwise only while the program cannot tell. Whatever could show it the
 * size fixes that for good. A region's first call has the whole team, so it is nearly always the full size.
 */
#ifndef OPENPOP_TEAM_ELASTIC_H
#define OPENPOP_TEAM_ELASTIC_H

#include "team/team.h"

enum team_elastic_state {
    TEAM_ELASTIC_OFF, /* nothing would ask for a smaller team */
    TEAM_ELASTIC_OPEN,
    /* Why the size is fixed. */
    TEAM_ELASTIC_ASKED,
    TEAM_ELASTIC_THREADPRIVATE,
    TEAM_ELASTIC_NO_LOOP,
    TEAM_ELASTIC_OTHER_TEAM,
};

/* The state. Once the size is fixed, the bits above hold team_elastic_fixed_size. */
extern _Atomic uint32_t team_elastic_word __attribute__((visibility("hidden")));

static inline bool team_elastic_is_on(void)
{
    return BASE_UNLIKELY(atomic_load_explicit(&team_elastic_word, memory_order_relaxed) != TEAM_ELASTIC_OFF);
}

static inline bool team_elastic_is_open(void)
{
    return BASE_UNLIKELY(atomic_load_explicit(&team_elastic_word, memory_order_relaxed) == TEAM_ELASTIC_OPEN);
}

/* For the library's constructor, after base_span_find. */
void team_elastic_startup(void);

/* If it is on: the size of the caller's next region, for which `size` is the most. `chosen` is true if the
 * user or the program set that. */
unsigned team_elastic_size(const struct team_thread *self, const void *region, unsigned size, bool chosen);

enum team_elastic_state team_elastic_state(void);
/* The default size, if the program has learnt it from a smaller team; else 0. */
unsigned team_elastic_fixed_size(void);
/* The latest outermost region has fewer threads than it could have had. */
bool team_elastic_has_cut(void);
/* The smallest team that a region was cut to, or 0. */
unsigned team_elastic_smallest(void);

/* Does nothing unless it is open. */
void team_elastic_fix(enum team_elastic_state why);

/* For a routine whose answer shows the size only inside a region. */
static inline void team_elastic_fix_inside(void)
{
    if (team_elastic_is_open() && team_current && team_level(team_current) > 0)
        team_elastic_fix(TEAM_ELASTIC_ASKED);
}

void team_elastic_count_loop(const struct team_thread *self);

/* For each member, as it begins a work-sharing loop. */
static inline void team_elastic_note_loop(const struct team_thread *self)
{
    if (team_elastic_is_open())
        team_elastic_count_loop(self);
}

#endif
