#include "runtime/team/initial.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/caller.h"
#include "common/base/message.h"
#include "runtime/heap/apart.h"
#include "runtime/team/binding.h"
#include "runtime/team/form.h"
#include "runtime/team/worker.h"

static pthread_key_t exit_key;

/* A process ends with its last thread. So idle workers may stay only while the main thread is known to be
 * alive. */
static pthread_key_t main_exit_key;
static _Atomic bool main_is_alive;

static struct team_initial *initial_of(struct team_thread *self)
{
    _Static_assert(offsetof(struct team_initial, thread) == 0,
                   "an initial thread begins with its descriptor");
    return (struct team_initial *)self;
}

static struct team_initial *create_initial(struct team_os_thread *os_thread)
{
    struct team_initial *initial = heap_alloc_apart(sizeof *initial);
    initial->member = &initial->thread;
    initial->team.size = 1;
    initial->team.members = &initial->member;
    initial->team.contention = &initial->contention;
    initial->contention.league_size = 1;
    initial->thread.team = &initial->team;
    initial->thread.size = 1;
    initial->thread.phase = 1;
    initial->thread.os_thread = os_thread;
    initial->thread.tasks = &os_thread->tasks;
    return initial;
}

static void place_initial(struct team_initial *initial, struct team_position position)
{
    initial->thread.position = position;
    initial->team.parent_position = position;
}

static void on_thread_exit(void *argument)
{
    struct team_initial *initial = argument;
    struct team_os_thread *os_thread = initial->thread.os_thread;
    /* A thread that exits inside a region leaves a team that may still be running. */
    if (team_current != &initial->thread)
        return;
    task_drain(&os_thread->tasks);
    task_implicit_end(&os_thread->tasks, &initial->thread.implicit);
    team_current = NULL;
    team_initial_destroy(initial);
    task_worker_release(&os_thread->tasks);
    heap_free(os_thread);
    team_os_threads_add(-1);
    if (!atomic_load(&main_is_alive))
        team_workers_end_idle();
}

static void on_main_exit(void *unused)
{
    (void)unused;
    atomic_store(&main_is_alive, false);
    policy_governor_give_up();
    team_workers_end_idle();
}

static void track_main_thread(void)
{
    atomic_store(&main_is_alive,
                 gettid() == getpid() && pthread_setspecific(main_exit_key, &main_is_alive) == 0);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void create_keys(void)
{
    if (pthread_key_create(&exit_key, on_thread_exit) != 0 ||
        pthread_key_create(&main_exit_key, on_main_exit) != 0)
        base_fatal("cannot start: the process has used up its pthread keys");
}

struct team_thread *team_adopt_thread(void)
{
    struct base_caller caller = base_caller_save();
    pthread_once(&once, create_keys);

    struct team_initial *initial = create_initial(heap_alloc_apart(sizeof(struct team_os_thread)));
    initial->contention.spans = job_current && gettid() == getpid();
    place_initial(initial, team_initial_position());
    struct settings_icvs icvs = settings_initial_icvs();
    task_initial_begin(initial->thread.tasks, &initial->thread.implicit, &icvs);
    pthread_setspecific(exit_key, initial);
    team_os_threads_add(1);
    team_current = &initial->thread;
    base_caller_restore(caller);
    return &initial->thread;
}

struct team_thread *team_initial_begin(struct team_thread *self, const struct settings_icvs *icvs,
                                       unsigned league_number, unsigned league_size)
{
    if (!self->inner_initial)
        self->inner_initial = create_initial(self->os_thread);
    struct team_initial *initial = self->inner_initial;
    initial->outer = self;
    initial->contention.spans = self->team->contention->spans && team_active_level(self) == 0;
    initial->contention.league_number = league_number;
    initial->contention.league_size = league_size;
    place_initial(initial, self->position);
    task_initial_begin(self->tasks, &initial->thread.implicit, icvs);
    team_current = &initial->thread;
    return &initial->thread;
}

void team_initial_end(struct team_thread *self)
{
    task_drain(self->tasks);
    task_implicit_end(self->tasks, &self->implicit);
    team_current = initial_of(self)->outer;
}

void team_run_league(struct team_thread *self, team_function *function, void *data, unsigned count,
                     unsigned thread_limit)
{
    struct settings_icvs icvs = *team_icvs(self);
    settings_icvs_limit_threads(&icvs, thread_limit ? thread_limit : (unsigned)settings_teams_thread_limit());
    /* Under libgomp a league's regions have the same workers as those before and after it. */
    bool lends_team = team_level(self) == 0;
    for (unsigned number = 0; number < count; number++) {
        struct team_thread *member = team_initial_begin(self, &icvs, number, count);
        struct team *own = member->child;
        if (lends_team)
            team_hand_over(self, member);
        function(data);
        team_initial_end(member);
        if (lends_team) {
            team_hand_over(member, self);
            member->child = own;
        }
    }
}

static bool release(struct team_thread *self, enum team_release which)
{
    if (team_level(self) > 0)
        return false;
    team_release_under(self, which);
    if (which & TEAM_RELEASE_POOLED)
        team_workers_end_idle();
    return true;
}

static bool pause_workers(struct team_thread *self, enum team_release which)
{
    if (!release(self, which))
        return false;
    if (job_current && self->os_thread->position_key)
        team_move_to_position(self);
    return true;
}

bool team_release_workers(struct team_thread *self)
{
    return pause_workers(self, TEAM_RELEASE_ALL);
}

bool team_pause_workers(struct team_thread *self)
{
    return pause_workers(self, TEAM_RELEASE_OWN);
}

/* Runs the destructors of pooled workers' thread-local data, unless the program exits inside a region. */
__attribute__((destructor)) static void end_pooled_workers(void)
{
    struct team_thread *self = team_current;
    if (self && !self->os_thread->is_worker && !team_pool_is_busy)
        release(self, TEAM_RELEASE_POOLED);
}

/* The other threads are gone and their memory may be in any state, so it is abandoned and not freed. If the
 * thread is in a region, it continues there alone. */
static void after_fork_in_child(void)
{
    bool was_in_job = job_current;
    job_find();
    team_undo_binding();
    track_main_thread();
    team_workers_after_fork();
    team_node_local_after_fork();

    struct team_thread *self = team_current;
    while (self) {
        self->child = NULL;
        self->serial_child = NULL;
        self->inner_initial = NULL;
        self->size = 1;
        self->os_thread->position_key = 0;
        if (was_in_job) {
            self->position = team_initial_position();
            self->team->parent_position = self->position;
        }
        self = team_level(self) > 0 ? self->team->parent : initial_of(self)->outer;
    }
}

void team_startup(void)
{
    pthread_once(&once, create_keys);
    track_main_thread();
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
