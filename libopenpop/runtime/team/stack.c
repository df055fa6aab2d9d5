#include "runtime/team/stack.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/arch/registers.h"
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/base/thread.h"
#include "common/job/job.h"
#include "runtime/settings/settings.h"

/* glibc takes a thread's stack size from RLIMIT_STACK, but uses this if that is unlimited. */
#define GLIBC_STACK ((size_t)2 << 20)
/* A user who lifts the limit wants more than that, and gets this unless address space is limited. */
#define UNLIMITED_STACK ((size_t)32 << 20)
/* libomp takes the size from RLIMIT_STACK too, up to this. */
#define MAX_POOLED_STACK ((size_t)64 << 20)
/* How far below the stack pointer, or above the stack's end, an overflow may fault. */
#define SLACK ((uintptr_t)64 << 10)

/* These lie at the bottom of the worker's signal stack. The handler finds them there without thread-local
 * storage, whose first use may allocate. */
struct bounds {
    const struct bounds *self;
    uintptr_t low;
    size_t size;
};

static _Atomic size_t chosen_size;

static pthread_once_t limits_once = PTHREAD_ONCE_INIT;
static rlim_t stack_limit;
static bool address_space_is_limited;

static bool handler_installed;

static rlim_t limit_of(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static void read_limits(void)
{
    stack_limit = limit_of(RLIMIT_STACK);
    address_space_is_limited = limit_of(RLIMIT_AS) != RLIM_INFINITY || limit_of(RLIMIT_DATA) != RLIM_INFINITY;
}

void team_stack_set_size(size_t size)
{
    chosen_size = size;
}

size_t team_stack_size(bool pooled)
{
    size_t size = chosen_size;
    if (size == 0)
        size = settings_get()->stack_size;
    if (size != 0)
        return BASE_MAX(size, (size_t)PTHREAD_STACK_MIN);

    pthread_once(&limits_once, read_limits);
    if (pooled)
        return BASE_MAX(BASE_MIN(stack_limit, MAX_POOLED_STACK), (size_t)PTHREAD_STACK_MIN);
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
    /* glibc raises its default until the thread-local data just fits. base_thread_create adds room for that
     * data itself, so undo the raise. */
    if (base_thread_tls_size() > 0 && size < base_thread_tls_size() + 2 * BASE_TLS_UNIT)
        size = stack_limit == RLIM_INFINITY ? GLIBC_STACK : BASE_MIN(size, stack_limit);
    return stack_limit == RLIM_INFINITY && !address_space_is_limited ? BASE_MAX(size, UNLIMITED_STACK) : size;
}

/* Returns NULL unless the caller is a guarded worker and this fault is an overflow. */
static const struct bounds *overflowed(uintptr_t address, const ucontext_t *context)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) ||
        stack.ss_size != TEAM_SIGNAL_STACK_SIZE)
        return NULL;
    const struct bounds *bounds = stack.ss_sp;
    if (bounds->self != bounds || address >= bounds->low + 2 * SLACK)
        return NULL;
    /* One large frame can take the stack pointer far past the guard page. */
    return address + SLACK >= arch_registers_sp(&context->uc_mcontext) ? bounds : NULL;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    bool sent = info->si_code <= 0;
    const struct bounds *bounds = sent ? NULL : overflowed((uintptr_t)info->si_addr, context);
    if (bounds)
        base_warn("a worker thread overflowed its stack of %zu KiB: set OMP_STACKSIZE higher, such as "
                  "OMP_STACKSIZE=%zuM",
                  bounds->size >> 10, (bounds->size >> 18) + 1);
    /* A fault happens again on return, so the core dump shows the right place. */
    (void)signal(number, SIG_DFL);
    if (sent)
        (void)raise(number);
}

static void install_handler(void)
{
    struct sigaction action;
    pthread_once(&limits_once, read_limits);
    if (job_current || address_space_is_limited || sigaction(SIGSEGV, NULL, &action) != 0 ||
        action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    handler_installed = sigaction(SIGSEGV, &action, NULL) == 0;
}

bool team_stack_prepare_guard(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    return handler_installed;
}

/* The signal stack is the top of the worker's own stack, which an overflow leaves intact. The bounds are
 * computed, because pthread_getattr_np calls malloc, and glibc would reserve an arena of 64 MiB for the
 * thread.
 */
void team_stack_run_guarded(void (*function)(void *), void *argument, size_t size)
{
    union {
        struct bounds bounds;
        char bytes[TEAM_SIGNAL_STACK_SIZE];
    } signal_stack;
    signal_stack.bounds = (struct bounds){&signal_stack.bounds, (uintptr_t)&signal_stack - size, size};
    sigaltstack(&(stack_t){.ss_sp = &signal_stack, .ss_size = sizeof signal_stack}, NULL);
    function(argument);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
