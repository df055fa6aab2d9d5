#include "tools/predict/overheads.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "tools/command/command.h"

#define SAMPLES 101

static sigjmp_buf before_fault;
static volatile char *absent;
static volatile sig_atomic_t has_ticked;
static timer_t timer;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    if (info->si_code != SI_TIMER)
        siglongjmp(before_fault, 1);
    has_ticked = true;
}

/* Restoring the mask stands in for the return from the handler. */
static uint64_t time_trap(void)
{
    static uint64_t began;
    if (!sigsetjmp(before_fault, true)) {
        began = base_clock_ns();
        *absent = 1;
    }
    return base_clock_ns() - began;
}

/* The gap that a timer's signal leaves between two readings of the clock. */
static uint64_t time_interrupt(void)
{
    has_ticked = false;
    uint64_t earlier = base_clock_ns(), last = earlier;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MODEL_LEAST_SLACK_NS}, NULL);
    while (!has_ticked) {
        earlier = last;
        last = base_clock_ns();
    }
    return base_clock_ns() - earlier;
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t median_of(uint64_t (*measure)(void))
{
    uint64_t samples[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++)
        samples[i] = measure();
    qsort(samples, SAMPLES, sizeof *samples, by_value);
    return samples[SAMPLES / 2];
}

void predict_overheads_measure(struct model_cluster *cluster)
{
    absent = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSEGV};
    if (absent == MAP_FAILED || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        COMMAND_FAIL("cannot make the timer that a prediction needs: %s", strerror(errno));
    struct sigaction usual_action;
    sigset_t only, usual_mask;
    sigemptyset(&only);
    sigaddset(&only, SIGSEGV);
    sigprocmask(SIG_UNBLOCK, &only, &usual_mask);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, &usual_action);

    cluster->trap_ns = median_of(time_trap);
    cluster->interrupt_ns = median_of(time_interrupt);

    sigaction(SIGSEGV, &usual_action, NULL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    timer_delete(timer);
    munmap((void *)absent, 1);
}
