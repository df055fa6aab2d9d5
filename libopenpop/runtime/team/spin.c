#include "runtime/team/spin.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "common/arch/registers.h"
#include "common/job/job.h"
#include "common/spin/detector.h"
#include "runtime/team/team.h"

static _Thread_local struct spin_detector detector;
static pthread_key_t exit_key;
static bool handler_installed;
static _Atomic unsigned spin_count;

static long call(long number, long first, long second, long third)
{
    int program_errno = errno;
    long result = syscall(number, first, second, third, 0L);
    errno = program_errno;
    return result;
}

/* SIGURG is ignored by default, so one that is pending at exec does no harm. */
static const struct spin_system runtime_system = {.call = call, .signal = SIGURG, .tick_ns = 1000000};

static void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    enum spin_signal signal = spin_signal_of(info);
    if (signal == SPIN_NO_SIGNAL)
        return;
    struct arch_registers now = arch_registers_of(&((const ucontext_t *)context)->uc_mcontext);
    if (!team_current || team_level(team_current) == 0 || now.pc == 0) {
        spin_detector_skip(&detector, signal);
        return;
    }
    uint64_t digest = arch_registers_fold(now.digest, now.frame, now.frame_words);
    if (spin_detector_sample(&detector, signal, now.pc, digest)) {
        atomic_fetch_add_explicit(&spin_count, 1, memory_order_relaxed);
        sched_yield();
    }
    spin_detector_resume(&detector);
}

static void on_thread_exit(void *own_detector)
{
    spin_detector_stop(own_detector);
}

/* A child inherits no timers. */
static void after_fork_in_child(void)
{
    detector = (struct spin_detector){0};
}

static void install_handler(void)
{
    struct sigaction action;
    if (sigaction(runtime_system.signal, NULL, &action) != 0 || action.sa_handler != SIG_DFL ||
        pthread_key_create(&exit_key, on_thread_exit) != 0)
        return;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    action = (struct sigaction){.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    handler_installed = sigaction(runtime_system.signal, &action, NULL) == 0;
}

void team_spin_detect(bool on)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!on || job_current) {
        spin_detector_stop(&detector);
        return;
    }
    pthread_once(&once, install_handler);
    if (handler_installed && pthread_setspecific(exit_key, &detector) == 0)
        spin_detector_start(&detector, &runtime_system);
}

void team_spin_pause(void)
{
    spin_detector_pause(&detector);
}

unsigned team_spin_take_count(void)
{
    if (atomic_load_explicit(&spin_count, memory_order_relaxed) == 0)
        return 0;
    return atomic_exchange_explicit(&spin_count, 0, memory_order_relaxed);
}
