#include "node/entry/trap.h"

#include "node/entry/fault.h"
#include "node/entry/run.h"
#include "node/entry/vdso.h"
#include "node/process/forced.h"
#include "node/process/migrate.h"
#include "node/process/signal.h"
#include "node/process/spin.h"
#include "node/syscall/dispatch.h"
#include "node/trace/recorder.h"
#include "node/transport/progress.h"

/* si_code of an intercepted call; libc's headers may lack it. */
#define USER_DISPATCH 2

static bool is_fault(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 && (signal == SIGBUS || signal == SIGSEGV || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS);
}

static void obey_forced_migration(struct thread *thread, struct arch_context *context)
{
    if (thread->is_vfork_child || thread_is_in_library(thread, context) || entry_vdso_contains(context))
        return;
    unsigned node = process_forced_target(thread);
    if (node != transport_node)
        process_migrate(thread, context, node, THREAD_FOR_WORK, 0);
}

void entry_trap(int signal, siginfo_t *info, void *interrupted)
{
    struct thread *thread = thread_self();
    struct arch_context *context = interrupted;
    bool call = signal == SIGSYS && info->si_code == USER_DISPATCH;
    /* A new thread makes its first trap from the private stack, and returns from it into the program. */
    bool outermost = call || !thread_is_in_library(thread, context);
    if (outermost && thread_is_modelled(thread))
        process_spin_enter_model(thread, info, context);
    if (outermost)
        entry_set_working(thread, false);
    if (trace_is_enabled)
        trace_note_trap(thread, info, context, call);
    if (call) {
        spin_detector_pause(&thread->spin);
        syscall_dispatch(thread, context);
    } else if (process_spin_sample(thread, info, context)) {
        if (outermost)
            process_signal_catch_fatal(thread);
        obey_forced_migration(thread, context);
    } else if (is_fault(info)) {
        if (entry_fault(thread, info, context))
            obey_forced_migration(thread, context);
    } else if (process_signal_arrived(thread, info, context)) {
        process_migrate(thread, context, 0, THREAD_FOR_SIGNAL, 0);
    }
    if (outermost && thread_in_job) {
        process_signal_leave(thread, context);
        entry_set_working(thread, true);
        if (thread_is_modelled(thread))
            transport_model_leave();
    }
}
