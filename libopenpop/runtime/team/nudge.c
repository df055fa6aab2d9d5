#include "runtime/team/nudge.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/arch/registers.h"
#include "common/job/job.h"
#include "common/spin/sample.h"
#include "common/spin/spin.h"
#include "runtime/team/team.h"

/* Ignored by default, so one that is pending at exec does no harm. */
#define SIGNAL SIGURG
/* The kernel rounds this up to its tick. */
#define TICK_NS 1000000
/* Looks in a row that find work, before the thread is left alone. */
#define PATIENCE 16
/* Each false suspicion doubles the ticks to the next, up to this. */
#define MAX_TRUST 64

/* Shared with the thread's own signal handler only. */
static _Thread_local volatile struct {
    bool watched;
    int tick_timer;
    int look_timer;
    unsigned looks_left; /* 0 while only ticks come */
    unsigned trust;
    unsigned trusted_ticks;
} own;

/* The signal handler's alone. */
static _Thread_local struct {
    struct spin_spin spin;
    struct spin_sample glance;
} seen;

static pthread_key_t farewell;
static bool installed;
static _Atomic unsigned spins;

static void set_timer(int timer, long first_ns, long period_ns)
{
    struct itimerspec times = {.it_value.tv_nsec = first_ns, .it_interval.tv_nsec = period_ns};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

/* Returns how many more times to look. */
static unsigned judge(struct arch_registers now, bool is_tick)
{
    bool stayed = spin_is_near(now.pc, seen.spin.pc);
    bool spinning =
        spin_look(&seen.spin, now.pc, arch_registers_fold(now.digest, now.frame, now.frame_words));
    if (spinning || (!is_tick && seen.spin.found > 0))
        spin_sample_learn(&seen.glance, spinning);
    if (spinning) {
        own.trust = own.trusted_ticks = 0;
        atomic_fetch_add_explicit(&spins, 1, memory_order_relaxed);
        sched_yield();
        return PATIENCE;
    }
    if (!is_tick)
        return own.looks_left - 1;
    if (own.trusted_ticks > 0) {
        own.trusted_ticks--;
        return 0;
    }
    if (stayed)
        own.trusted_ticks = own.trust = BASE_MIN(2 * own.trust + 1, MAX_TRUST);
    return stayed;
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER || !own.watched)
        return;
    if (!team_current || team_level(team_current) == 0) {
        own.looks_left = 0;
        return;
    }
    int program_errno = errno;
    struct arch_registers now = arch_registers_of(&((const ucontext_t *)context)->uc_mcontext);
    own.looks_left = now.pc ? judge(now, own.looks_left == 0) : 0;
    if (own.looks_left > 0)
        set_timer(own.look_timer, spin_sample_delay_ns(&seen.glance), 0);
    errno = program_errno;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    team_nudge_watch(false);
}

/* A child inherits no timer. */
static void forget_in_child(void)
{
    own.watched = false;
    own.looks_left = 0;
}

static void install_handler(void)
{
    struct sigaction action;
    if (sigaction(SIGNAL, NULL, &action) != 0 || action.sa_handler != SIG_DFL ||
        pthread_key_create(&farewell, on_thread_exit) != 0)
        return;
    pthread_atfork(NULL, NULL, forget_in_child);
    action = (struct sigaction){.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    installed = sigaction(SIGNAL, &action, NULL) == 0;
}

/* -1 if the system refuses. */
static int create_timer(clockid_t clock)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
    event._sigev_un._tid = gettid();
    int timer;
    return syscall(SYS_timer_create, clock, &event, &timer) == 0 ? timer : -1;
}

static void stop_watching(void)
{
    own.watched = false;
    own.looks_left = 0;
    syscall(SYS_timer_delete, own.tick_timer);
    syscall(SYS_timer_delete, own.look_timer);
}

static void start_watching(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    if (!installed)
        return;
    own.tick_timer = create_timer(CLOCK_THREAD_CPUTIME_ID);
    own.look_timer = create_timer(CLOCK_MONOTONIC);
    if (own.tick_timer < 0 || own.look_timer < 0) {
        stop_watching();
        return;
    }
    own.watched = true;
    pthread_setspecific(farewell, &installed);
    set_timer(own.tick_timer, TICK_NS, TICK_NS);
}

void team_nudge_watch(bool on)
{
    if (job_current || on == own.watched)
        return;
    int program_errno = errno;
    if (on)
        start_watching();
    else
        stop_watching();
    errno = program_errno;
}

unsigned team_nudge_take_spins(void)
{
    if (atomic_load_explicit(&spins, memory_order_relaxed) == 0)
        return 0;
    return atomic_exchange_explicit(&spins, 0, memory_order_relaxed);
}

void team_nudge_rest(void)
{
    if (own.looks_left == 0)
        return;
    own.looks_left = 0;
    set_timer(own.look_timer, 0, 0);
}
