/* Parallel regions. */
#include "common/base/message.h"
#include "runtime/abi/kmp/call.h"

enum severity {
    NOT_STRICT,
    WARNING,
    FATAL,
};

/* The rest of a num_threads list, which sizes the nested regions. */
struct sizes {
    const int32_t *items;
    uint32_t count; /* the last item goes for all deeper levels */
    enum severity severity;
    const char *message;
};

/* Clauses come in calls of their own, just before their construct. 0 stands for none. */
struct clauses {
    unsigned threads;
    enum settings_bind bind;
    struct sizes sizes;
};

static _Thread_local struct clauses pushed;
/* The sizes of the running region. NULL unless it or an enclosing region had a list. */
static _Thread_local const struct sizes *inherited;

static struct clauses take_clauses(void)
{
    struct clauses clauses = pushed;
    /* A needless write would invalidate other nodes' copies of this page. */
    if (clauses.threads || clauses.bind)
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

KMP_ENTRY(void, __kmpc_pop_num_threads, KMP_CALLER)
{
    take_clauses();
}

KMP_ENTRY(void, __kmpc_push_num_threads_list_strict, KMP_CALLER, uint32_t count, const int32_t sizes[],
          int32_t severity, const char *message)
{
    if (count == 0 || sizes[0] <= 0)
        return;
    pushed.threads = (unsigned)sizes[0];
    pushed.sizes = (struct sizes){sizes + 1, count - 1, (enum severity)severity, message};
}

KMP_ENTRY(void, __kmpc_push_num_threads_list, KMP_CALLER, uint32_t count, const int32_t sizes[])
{
    __kmpc_push_num_threads_list_strict(location, thread, count, sizes, NOT_STRICT, NULL);
}

KMP_ENTRY(void, __kmpc_push_num_threads_strict, KMP_CALLER, int32_t threads, int32_t severity,
          const char *message)
{
    __kmpc_push_num_threads_list_strict(location, thread, 1, &threads, severity, message);
}

/* The numbers are omp_proc_bind_t's, and then come those of `primary` and of no clause. */
KMP_ENTRY(void, __kmpc_push_proc_bind, KMP_CALLER, int32_t bind)
{
    if (bind == SETTINGS_BIND_SPREAD + 1)
        pushed.bind = SETTINGS_BIND_PRIMARY;
    else
        pushed.bind = bind <= SETTINGS_BIND_SPREAD ? (enum settings_bind)bind : SETTINGS_BIND_FALSE;
}

/* The thread_limit clause of a target region, which runs as a task. */
KMP_ENTRY(void, __kmpc_set_thread_limit, KMP_CALLER, int32_t limit)
{
    settings_icvs_limit_threads(team_icvs(team_self()), (unsigned)BASE_MAX(limit, 0));
}

static void enter(void *call)
{
    kmp_call_run(call);
}

static void enter_with_sizes(void *argument)
{
    const struct kmp_call *call = argument;
    const struct sizes *outer = inherited;
    inherited = call->context;
    team_icvs(team_current)->nthreads = (uint32_t)BASE_MAX(inherited->items[0], 1);
    kmp_call_run(call);
    inherited = outer;
}

static void check_strictly(const struct team *team, unsigned wanted, const struct sizes *sizes)
{
    if (sizes->severity == NOT_STRICT || team->size >= wanted)
        return;
    const char *message = sizes->message ? sizes->message : "num_threads is strict";
    if (sizes->severity == FATAL)
        base_fatal("%s: the team has %u threads instead of %u", message, team->size, wanted);
    base_warn("%s: the team has %u threads instead of %u", message, team->size, wanted);
}

/* Stores the sizes for nested regions in `clauses`. */
static void follow_sizes(struct kmp_call *call, const struct team *team, struct clauses *clauses)
{
    if (clauses->threads)
        check_strictly(team, clauses->threads, &clauses->sizes);
    else if (inherited)
        check_strictly(team, team_icvs(team_current)->nthreads, inherited);
    if (clauses->sizes.count == 0 && inherited) {
        clauses->sizes = *inherited;
        if (inherited->count > 1) {
            clauses->sizes.items++;
            clauses->sizes.count--;
        }
    }
    if (clauses->sizes.count == 0)
        return;
    call->adapted.enter = enter_with_sizes;
    call->context = &clauses->sizes;
}

static void reset_binding(struct team_thread *self)
{
    if (!settings_get()->affinity.resets || team_level(self) > 0 || self->os_thread->is_worker)
        return;
    topo_unbind();
    self->os_thread->position_key = 0;
}

KMP_ENTRY(void, __kmpc_fork_call, KMP_LOCATION, int32_t count, team_function *body, ...)
{
    struct kmp_call *call = KMP_ALLOCATE_CALL(count);
    va_list words;
    va_start(words, body);
    kmp_call_gather(call, (struct team_adapted){enter, body}, count, words);
    va_end(words);
    struct clauses clauses = take_clauses();
    struct team *team = team_form_pooled(team_self(), body, clauses.threads, clauses.bind);
    if (BASE_UNLIKELY(clauses.sizes.items || inherited))
        follow_sizes(call, team, &clauses);
    team_run(team, team_adapter, call);
    kmp_call_take_fp_control(call);
    if (BASE_UNLIKELY(team_place(team_current) >= 0))
        reset_binding(team_current);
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
