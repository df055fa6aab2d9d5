#include "node/process/watch.h"

#include "common/arch/registers.h"
#include "common/base/compiler.h"
#include "node/process/snare.h"
#include "node/thread/thread.h"
#include "node/transport/progress.h"

/* The kernel looks at CPU timers at its own tick, which may be rarer. */
#define TICK_NS 2000000
#define EAGER_NS 50000000

/* In the signal's value. */
enum {
    TICK = 0x0b0b7101,
    GLANCE
};

static bool create_timer(const struct thread *thread, clockid_t clock, int value, int *timer)
{
    struct sigevent event = {
        .sigev_value.sival_int = value, .sigev_signo = SIGSEGV, .sigev_notify = SIGEV_THREAD_ID};
    /* Older libcs have no name for this field. */
    event._sigev_un._tid = atomic_load(&thread->tid);
    return ARCH_RAW(SYS_timer_create, clock, &event, timer) == 0;
}

static void set_timer(int timer, uint64_t first_ns, uint64_t period_ns)
{
    struct itimerspec setting = {.it_value = arch_raw_timespec(first_ns),
                                 .it_interval = arch_raw_timespec(period_ns)};
    ARCH_RAW(SYS_timer_settime, timer, 0, &setting, NULL);
}

/* Without timers, as under a low RLIMIT_SIGPENDING, the thread is only slower. */
void process_watch_begin(struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    watch->ticked = false;
    if (!thread->enlisted || watch->has_tick_timer)
        return;
    watch->has_tick_timer = create_timer(thread, CLOCK_THREAD_CPUTIME_ID, TICK, &watch->tick_timer);
    if (watch->has_tick_timer)
        set_timer(watch->tick_timer, TICK_NS, TICK_NS);
}

void process_watch_rest(struct thread *thread)
{
    if (thread->watch.glancing)
        set_timer(thread->watch.glance_timer, 0, 0);
    thread->watch.glancing = false;
}

void process_watch_end(struct thread *thread)
{
    if (thread->watch.has_tick_timer)
        ARCH_RAW(SYS_timer_delete, thread->watch.tick_timer);
    if (thread->watch.has_glance_timer)
        ARCH_RAW(SYS_timer_delete, thread->watch.glance_timer);
    thread->watch = (struct thread_watch){0};
    thread->enlisted = 0;
}

bool process_watch_sent(const siginfo_t *info)
{
    return info->si_signo == SIGSEGV && info->si_code == SI_TIMER &&
           (info->si_value.sival_int == TICK || info->si_value.sival_int == GLANCE);
}

/* Most threads never need this timer, and those of nested regions are many. */
static void glance_soon(struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    if (!watch->has_glance_timer)
        watch->has_glance_timer = create_timer(thread, CLOCK_MONOTONIC, GLANCE, &watch->glance_timer);
    watch->glancing = watch->has_glance_timer;
    if (watch->glancing)
        set_timer(watch->glance_timer, spin_sample_delay_ns(&watch->glance), 0);
}

static uint64_t digest_of(const struct thread *thread, const struct arch_context *context)
{
    struct arch_registers now = arch_registers_of(&context->machine);
    uint64_t frame[ARCH_REGISTERS_MOST_FRAME_WORDS];
    if (!arch_copy_checked(frame, now.frame, now.frame_words * sizeof *frame))
        now.digest = arch_registers_fold(now.digest, frame, now.frame_words);
    /* An instruction that faults again and again stands still too. */
    return now.digest + thread->dsm.faults;
}

void process_watch_look(struct thread *thread, const siginfo_t *info, const struct arch_context *context)
{
    struct thread_watch *watch = &thread->watch;
    bool tick = info->si_value.sival_int == TICK;
    watch->ticked |= tick;
    watch->glancing &= tick;
    if (thread_is_in_library(thread, context) || !transport_progress_is_crowded())
        return;
    bool suspect = watch->spin.found > 0 || spin_is_near(arch_context_pc(context), watch->spin.pc);
    bool spinning = spin_look(&watch->spin, arch_context_pc(context), digest_of(thread, context));
    if (watch->eager_until && (spinning || !tick))
        spin_sample_learn(&watch->glance, spinning);
    if (spinning) {
        process_snare_lay(arch_context_pc(context));
        process_watch_rest(thread);
        transport_progress_step_aside();
        watch->eager_until = arch_raw_now() + EAGER_NS;
    } else if (tick && suspect && !watch->glancing) {
        glance_soon(thread);
    }
}

bool process_watch_snared(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    uint64_t state = arch_context_digest(context) + arch_context_pc(context);
    bool stands_still = state == thread->watch.snared_state;
    enum process_snare_outcome outcome = process_snare_pass(info, context, stands_still);
    if (outcome == PROCESS_SNARE_NONE)
        return false;
    thread->watch.snared_state = state;
    if (outcome == PROCESS_SNARE_CAUGHT) {
        process_watch_rest(thread);
        transport_progress_step_aside();
    } else if (stands_still) {
        /* A thread that lost the CPU on its way to sleep is not counted, though it may have been woken. */
        ARCH_RAW(SYS_sched_yield);
    }
    return true;
}

void process_watch_resume(struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    if (!watch->eager_until || watch->glancing)
        return;
    if (arch_raw_now() < watch->eager_until)
        glance_soon(thread);
    else
        watch->eager_until = 0;
}
