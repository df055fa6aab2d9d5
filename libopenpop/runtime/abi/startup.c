/* What happens when the library is loaded, and when OpenMP's variables are read. libgomp reads them as it is
 * loaded, be that at the start or in a dlopen, and libomp at its first use. Nothing here starts a thread. */
#include <pthread.h>

#include "common/base/sanitizer.h"
#include "common/job/job.h"
#include "runtime/abi/critical.h"
#include "runtime/abi/omp/display.h"
#include "runtime/loop/state.h"
#include "runtime/observe/model.h"
#include "runtime/observe/stats.h"
#include "runtime/observe/trace.h"
#include "runtime/policy/calibration.h"
#include "runtime/policy/remember.h"
#include "runtime/settings/loaded.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"
#include "runtime/topo/confine.h"
#include "runtime/topo/topo.h"

static atomic_bool started;
static bool awaits_libgomp;
static _Thread_local bool is_loading_copy;

/* These steps need the calibration, so they must run after the constructor. */
static void show_and_bind(void)
{
    abi_environment_startup();
    /* libomp binds the initial thread only at its first region, so threads made before that are unbound. */
    if (!settings_get()->like_libomp)
        topo_confine_to_first_place();
}

void settings_on_completion(void)
{
    topo_confine();
    abi_affinity_startup();
    /* A wheel's copy of libgomp is about to do the same, and would warn of places outside a bound thread's
     * mask. */
    if (atomic_load(&started) && !is_loading_copy)
        show_and_bind();
}

/* The start-up code that the linker puts in every module calls __gmon_start__, if there is one, before the
 * module's constructors. That tells us of a dlopen without replacing it. The loader's lock is held.
 *
 * The version is not the default one, so the linker does not see the symbol, and a program that is linked
 * with us gains no need for it. The loader accepts the first version for a reference that has none. */
BASE_EXPORT void abi_module_loaded(void);
__asm__(".symver abi_module_loaded, __gmon_start__@OMP_1.0");

static void note_module(void)
{
    static _Atomic unsigned long long seen;
    if (!atomic_load(&started)) {
        topo_confine_note_mask();
        return;
    }
    if (!awaits_libgomp || settings_completion_has_begun())
        return;
    unsigned long long loads = settings_loads();
    if (atomic_exchange(&seen, loads) == loads)
        return;
    struct settings_linked linked = settings_linked();
    is_loading_copy = linked.libgomp_copy;
    if (linked.libgomp)
        settings_complete();
    is_loading_copy = false;
}

__attribute__((no_sanitize("address", "thread"))) void abi_module_loaded(void)
{
    BASE_SANITIZER_START();
    note_module();
}

static bool is_outside_every_construct(const struct team_thread *self)
{
    const struct task *task = self->tasks->current;
    return team_level(self) == 0 && !(task->flags & TASK_EXPLICIT) && !task->group && !task->has_deferred &&
           loop_of(self)->count == 0 && !((const struct team_initial *)self)->outer;
}

/* libomp starts afresh in the child: it reads the environment and the mask again, and forgets the ICVs. */
static void after_fork_in_child(void)
{
    bool afresh = settings_get()->like_libomp && (!team_current || is_outside_every_construct(team_current));
    settings_after_fork(afresh);
    abi_critical_after_fork();
    if (!afresh)
        return;
    team_current = NULL;
    topo_confine_undo();
    topo_forget_layout();
}

__attribute__((constructor)) static void abi_startup(void)
{
    job_find();
    struct settings_linked linked = settings_linked();
    awaits_libgomp = !linked.libomp_first;
    topo_confine_note_mask();
    /* The copy's constructor has run before ours, and may have bound this thread. */
    if (linked.libgomp_copy && !job_current)
        topo_confine_restore_mask();
    if (awaits_libgomp && linked.libgomp)
        settings_complete();
    policy_calibration_startup();
    policy_remember_startup();
    team_startup();
    observe_stats_startup();
    observe_trace_startup();
    observe_model_startup();
    pthread_atfork(NULL, NULL, after_fork_in_child);
    atomic_store(&started, true);
    if (settings_completion_has_begun())
        show_and_bind();
}
