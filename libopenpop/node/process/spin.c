#include "node/process/spin.h"

#include "common/arch/registers.h"
#include "node/transport/progress.h"

/* A yield that returns sooner has not let another thread work. */
#define MIN_TURN_NS 10000
#define MAX_FAILED_YIELDS 4

static long call(long number, long first, long second, long third)
{
    return ARCH_SYSCALL(number, first, second, third, 0);
}

/* SIGSEGV is never blocked in a job. */
static const struct spin_system node_system = {.call = call, .signal = SIGSEGV, .tick_ns = 2000000};

void process_spin_start(struct thread *thread)
{
    thread->ticked = false;
    if (thread->team_number && !transport_is_modelled)
        spin_detector_start(&thread->spin, &node_system);
}

static uint64_t digest_of(const struct thread *thread, const struct arch_context *context)
{
    struct arch_registers now = arch_registers_of(&context->machine);
    uint64_t frame[ARCH_REGISTERS_MOST_FRAME_WORDS];
    if (!arch_copy_checked(frame, now.frame, now.frame_words * sizeof *frame))
        now.digest = arch_registers_fold(now.digest, frame, now.frame_words);
    /* An instruction that faults repeatedly also leaves the registers unchanged, but it is not a spin. */
    return now.digest + thread->coherence.faults;
}

/* A yield is the cheapest hand-off, but the kernel may keep picking the same thread, which then has to sleep.
 */
static void give_up_cpu(void)
{
    static _Atomic unsigned failed_yields;
    uint64_t before = arch_now_ns();
    ARCH_SYSCALL(SYS_sched_yield);
    if (arch_now_ns() - before >= MIN_TURN_NS)
        failed_yields = 0;
    else if (++failed_yields >= MAX_FAILED_YIELDS)
        transport_progress_yield();
}

void process_spin_enter_model(const struct thread *thread, const siginfo_t *info,
                              const struct arch_context *context)
{
    if (info->si_signo == node_system.signal && spin_signal_of(info) != SPIN_NO_SIGNAL)
        transport_model_enter(TRANSPORT_MODEL_TICK, digest_of(thread, context));
    else
        transport_model_enter(TRANSPORT_MODEL_TRAP, 0);
}

bool process_spin_sample(struct thread *thread, const siginfo_t *info, const struct arch_context *context)
{
    enum spin_signal signal = spin_signal_of(info);
    if (info->si_signo != node_system.signal || signal == SPIN_NO_SIGNAL)
        return false;
    thread->ticked |= signal == SPIN_TICK;
    if (thread_is_in_library(thread, context) || !transport_progress_is_crowded())
        spin_detector_skip(&thread->spin, signal);
    else if (spin_detector_sample(&thread->spin, signal, arch_context_pc(context),
                                  digest_of(thread, context)))
        give_up_cpu();
    return true;
}
