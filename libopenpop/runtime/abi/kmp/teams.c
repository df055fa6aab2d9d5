/* Leagues of teams. As under libomp, they run side by side and share the CPUs. */
#include "runtime/abi/kmp/call.h"

/* Clauses come in a call of their own, just before their construct. 0 stands for none. */
struct clauses {
    unsigned least_teams;
    unsigned most_teams;
    unsigned thread_limit;
};

struct league {
    unsigned size;
    struct settings_icvs icvs;
};

static _Thread_local struct clauses pushed;

KMP_ENTRY(void, __kmpc_push_num_teams_51, KMP_CALLER, int32_t least, int32_t most, int32_t thread_limit)
{
    pushed = (struct clauses){(unsigned)BASE_MAX(least > 0 ? least : most, 0), (unsigned)BASE_MAX(most, 0),
                              (unsigned)BASE_MAX(thread_limit, 0)};
}

KMP_ENTRY(void, __kmpc_push_num_teams, KMP_CALLER, int32_t teams, int32_t thread_limit)
{
    int cap = settings_complete()->league_thread_limit;
    __kmpc_push_num_teams_51(location, thread, 0, cap ? BASE_MIN(teams, cap) : teams, thread_limit);
}

static unsigned league_size(struct clauses clauses, unsigned threads)
{
    if (clauses.least_teams == 0)
        return (unsigned)BASE_MAX(settings_num_teams(), 1);
    return BASE_MAX(clauses.least_teams,
                    BASE_MIN(clauses.most_teams, threads / BASE_MAX(clauses.thread_limit, 1)));
}

static void run_teams(const struct kmp_call *call, struct team_thread *self, unsigned first, unsigned step)
{
    const struct league *league = call->context;
    for (unsigned number = first; number < league->size; number += step) {
        struct team_thread *initial = team_initial_begin(self, &league->icvs, number, league->size);
        kmp_call_run(call);
        team_initial_end(initial);
    }
}

static void enter(void *call)
{
    run_teams(call, team_current, team_current->number, team_current->size);
}

/* The teams' initial threads run as a team of their own, whatever limits the ICVs set. */
static void run_side_by_side(struct kmp_call *call, struct team_thread *self, unsigned count)
{
    struct settings_icvs icvs = *team_icvs(self);
    icvs.thread_limit = SETTINGS_NO_THREAD_LIMIT;
    icvs.max_active_levels = 1;
    icvs.dynamic = false;
    icvs.nthreads = count;
    struct team_thread *initial = team_initial_begin(self, &icvs, 0, 1);
    team_run(team_form_pooled(initial, call->adapted.body, 0, SETTINGS_BIND_SPREAD), team_adapter, call);
    team_initial_end(initial);
}

KMP_ENTRY(void, __kmpc_fork_teams, KMP_LOCATION, int32_t count, team_function *body, ...)
{
    struct kmp_call *call = KMP_ALLOCATE_CALL(count);
    va_list words;
    va_start(words, body);
    kmp_call_gather(call, (struct team_adapted){enter, body}, count, words);
    va_end(words);
    struct clauses clauses = pushed;
    pushed = (struct clauses){0};

    struct team_thread *self = team_self();
    const struct settings *settings = settings_get();
    unsigned threads =
        settings->league_thread_limit ? (unsigned)settings->league_thread_limit : topo_cpu_count();
    if (settings->device_thread_limit)
        threads = BASE_MIN(threads, (unsigned)settings->device_thread_limit);
    struct league league = {league_size(clauses, threads), *team_icvs(self)};
    unsigned at_once = BASE_MIN(league.size, threads);

    unsigned limit = clauses.thread_limit ? clauses.thread_limit : (unsigned)settings_teams_thread_limit();
    unsigned each = limit ? limit : BASE_MAX(topo_cpu_count() / at_once, 1);
    each = BASE_MIN(each, league.icvs.nthreads ? league.icvs.nthreads : topo_cpu_count());
    league.icvs.nthreads = BASE_MIN(each, threads / at_once);
    settings_icvs_limit_threads(&league.icvs, limit);

    call->context = &league;
    if (at_once > 1)
        run_side_by_side(call, self, at_once);
    else
        run_teams(call, self, 0, 1);
}
