#include "team/overflow.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "base/message.h"
#include "base/span.h"
#include "os/stack.h"

#define SIGNAL_STACK_SIZE ((size_t)128 << 10)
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
    if (sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) || stack.ss_size != SIGNAL_STACK_SIZE)
        return NULL;
    const struct watch *watch = stack.ss_sp;
    /* One large frame can take the stack pointer far past the guard page. */
    return watch->self == watch && address < watch->low + SLACK && address + SLACK >= stack_pointer ? watch
                                                                                                    : NULL;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    bool sent = info->si_code <= 0;
    const struct watch *watch = sent ? NULL : overflowed((uintptr_t)info->si_addr, os_stack_pointer(context));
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
    if (base_span || sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    handler_installed = sigaction(SIGSEGV, &action, NULL) == 0;
}

void team_overflow_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
}

void *team_overflow_watch(void)
{
    pthread_attr_t attributes;
    if (!handler_installed || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return NULL;
    void *low;
    size_t size;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);

    struct watch *watch =
        mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (watch == MAP_FAILED)
        return NULL;
    *watch = (struct watch){watch, (uintptr_t)low, size};
    sigaltstack(&(stack_t){.ss_sp = watch, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    return watch;
}

void team_overflow_unwatch(void *watch)
{
    if (!watch)
        return;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(watch, SIGNAL_STACK_SIZE);
}
