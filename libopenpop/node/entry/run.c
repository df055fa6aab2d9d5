#include "node/entry/run.h"

#include "node/process/spin.h"
#include "node/transport/activity.h"
#include "node/transport/model.h"

struct call {
    void (*function)(void *);
    void *argument;
};

void entry_set_working(struct thread *thread, bool working)
{
    if (thread->working != working)
        transport_activity_count_working(thread->slot, working ? 1 : -1);
    thread->working = working;
    thread->leaving &= working;
    if (working)
        process_spin_resume(thread);
}

static void run_inside(void *argument)
{
    struct call call = *(const struct call *)argument;
    struct thread *thread = thread_self();
    if (thread_is_modelled(thread))
        transport_model_enter(TRANSPORT_MODEL_CALL, 0);
    entry_set_working(thread, false);
    call.function(call.argument);
    entry_set_working(thread, true);
    if (thread_is_modelled(thread))
        transport_model_leave();
}

void entry_run(void (*function)(void *), void *argument)
{
    struct thread *thread = thread_self();
    arch_call_on_stack(run_inside, &(struct call){function, argument}, thread_stack_top(thread));
    if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        thread_take_deferred_signal();
}
