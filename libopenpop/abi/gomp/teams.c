/* The teams construct. As in libgomp, a league's teams run one after another on the thread that meets it. */
#include "abi/gomp/entry.h"
#include "team/region.h"

/* libgomp's, when nobody chooses. */
enum {
    DEFAULT_HOST_TEAMS = 3
};

static void limit_threads(struct settings_icvs *icvs, unsigned limit)
{
    if (limit)
        icvs->thread_limit = BASE_MIN(limit, SETTINGS_NO_THREAD_LIMIT);
}

/* Outside a target region. */
GOMP_ENTRY(void, GOMP_teams_reg, team_function *body, void *data, unsigned count, unsigned thread_limit,
           unsigned flags)
{
    (void)flags;
    struct team_thread *self = team_self();
    struct settings_icvs icvs = *team_icvs(self);
    limit_threads(&icvs, thread_limit ? thread_limit : (unsigned)settings_teams_thread_limit());
    if (count == 0)
        count = (unsigned)settings_num_teams();
    if (count == 0)
        count = DEFAULT_HOST_TEAMS;
    for (unsigned number = 0; number < count; number++) {
        struct team_thread *member = team_initial_begin(self, &icvs, number, count);
        body(data);
        team_initial_end(member);
    }
}

/* Inside a target region, which holds nothing else: its initial thread plays each team in turn, for as long
 * as this returns true. */
GOMP_ENTRY(bool, GOMP_teams4, unsigned least, unsigned most, unsigned thread_limit, bool first)
{
    (void)most;
    struct team_thread *self = team_self();
    struct team_contention *group = self->team->contention;
    if (first) {
        limit_threads(team_icvs(self), thread_limit);
        group->league_number = 0;
        group->league_size = BASE_MAX(least, 1);
        return true;
    }
    task_drain(self->tasks);
    if (group->league_number + 1 >= group->league_size)
        return false;
    group->league_number++;
    return true;
}

/* The same before GCC 12, whose code runs the body once. */
GOMP_ENTRY(void, GOMP_teams, unsigned count, unsigned thread_limit)
{
    (void)count;
    limit_threads(team_icvs(team_self()), thread_limit);
}
