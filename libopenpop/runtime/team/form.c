#include "runtime/team/form.h"

#include <string.h>

#include "common/base/caller.h"
#include "common/base/message.h"
#include "runtime/heap/apart.h"
#include "runtime/settings/settings.h"
#include "runtime/team/binding.h"
#include "runtime/team/slot.h"
#include "runtime/team/stack.h"
#include "runtime/team/tree.h"
#include "runtime/team/worker.h"
#include "runtime/team/wrapper.h"

_Thread_local volatile bool team_pool_is_busy;

struct request {
    unsigned size;
    enum settings_bind bind;
    bool is_exact; /* a smaller team is an error */
};

static void destroy_under(struct team_thread *owner);

static struct team_thread *create_member(struct team *team, unsigned number, struct team_os_thread *os_thread)
{
    struct team_thread *member = heap_alloc_apart(sizeof *member);
    member->team = team;
    member->number = number;
    member->os_thread = os_thread;
    member->tasks = &os_thread->tasks;
    member->phase = 1;
    return member;
}

static struct team *create_team(struct team_thread *parent)
{
    if (team_level(parent) == 0)
        team_wrapper_note_region();
    struct team *team = heap_alloc_apart(sizeof *team);
    team->size = 1;
    team->parent = parent;
    team->level = team_level(parent) + 1;
    team->contention = parent->team->contention;
    team->spans = job_current && team_active_level(parent) == 0 && team->contention->spans &&
                  settings_get()->placement != SETTINGS_PLACEMENT_ORIGIN;
    policy_team_init(&team->policy, &parent->team->policy, parent->number, team->level, team->spans);
    team->cancellable = settings_get()->cancellation;
    team->members = heap_alloc_apart(sizeof(struct team_thread *));
    team->members[0] = create_member(team, 0, parent->os_thread);
    return team;
}

/* Afterwards no worker reads the team any more, so it may be changed or freed. The caller need not be the
 * team's primary thread. */
static void dismiss_workers(struct team *team)
{
    struct team_thread *primary = team->members[0];
    if (team->size == 1)
        return;
    struct team_start start = {.phase_word = team_phase_word(primary->phase++, TEAM_DISMISS)};
    team_site_start(team->layout, 0, &start, NULL);
    team_join_await(primary, NULL);
}

static void drop_layouts(struct team *team)
{
    team_layout_destroy(team->layout);
    team_layout_destroy(team->retired);
    heap_free(team->requested_domains);
    heap_free(team->weights);
    team->weights = NULL;
    team->layout = NULL;
    team->retired = NULL;
    team->requested_domains = NULL;
}

/* Goes from the highest number down, so that a pooled team that grows again gets each worker back under its
 * old number. */
static void shrink(struct team *team, unsigned size, bool waits)
{
    while (team->size > size) {
        struct team_thread *member = team->members[--team->size];
        destroy_under(member);
        if (team->pooled)
            team_worker_keep_idle(member->os_thread);
        else
            team_worker_end(member->os_thread, waits);
        heap_free(member);
    }
}

static void report_refusal(const struct team *team, const struct request *request, int error)
{
    static _Atomic bool warned;
    size_t stack_kib = team_stack_size(team->pooled) >> 10;
    if (request->is_exact)
        base_fatal(
            "a region asks for %u threads, but the system refuses more than %u (%s): raise its limits on "
            "threads and memory, or lower OMP_STACKSIZE (now %zuK)",
            request->size, team->size, strerror(error), stack_kib);
    if (!atomic_exchange(&warned, true))
        base_warn("using %u threads instead of %u, because the system refuses more (%s): raise its limits on "
                  "threads and memory, or lower OMP_STACKSIZE (now %zuK)",
                  team->size, request->size, strerror(error), stack_kib);
}

static void grow(struct team *team, const struct request *request)
{
    if (team->size >= request->size)
        return;
    struct team_thread **members = heap_alloc_apart(request->size * sizeof(struct team_thread *));
    memcpy(members, team->members, team->size * sizeof(struct team_thread *));
    heap_free(team->members);
    team->members = members;
    for (; team->size < request->size; team->size++) {
        int error = 0;
        struct team_os_thread *os_thread = team_worker_acquire(team->parent->os_thread, team->pooled, &error);
        if (!os_thread) {
            report_refusal(team, request, error);
            return;
        }
        members[team->size] = create_member(team, team->size, os_thread);
    }
}

/* Members that left a cancelled region at different points disagree on the sequence number. The shared chunk
 * counters remember it, so it must not go back. */
static uint64_t highest_loop_sequence(const struct team *team)
{
    uint64_t sequence = 0;
    for (unsigned number = 0; number < team->size; number++)
        sequence = BASE_MAX(sequence, team->members[number]->loop.sequence);
    return sequence;
}

/* Parks the workers, and clears what the last regions left behind. */
static void stop(struct team *team)
{
    dismiss_workers(team);
    team_slots_clear(team);
    team->members[0]->loop.sequence = highest_loop_sequence(team);
    atomic_store_explicit(&team->cancelled, false, memory_order_relaxed);
}

static void lay_out(struct team *team)
{
    drop_layouts(team);
    if (team->size == 1)
        return;
    struct team_binding *bindings = heap_alloc_apart(team->size * sizeof *bindings);
    team_choose_bindings(team, bindings);
    team->layout = team_layout_create(team, bindings);
    team->requested_domains = heap_alloc_apart(team->size * sizeof *team->requested_domains);
}

static void restart(struct team *team)
{
    struct team_thread *primary = team->members[0];
    team->active_level = team_active_level(team->parent) + (team->size > 1);
    for (unsigned number = 0; number < team->size; number++) {
        struct team_thread *member = team->members[number];
        member->size = team->size;
        member->phase = primary->phase;
        member->loop.sequence = primary->loop.sequence;
        member->flags = 0;
        member->singles_met = 0;
        member->newly_bound = true;
        /* All members must hold the same HetProbe records, and a new member has none. */
        heap_free(member->loop.hetprobe);
        member->loop.hetprobe = NULL;
    }
    if (team->size == 1) {
        primary->task_pool = NULL;
        primary->position = team->parent_position;
        team_move_to_position(primary);
        return;
    }
    team_apply_binding(primary);
    atomic_store_explicit(primary->singles, 0, memory_order_relaxed);
    for (unsigned number = 1; number < team->size; number++)
        team_worker_assign(team->members[number]);
    team_workers_start(primary->os_thread);
}

static bool fits(const struct team *team, const struct request *request)
{
    return team->wanted_size == request->size && team->bind == request->bind &&
           (team->size == request->size || !request->is_exact) &&
           memcmp(&team->parent_position, &team->parent->position, sizeof team->parent_position) == 0;
}

__attribute__((noinline, cold)) static void reform(struct team *team, const struct request *request)
{
    struct base_caller caller = base_caller_save();
    stop(team);
    if (!fits(team, request)) {
        team->wanted_size = request->size;
        team->bind = request->bind;
        team->parent_position = team->parent->position;
        shrink(team, request->size, false);
        grow(team, request);
        lay_out(team);
    } else if (team->size > 1) {
        team_rebind(team);
    }
    restart(team);
    base_caller_restore(caller);
}

void team_rebind_for_placement(struct team *team)
{
    if (team->size > 1)
        reform(team, &(struct request){team->wanted_size, team->bind, false});
}

/* Counts the region's workers against the limit of its contention group, and returns the size that is left.
 */
static unsigned reserve_workers(struct team_thread *self, unsigned size, unsigned limit)
{
    _Atomic uint32_t *workers = &self->team->contention->workers;
    uint32_t busy = atomic_load_explicit(workers, memory_order_relaxed);
    do
        self->reserved_workers = busy + 1 < limit ? BASE_MIN(size - 1, limit - 1 - busy) : 0;
    while (!atomic_compare_exchange_weak(workers, &busy, busy + self->reserved_workers));
    return self->reserved_workers + 1;
}

static unsigned fit_size(const struct team_thread *self, const void *region, unsigned size)
{
    bool is_outermost = team_level(self) == 0 && (!job_current || self->team->contention->spans);
    return policy_team_fit((struct policy_fork){self, region, is_outermost, team_icvs(self)->dynamic}, size);
}

static unsigned choose_size(struct team_thread *self, const struct settings_icvs *icvs, const void *region,
                            unsigned size)
{
    if (size == 1 || team_active_level(self) >= icvs->max_active_levels)
        return 1;
    if (size == 0)
        size = icvs->nthreads ? icvs->nthreads : policy_team_default_size();
    if (BASE_UNLIKELY(icvs->dynamic))
        size = BASE_MIN(size, policy_team_dynamic_limit());
    if (BASE_UNLIKELY(icvs->dynamic) || policy_team_is_cut())
        size = fit_size(self, region, size);
    if (BASE_UNLIKELY(icvs->thread_limit < SETTINGS_NO_THREAD_LIMIT))
        size = reserve_workers(self, size, icvs->thread_limit);
    if (BASE_UNLIKELY(size > TEAM_MAX_THREADS))
        base_fatal("a region asks for %d threads: a team can have from 1 to %d", (int)size, TEAM_MAX_THREADS);
    return size;
}

static inline struct team *form(struct team_thread *self, team_function *body, unsigned size,
                                enum settings_bind bind, bool pooled)
{
    const struct settings_icvs *icvs = team_icvs(self);
    struct request request = {choose_size(self, icvs, (const void *)body, size), SETTINGS_BIND_TRUE,
                              size != 0 && !icvs->dynamic};
    if (self->position.binding == TOPO_BIND_PLACES && icvs->bind != SETTINGS_BIND_FALSE)
        request.bind = bind != SETTINGS_BIND_FALSE ? bind : icvs->bind;

    struct team **kept = request.size == 1 ? &self->serial_child : &self->child;
    if (BASE_UNLIKELY(!*kept))
        *kept = create_team(self);
    struct team *team = *kept;
    if (pooled && BASE_UNLIKELY(!team->pooled))
        team->pooled = true;
    if (team->pooled && team->level == 1)
        team_pool_is_busy = true;
    struct team_thread *primary = team->members[0];
    if (BASE_UNLIKELY(team->policy.on_trial) && policy_team_begin_trial(&team->policy, team->size))
        primary->flags |= TEAM_REBIND;
    /* Flags that outlast a region mean a cancellation or a request to move. */
    if (BASE_UNLIKELY(primary->flags || !fits(team, &request)))
        reform(team, &request);
    else if (BASE_UNLIKELY(self->os_thread->position_key != team_position_key(&primary->position)) &&
             !(team->policy.ancestor && team->size == 1))
        team_move_to_position(primary);
    if (BASE_UNLIKELY(team->weights_are_stale))
        team_update_weights(team);
    return team;
}

struct team *team_form(struct team_thread *self, team_function *body, unsigned size, enum settings_bind bind)
{
    return form(self, body, size, bind, false);
}

struct team *team_form_pooled(struct team_thread *self, team_function *body, unsigned size,
                              enum settings_bind bind)
{
    return form(self, body, size, bind, true);
}

void team_disband(struct team *team, bool waits)
{
    struct base_caller caller = base_caller_save();
    stop(team);
    shrink(team, 1, waits);
    drop_layouts(team);
    team->wanted_size = 0;
    base_caller_restore(caller);
}

static void release(struct team *team, enum team_release which)
{
    if (!team)
        return;
    if (which & (team->pooled ? TEAM_RELEASE_POOLED : TEAM_RELEASE_OWN))
        team_disband(team, true);
    team_release_under(team->members[0], which);
}

void team_release_under(struct team_thread *owner, enum team_release which)
{
    release(owner->child, which);
    release(owner->serial_child, which);
    if (owner->inner_initial)
        team_release_under(&owner->inner_initial->thread, which);
}

static void set_contention(struct team *team, struct team_contention *contention)
{
    if (!team)
        return;
    team->contention = contention;
    for (unsigned number = 0; number < team->size; number++) {
        set_contention(team->members[number]->child, contention);
        set_contention(team->members[number]->serial_child, contention);
    }
}

void team_hand_over(struct team_thread *from, struct team_thread *to)
{
    to->child = from->child;
    from->child = NULL;
    if (to->child)
        to->child->parent = to;
    set_contention(to->child, to->team->contention);
}

static void destroy(struct team *team)
{
    if (!team)
        return;
    team_disband(team, false);
    destroy_under(team->members[0]);
    team_node_local_release(team);
    heap_free(team->members[0]);
    heap_free(team->members);
    heap_free(team);
}

/* Frees all that `owner` keeps, but not the descriptor. */
static void destroy_under(struct team_thread *owner)
{
    destroy(owner->child);
    destroy(owner->serial_child);
    team_initial_destroy(owner->inner_initial);
    heap_free(owner->loop.hetprobe);
}

void team_initial_destroy(struct team_initial *initial)
{
    if (!initial)
        return;
    destroy_under(&initial->thread);
    team_slots_clear(&initial->team);
    heap_free(initial);
}
