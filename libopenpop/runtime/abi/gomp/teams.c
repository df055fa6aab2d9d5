/* The teams construct. As in libgomp, a league's teams run one after another on the thread that meets it. */
#include "runtime/abi/gomp/entry.h"
#include "runtime/team/region.h"

/* libgomp's number of teams when neither a clause nor an ICV gives one. */
enum {
    DEFAULT_HOST_TEAMS = 3
};

/* Outside a target region. */
GOMP_ENTRY(void, GOMP_teams_reg, team_function *body, void *data, unsigned count, unsigned thread_limit,
           unsigned flags)
{
    (void)flags;
    if (count == 0)
        count = (unsigned)settings_num_teams();
    team_run_league(team_self(), body, data, count ? count : DEFAULT_HOST_TEAMS, thread_limit);
}

/* Inside a target region, which contains nothing else. Its initial thread runs the body once for each team,
 * for as long as this returns true. */
GOMP_ENTRY(bool, GOMP_teams4, unsigned least, unsigned most, unsigned thread_limit, bool first)
{
    (void)most;
    struct team_thread *self = team_self();
    struct team_contention *group = self->team->contention;
    if (first) {
        settings_icvs_limit_threads(team_icvs(self), thread_limit);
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
    settings_icvs_limit_threads(team_icvs(team_self()), thread_limit);
}
