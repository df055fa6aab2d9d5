#include "runtime/team/preview.h"

#include "common/base/alloc.h"
#include "common/base/message.h"
#include "runtime/settings/settings.h"
#include "runtime/team/binding.h"

static unsigned first_size(const struct settings_icvs *icvs)
{
    if (icvs->max_active_levels == 0)
        return 1;
    unsigned size = icvs->nthreads ? icvs->nthreads : policy_team_default_size();
    if (icvs->dynamic)
        size = BASE_MIN(size, policy_team_dynamic_limit());
    size = BASE_MIN(size, icvs->thread_limit);
    if (size > TEAM_MAX_THREADS)
        base_fatal("a region would ask for %u threads: a team can have from 1 to %d", size, TEAM_MAX_THREADS);
    return size;
}

struct team_preview team_preview(void)
{
    struct settings_icvs icvs = settings_initial_icvs();
    struct team team = {
        .size = first_size(&icvs),
        .level = 1,
        .bind = icvs.bind != SETTINGS_BIND_FALSE ? icvs.bind : SETTINGS_BIND_TRUE,
        .parent_position = team_initial_position(),
        .spans = job_current != NULL,
        .policy = {.is_outermost = true, .spans = job_current != NULL},
    };
    struct team_binding *bindings = base_alloc(team.size, sizeof *bindings);
    team_choose_bindings(&team, bindings);
    return (struct team_preview){team.size, bindings};
}
