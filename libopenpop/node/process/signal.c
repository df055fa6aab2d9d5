#include "node/process/signal.h"

#include "common/freestanding/freestanding.h"
#include "node/process/pending.h"
#include "node/process/robust.h"
#include "node/space/files.h"
#include "node/thread/uaccess.h"
#include "node/trace/writer.h"
#include "node/transport/progress.h"

#define RESERVED PROCESS_RESERVED_SIGNALS
#define QUEUED PROCESS_QUEUED_SIGNALS
#define OTHER_FAULTS (ARCH_SIGNAL_BIT(SIGILL) | ARCH_SIGNAL_BIT(SIGFPE) | ARCH_SIGNAL_BIT(SIGTRAP))
#define RESERVED_AWAY (RESERVED | OTHER_FAULTS | ARCH_SIGNAL_BIT(PROCESS_MIGRATE_HOME_SIGNAL))
/* The standard signals whose default action ends the program, but for SIGKILL and a profiler's samples. */
#define FATAL                                                                                                \
    (RESERVED | OTHER_FAULTS | ARCH_SIGNAL_BIT(SIGHUP) | ARCH_SIGNAL_BIT(SIGINT) |                           \
     ARCH_SIGNAL_BIT(SIGQUIT) | ARCH_SIGNAL_BIT(SIGABRT) | ARCH_SIGNAL_BIT(SIGUSR1) |                        \
     ARCH_SIGNAL_BIT(SIGUSR2) | ARCH_SIGNAL_BIT(SIGPIPE) | ARCH_SIGNAL_BIT(SIGALRM) |                        \
     ARCH_SIGNAL_BIT(SIGTERM) | ARCH_SIGNAL_BIT(SIGSTKFLT) | ARCH_SIGNAL_BIT(SIGXCPU) |                      \
     ARCH_SIGNAL_BIT(SIGXFSZ) | ARCH_SIGNAL_BIT(SIGIO) | ARCH_SIGNAL_BIT(SIGPWR))
#define UNBLOCKABLE (ARCH_SIGNAL_BIT(SIGKILL) | ARCH_SIGNAL_BIT(SIGSTOP))
/* The flags that the kernel must still see. */
#define KERNEL_FLAGS (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)
#define STACK_AUTODISARM (1U << 31)
#define LEAST_SIGNAL_STACK 2048

/* What the program has set, by signal number. */
static struct arch_action actions[ARCH_SIGNAL_MAX + 1];
static struct freestanding_lock actions_lock;
static _Atomic uint64_t intercepted; /* now or earlier */
/* The signals whose default action we take ourselves. It only grows, under actions_lock. */
static _Atomic uint64_t caught_fatal;
/* The thread that has paused the job for good, and is about to end the program. */
static struct thread *_Atomic dying;
static process_handler *our_handler;
static const struct arch_action default_action = {.handler = (uintptr_t)SIG_DFL};

static bool is_caught(const struct arch_action *action)
{
    return action->handler != (uintptr_t)SIG_DFL && action->handler != (uintptr_t)SIG_IGN;
}

static long set_action(int signal, const struct arch_action *action)
{
    return ARCH_SYSCALL(SYS_rt_sigaction, signal, action, NULL, sizeof action->mask);
}

/* Only the handlers of faults may nest. Real-time signals block one another, to keep their order. */
static long intercept(int signal, uint64_t flags)
{
    intercepted |= ARCH_SIGNAL_BIT(signal);
    return set_action(signal, &(struct arch_action){
                                  .handler = (uintptr_t)our_handler,
                                  .flags = SA_SIGINFO | SA_ONSTACK | ARCH_SA_RESTORER | flags,
                                  .restorer = (uintptr_t)arch_sigreturn,
                                  .mask = ARCH_SIGNAL_BIT(signal) & QUEUED ? QUEUED : 0,
                              });
}

bool process_signal_is_caught(int signal)
{
    return is_caught(&actions[signal]);
}

uint64_t process_signal_intercepted(void)
{
    return intercepted;
}

static bool is_caught_fatal(int signal, const struct arch_action *action)
{
    return action->handler == (uintptr_t)SIG_DFL && (caught_fatal & ARCH_SIGNAL_BIT(signal));
}

static long install(int signal, const struct arch_action *action)
{
    if ((ARCH_SIGNAL_BIT(signal) & RESERVED) || dying)
        return 0;
    return is_caught(action) || is_caught_fatal(signal, action)
               ? intercept(signal, action->flags & KERNEL_FLAGS)
               : set_action(signal, action);
}

void process_signal_catch_fatal(struct thread *thread)
{
    if (!space_files_any_shared || caught_fatal == FATAL || thread->is_vfork_child)
        return;
    uint64_t wanted = process_robust_sample(thread) ? FATAL : OTHER_FAULTS;
    if (!(wanted & ~caught_fatal))
        return;
    freestanding_lock(&actions_lock);
    caught_fatal |= wanted;
    for (int signal = 1; signal <= ARCH_SIGNAL_MAX; signal++)
        if (is_caught_fatal(signal, &actions[signal]))
            install(signal, &actions[signal]);
    freestanding_unlock(&actions_lock);
}

long process_signal_kill_self(struct thread *thread, int signal, long number,
                              const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    /* A vfork child must not die with the lock, which is also its parent's. */
    if (thread->is_vfork_child || !(caught_fatal & ~RESERVED & ARCH_SIGNAL_BIT(signal)))
        return arch_syscall_unless(&thread->interrupted, number, arguments);
    freestanding_lock(&actions_lock);
    if (is_caught_fatal(signal, &actions[signal]))
        set_action(signal, &default_action);
    long result = arch_syscall_unless(&thread->interrupted, number, arguments);
    install(signal, &actions[signal]);
    freestanding_unlock(&actions_lock);
    return result;
}

/* A signal that is held here is blocked, so that later ones of its number stay in the kernel's queue. */
static uint64_t kernel_mask(const struct thread *thread, uint64_t mask)
{
    return transport_node == 0 ? (mask | thread->pending.held) & ~(RESERVED | UNBLOCKABLE) : ~RESERVED_AWAY;
}

uint64_t process_signal_kernel_mask(uint64_t mask)
{
    struct thread *thread = thread_self();
    thread->pending.awaited = ~mask;
    if (process_pending_among(thread, ~mask))
        process_pending_kick_self();
    return kernel_mask(thread, mask);
}

void process_signal_open(struct thread *first, process_handler *handler)
{
    our_handler = handler;
    for (int signal = 1; signal <= ARCH_SIGNAL_MAX; signal++) {
        ARCH_SYSCALL(SYS_rt_sigaction, signal, NULL, &actions[signal], sizeof actions->mask);
        if (ARCH_SIGNAL_BIT(signal) & (transport_node == 0 ? RESERVED : RESERVED_AWAY))
            freestanding_check(
                intercept(signal, SA_RESTART | (signal == PROCESS_MIGRATE_HOME_SIGNAL ? 0 : SA_NODEFER)),
                "catch faults");
    }
    first->mask = thread_sigmask(SIG_BLOCK, 0);
    first->signal_stack.ss_flags = SS_DISABLE;
    /* On the other nodes the caller becomes the service thread, which takes no signal. */
    thread_sigmask(SIG_SETMASK, transport_node == 0 ? kernel_mask(first, first->mask) : UINT64_MAX);
}

void process_signal_block_programs(void)
{
    thread_sigmask(SIG_SETMASK, ~RESERVED);
}

/* ---- Delivery ---- */

static long send_to_self(const siginfo_t *info)
{
    return ARCH_SYSCALL(SYS_rt_tgsigqueueinfo, ARCH_SYSCALL(SYS_getpid), ARCH_SYSCALL(SYS_gettid),
                        info->si_signo, info);
}

static const char *fatal_name(int signal)
{
    switch (signal) {
    case SIGSEGV:
        return "SIGSEGV";
    case SIGBUS:
        return "SIGBUS";
    case SIGFPE:
        return "SIGFPE";
    case SIGILL:
        return "SIGILL";
    case SIGTRAP:
        return "SIGTRAP";
    case SIGABRT:
        return "SIGABRT";
    default:
        return NULL;
    }
}

static void report(int signal, unsigned node)
{
    if (node != 0 && fatal_name(signal))
        freestanding_report_failure("the program got %s on node %u", fatal_name(signal), node);
}

void process_signal_report_raise(const struct thread *thread, int signal)
{
    if (fatal_name(signal) && actions[signal].handler == (uintptr_t)SIG_DFL) {
        report(signal, thread->assigned_node);
        trace_writer_flush(false);
    }
}

/* Lets the kernel take the default action as soon as the library is left. */
static void take_default(const siginfo_t *info, struct thread *thread)
{
    if (dying != thread && process_robust_gather(thread))
        dying = thread;
    trace_writer_flush(false);
    freestanding_lock(&actions_lock);
    set_action(info->si_signo, &default_action);
    freestanding_unlock(&actions_lock);
    thread_sigmask(SIG_SETMASK, UINT64_MAX);
    /* No handler may run before that. */
    thread->mask = ~ARCH_SIGNAL_BIT(info->si_signo);
    thread->pending.held &= thread->mask;
    send_to_self(info);
}

static void die_of_bad_stack(struct thread *thread)
{
    report(SIGSEGV, thread->assigned_node);
    take_default(&(siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL}, thread);
}

static bool on_signal_stack(const struct thread *thread, const struct arch_context *context)
{
    return arch_context_sp(context) - (uintptr_t)thread->signal_stack.ss_sp - 1 <
           thread->signal_stack.ss_size;
}

static struct arch_action take_action(int signal)
{
    freestanding_lock(&actions_lock);
    struct arch_action action = actions[signal];
    if (is_caught(&action) && (action.flags & SA_RESETHAND)) {
        actions[signal].handler = (uintptr_t)SIG_DFL;
        install(signal, &actions[signal]);
    }
    freestanding_unlock(&actions_lock);
    return action;
}

static void reinstall(int signal)
{
    freestanding_lock(&actions_lock);
    install(signal, &actions[signal]);
    freestanding_unlock(&actions_lock);
}

static void run_handler(struct thread *thread, const struct arch_action *action, const siginfo_t *info,
                        struct arch_context *context)
{
    struct arch_frame_extras extras = {.mask = thread->has_saved_mask ? thread->saved_mask : thread->mask,
                                       .stack = thread->signal_stack};
    thread->has_saved_mask = false;
    if (thread->migration.reason == THREAD_FOR_WAIT && !(action->flags & SA_RESTART))
        arch_context_skip_call(context, -EINTR);
    thread->migration.reason = THREAD_FOR_WORK;
    process_robust_resume(thread);
    uintptr_t top = arch_context_free_stack(context);
    if ((action->flags & SA_ONSTACK) && thread->signal_stack.ss_size && !on_signal_stack(thread, context))
        top = (uintptr_t)thread->signal_stack.ss_sp + thread->signal_stack.ss_size;
    if (thread->signal_stack.ss_flags & STACK_AUTODISARM)
        thread->signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    if (arch_context_enter_handler(context, top, action, info, &extras))
        thread->mask |= action->mask | (action->flags & SA_NODEFER ? 0 : ARCH_SIGNAL_BIT(info->si_signo));
    else
        die_of_bad_stack(thread);
}

void process_signal_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    struct arch_action action = take_action(info->si_signo);
    if (is_caught(&action) && !(thread->mask & ARCH_SIGNAL_BIT(info->si_signo))) {
        run_handler(thread, &action, info, context);
        return;
    }
    if (thread->fault_pc == arch_context_pc(context))
        report(info->si_signo, thread->fault_node);
    take_default(info, thread);
}

void process_signal_expect_fault(struct thread *thread, const struct arch_context *context, int signal,
                                 unsigned node)
{
    thread->fault_pc = arch_context_pc(context);
    thread->fault_node = node;
    if (ARCH_SIGNAL_BIT(signal) & RESERVED)
        return;
    /* The kernel would end the process before we could name the node. But an instruction that was illegal
     * there may be legal here. */
    freestanding_lock(&actions_lock);
    bool blocked = thread->mask & ARCH_SIGNAL_BIT(signal), caught = is_caught(&actions[signal]);
    if (blocked || (!caught && signal != SIGILL))
        report(signal, node);
    else if (!caught)
        intercept(signal, 0);
    freestanding_unlock(&actions_lock);
}

static void interrupt(struct thread *thread, struct arch_context *context)
{
    atomic_store_explicit(&thread->interrupted, 1, memory_order_relaxed);
    arch_context_abandon_call(context);
}

static bool is_sample(const siginfo_t *info)
{
    return (info->si_signo == SIGPROF || info->si_signo == SIGVTALRM) && info->si_code == SI_KERNEL;
}

static void deliver(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    struct arch_action action = take_action(info->si_signo);
    if (is_caught(&action)) {
        space_files_revalidate(thread);
        run_handler(thread, &action, info, context);
    } else if (is_sample(info)) {
        /* The profiler has removed its handler since the sample was sent. */
    } else if (!(ARCH_SIGNAL_BIT(info->si_signo) & RESERVED) && !is_caught_fatal(info->si_signo, &action)) {
        reinstall(info->si_signo);
        send_to_self(info);
    } else if (action.handler == (uintptr_t)SIG_DFL) {
        take_default(info, thread);
    }
}

/* At home. process_signal_leave delivers the signal. */
static void reserved_arrived(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    uint64_t bit = ARCH_SIGNAL_BIT(info->si_signo), wanted = ~thread->mask | thread->pending.awaited;
    uintptr_t handler = actions[info->si_signo].handler;
    bool acts_now = bit & ~thread->mask & ~thread->pending.awaited;
    if (process_pending_is_kick(info) || (acts_now && handler == (uintptr_t)SIG_IGN)) {
        /* There is nothing to hold. */
    } else if (acts_now && handler == (uintptr_t)SIG_DFL && !(bit & caught_fatal) &&
               thread_is_in_library(thread, context)) {
        set_action(info->si_signo, &default_action);
        send_to_self(info);
    } else {
        process_pending_hold(thread, info);
    }
    if (!process_pending_among(thread, wanted))
        return;
    interrupt(thread, context);
    if (thread->leaving && thread_is_in_library(thread, context)) {
        process_pending_kick_self();
        context->mask |= ARCH_SIGNAL_BIT(SIGSYS);
    }
}

bool process_signal_arrived(struct thread *thread, siginfo_t *info, struct arch_context *context)
{
    uint64_t bit = ARCH_SIGNAL_BIT(info->si_signo);
    bool queues = transport_node == 0 && (bit & QUEUED) && (!thread->leaving || thread->guarded);
    if (transport_node == 0 && (bit & RESERVED)) {
        reserved_arrived(thread, info, context);
    } else if (queues && process_pending_queue(thread, info)) {
        context->mask |= bit;
        interrupt(thread, context);
    } else if (is_sample(info) && thread_is_in_library(thread, context)) {
        process_pending_post(thread, info);
    } else if (thread_is_in_library(thread, context)) {
        if (bit & RESERVED)
            set_action(info->si_signo, &default_action);
        else
            context->mask |= bit;
        send_to_self(info);
        interrupt(thread, context);
    } else if (transport_node != 0) {
        /* Unblock the signal, since the proxy thread stays in this handler until the thread returns. */
        thread_sigmask(SIG_SETMASK, kernel_mask(thread, 0));
        return true;
    } else {
        deliver(thread, info, context);
    }
    return false;
}

void process_signal_leave(struct thread *thread, struct arch_context *context)
{
    /* From here on a real-time signal must stay with the kernel. Most programs catch none, and skip the call.
     */
    thread->guarded = transport_node == 0 && (intercepted & QUEUED);
    if (thread->guarded)
        thread_sigmask(SIG_BLOCK, QUEUED);
    thread->leaving = true;
    if (thread->pending.awaited)
        thread->pending.awaited = 0;
    for (siginfo_t info; process_pending_take(thread, ~thread->mask, &info);)
        deliver(thread, &info, context);
    /* The return from the handler unblocks any deferred signal, which then arrives. */
    atomic_store_explicit(&thread->interrupted, 0, memory_order_relaxed);
    context->mask = kernel_mask(thread, thread->mask);
}

/* ---- System calls ---- */

long process_signal_action(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    int signal = (int)arguments[0];
    struct arch_action wanted;
    if (signal < 1 || signal > ARCH_SIGNAL_MAX || arguments[3] != sizeof wanted.mask)
        return -EINVAL;
    if (arguments[1] && thread_get_user(&wanted, arguments[1], sizeof wanted))
        return -EFAULT;
    freestanding_lock(&actions_lock);
    struct arch_action old = actions[signal];
    long result = arguments[1] ? install(signal, &wanted) : 0;
    if (arguments[1] && result == 0 && !thread->is_vfork_child)
        actions[signal] = wanted;
    freestanding_unlock(&actions_lock);
    if (result == 0 && arguments[2] && thread_put_user(arguments[2], &old, sizeof old))
        return -EFAULT;
    return result;
}

/* This cannot wait for the handler's return. The thread may migrate first, and a signal must then bring it
 * home. */
static void change_mask(struct thread *thread, uint64_t mask)
{
    thread->mask = mask & ~UNBLOCKABLE;
    thread_sigmask(SIG_SETMASK, kernel_mask(thread, mask));
    if (process_pending_among(thread, ~mask))
        atomic_store_explicit(&thread->interrupted, 1, memory_order_relaxed);
}

/* Blocks the signals in the kernel, and returns false if one has been deferred meanwhile. That one is bound
 * to this thread and must be handled first: once blocked it might stay pending for ever, though another
 * thread could have taken it. */
static bool block_first(struct thread *thread, uint64_t mask)
{
    if (!(mask & ~thread->mask & ~UNBLOCKABLE))
        return true;
    thread_sigmask(SIG_SETMASK, kernel_mask(thread, thread->mask | mask));
    return !atomic_load_explicit(&thread->interrupted, memory_order_relaxed);
}

long process_signal_mask(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uint64_t old = thread->mask, given;
    if (arguments[3] != sizeof given)
        return -EINVAL;
    if (arguments[1]) {
        int how = (int)arguments[0];
        if (thread_get_user(&given, arguments[1], sizeof given))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        uint64_t mask = how == SIG_BLOCK ? old | given : how == SIG_UNBLOCK ? old & ~given : given;
        if (!block_first(thread, mask))
            return ARCH_SYSCALL_RESTART;
        change_mask(thread, mask);
    }
    return arguments[2] ? thread_put_user(arguments[2], &old, sizeof old) : 0;
}

static long change_stack(struct thread *thread, const struct arch_context *context, stack_t wanted)
{
    unsigned mode = (unsigned)wanted.ss_flags & ~STACK_AUTODISARM;
    if (on_signal_stack(thread, context))
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && wanted.ss_size < LEAST_SIGNAL_STACK)
        return -ENOMEM;
    wanted.ss_flags &= ~SS_ONSTACK;
    thread->signal_stack = mode == SS_DISABLE ? (stack_t){.ss_flags = SS_DISABLE} : wanted;
    return 0;
}

long process_signal_stack(struct thread *thread, const struct arch_context *context,
                          const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    stack_t old = thread->signal_stack, wanted;
    old.ss_flags |= on_signal_stack(thread, context) ? SS_ONSTACK : 0;
    if (arguments[0]) {
        if (thread_get_user(&wanted, arguments[0], sizeof wanted))
            return -EFAULT;
        long result = change_stack(thread, context, wanted);
        if (result)
            return result;
    }
    return arguments[1] ? thread_put_user(arguments[1], &old, sizeof old) : 0;
}

void process_signal_return(struct thread *thread, struct arch_context *context)
{
    struct arch_frame_extras extras;
    if (!arch_context_leave_handler(context, &extras)) {
        die_of_bad_stack(thread);
        atomic_store_explicit(&thread->interrupted, 1, memory_order_relaxed);
        return;
    }
    change_stack(thread, context, extras.stack);
    change_mask(thread, extras.mask);
}

void process_signal_suspended(struct thread *thread, uint64_t mask)
{
    if (!atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        return;
    thread->saved_mask = thread->mask;
    thread->has_saved_mask = true;
    thread->mask = mask & ~UNBLOCKABLE;
}

void process_signal_show_mask(struct thread *thread, bool shown)
{
    thread_sigmask(SIG_SETMASK, shown ? thread->mask : kernel_mask(thread, thread->mask));
}

static void restore_signal_stack(void *stack)
{
    ARCH_SYSCALL(SYS_sigaltstack, stack, NULL);
}

void process_signal_hand_back(struct thread *thread, struct arch_context *context)
{
    for (int signal = 1; signal <= ARCH_SIGNAL_MAX; signal++)
        set_action(signal, &actions[signal]);
    /* The kernel will not change the signal stack of a thread that is on it. */
    arch_call_on_stack(restore_signal_stack, &thread->signal_stack, thread->scratch + sizeof thread->scratch);
    context->stack = thread->signal_stack;
    context->mask = thread->mask;
}
