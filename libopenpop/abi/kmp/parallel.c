/* Parallel regions and leagues of teams. */
#include <stdarg.h>
#include <stddef.h>

#include "abi/kmp/entry.h"
#include "os/spread.h"
#include "team/region.h"

/* As with libomp. A league's teams run one after another, so more would gain nothing. */
#define DEFAULT_TEAMS 1

/* Clauses come in calls of their own, just before their construct. 0 stands for none. */
struct clauses {
    unsigned threads;
    enum settings_bind bind;
    unsigned teams;
    unsigned thread_limit;
};

static _Thread_local struct clauses pushed;

static struct clauses take_clauses(void)
{
    struct clauses clauses = pushed;
    /* In a job, other nodes may have copies of this page. */
    if (clauses.threads || clauses.bind || clauses.teams || clauses.thread_limit)
        pushed = (struct clauses){0};
    return clauses;
}

KMP_ENTRY(int32_t, __kmpc_global_thread_num, KMP_LOCATION)
{
    return KMP_THREAD_NUMBER;
}

KMP_ENTRY(void, __kmpc_push_num_threads, KMP_CALLER, int32_t threads)
{
    pushed.threads = (unsigned)BASE_MAX(threads, 0);
}

/* The numbers are omp_proc_bind_t's, and then come those of `primary` and of no clause. */
KMP_ENTRY(void, __kmpc_push_proc_bind, KMP_CALLER, int32_t bind)
{
    if (bind == SETTINGS_BIND_SPREAD + 1)
        pushed.bind = SETTINGS_BIND_PRIMARY;
    else
        pushed.bind = bind <= SETTINGS_BIND_SPREAD ? (enum settings_bind)bind : SETTINGS_BIND_FALSE;
}

KMP_ENTRY(void, __kmpc_push_num_teams, KMP_CALLER, int32_t teams, int32_t thread_limit)
{
    pushed.teams = (unsigned)BASE_MAX(teams, 0);
    pushed.thread_limit = (unsigned)BASE_MAX(thread_limit, 0);
}

/* The thread_limit clause of a target region, which runs as a task. */
KMP_ENTRY(void, __kmpc_set_thread_limit, KMP_CALLER, int32_t limit)
{
    settings_icvs_limit_threads(team_icvs(team_self()), (unsigned)BASE_MAX(limit, 0));
}

/* A body takes pointers to the thread's two numbers, and then a word for each variable that it captures. */
struct call {
    struct team_adapted adapted;
    size_t count;
    void *words[];
};

static void enter(void *argument)
{
    const struct call *call = argument;
    int32_t global_number = KMP_THREAD_NUMBER;
    int32_t number = (int32_t)team_current->number;
    os_spread_call(call->adapted.body, &global_number, &number, call->words, call->count);
}

/* On the caller's stack. Every member reads it, so it starts a cache line. */
#define ALLOCATE_CALL(count)                                                                                 \
    __builtin_alloca_with_align(sizeof(struct call) +                                                        \
                                    BASE_MAX((size_t)(count), OS_SPREAD_MIN_WORDS) * sizeof(void *),         \
                                OS_CACHE_LINE * 8)

static void gather(struct call *call, team_function *body, int32_t count, va_list words)
{
    *call = (struct call){{enter, body}, (size_t)count};
    for (int32_t i = 0; i < count; i++)
        call->words[i] = va_arg(words, void *);
}

KMP_ENTRY(void, __kmpc_fork_call, KMP_LOCATION, int32_t count, team_function *body, ...)
{
    struct call *call = ALLOCATE_CALL(count);
    va_list words;
    va_start(words, body);
    gather(call, body, count, words);
    va_end(words);
    struct clauses clauses = take_clauses();
    team_run(team_form_pooled(team_self(), body, clauses.threads, clauses.bind), team_adapter, call);
}

/* From -fopenmp-enable-irbuilder, which passes all captured variables in one block. */
KMP_ENTRY(void, __kmpc_fork_call_if, KMP_LOCATION, int32_t count KMP_UNUSED, team_function *body,
          int32_t condition, void *block)
{
    if (!condition)
        pushed.threads = 1;
    __kmpc_fork_call(location, 1, body, block);
}

/* With a false `if` clause, the compiled code calls the body itself between these two. */
KMP_ENTRY(void, __kmpc_serialized_parallel, KMP_CALLER)
{
    take_clauses();
    team_begin(team_form(team_self(), NULL, 1, SETTINGS_BIND_FALSE),
               (team_function *)__builtin_return_address(0), NULL);
}

KMP_ENTRY(void, __kmpc_end_serialized_parallel, KMP_CALLER)
{
    team_end(team_current);
}

KMP_ENTRY(void, __kmpc_fork_teams, KMP_LOCATION, int32_t count, team_function *body, ...)
{
    struct call *call = ALLOCATE_CALL(count);
    va_list words;
    va_start(words, body);
    gather(call, body, count, words);
    va_end(words);
    struct clauses clauses = take_clauses();
    unsigned teams = clauses.teams ? clauses.teams : (unsigned)settings_num_teams();
    team_run_league(team_self(), enter, call, teams ? teams : DEFAULT_TEAMS, clauses.thread_limit);
}
