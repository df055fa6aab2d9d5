#include "runtime/team/overflow.h"

#include <pthread.h>
#include <signal.h>

#include "common/arch/registers.h"
#include "common/base/message.h"
#include "common/job/job.h"

/* How far from the stack pointer, or inside the stack's end, a fault of the stack can lie. */
#define SLACK ((uintptr_t)64 << 10)

/* The worker's stack. At the far end of its signal stack, where the handler finds it without thread-local
 * storage, whose first use may allocate. */
struct watch {
    const struct watch *self;
    uintptr_t low;
    size_t size;
};

static bool handler_installed;

static const struct watch *overflowed(uintptr_t address, uintptr_t stack_pointer)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) ||
        stack.ss_size != TEAM_OVERFLOW_ROOM)
        return NULL;
    const struct watch *watch = stack.ss_sp;
    /* One large frame can take the stack pointer far past the guard page. */
    return watch->self == watch && address < watch->low + 2 * SLACK && address + SLACK >= stack_pointer
               ? watch
               : NULL;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    bool sent = info->si_code <= 0;
    const struct watch *watch =
        sent ? NULL
             : overflowed((uintptr_t)info->si_addr,
                          arch_registers_sp(&((const ucontext_t *)context)->uc_mcontext));
    if (watch)
        base_warn("a worker thread overflowed its stack of %zu KiB: set OMP_STACKSIZE higher, such as "
                  "OMP_STACKSIZE=%zuM",
                  watch->size >> 10, (watch->size >> 18) + 1);
    /* A fault happens again on return, so the core dump shows the right place. */
    (void)signal(number, SIG_DFL);
    if (sent)
        (void)raise(number);
}

static void install_handler(void)
{
    struct sigaction action;
    if (job_current || sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    handler_installed = sigaction(SIGSEGV, &action, NULL) == 0;
}

bool team_overflow_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    return handler_installed;
}

/* The signal stack is the top of the worker's own, which an overflow leaves whole. The bounds are worked out,
 * because pthread_getattr_np calls malloc, and glibc would reserve an arena of 64 MiB for the thread. */
void team_overflow_watch(void (*function)(void *), void *argument, size_t stack_size)
{
    union {
        struct watch watch;
        char bytes[TEAM_OVERFLOW_ROOM];
    } room;
    room.watch = (struct watch){&room.watch, (uintptr_t)&room - stack_size, stack_size};
    sigaltstack(&(stack_t){.ss_sp = &room, .ss_size = sizeof room}, NULL);
    function(argument);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
