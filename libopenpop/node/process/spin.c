#include "node/process/spin.h"

#include "common/arch/registers.h"
#include "node/space/files.h"
#include "node/transport/progress.h"

/* A yield that returns sooner has not let another thread work. */
#define MIN_TURN_NS 10000
#define MAX_FAILED_YIELDS 4
/* After so many needless ticks, a thread goes on with slow ones. They notice a lack of CPUs that began
 * unseen. */
#define MOST_NEEDLESS_TICKS 8
#define SLOW_TICK_NS 250000000

/* Written under the lock. */
static _Atomic bool ticks_are_required;
static _Atomic unsigned slow_threads;

static long call(long number, long first, long second, long third)
{
    return ARCH_SYSCALL(number, first, second, third, 0);
}

/* SIGSEGV is never blocked in a job. */
static const struct spin_system node_system = {.call = call, .signal = SIGSEGV, .tick_ns = 2000000};

/* Lock held. */
static void set_slow(struct thread *thread, bool slow)
{
    if (!thread || thread->ticks_slowly == slow)
        return;
    thread->ticks_slowly = slow;
    slow_threads += slow ? 1 : -1;
    spin_detector_set_tick(&thread->spin, slow ? SLOW_TICK_NS : node_system.tick_ns);
}

static void quicken(struct thread *thread)
{
    thread->needless_ticks = 0;
    if (!thread->ticks_slowly)
        return;
    transport_progress_lock();
    set_slow(thread, false);
    transport_progress_unlock();
}

static void quicken_all(void)
{
    if (!slow_threads)
        return;
    transport_progress_lock();
    for (uint32_t slot = 0; slow_threads && slot < thread_slot_count(); slot++)
        set_slow(thread_find(slot), false);
    transport_progress_unlock();
}

static bool awaits_placing(const struct thread *thread)
{
    return ticks_are_required && !thread->is_placed;
}

/* With memory that other processes share, ticks also look for robust mutexes (process_signal_catch_fatal). */
static void pace(struct thread *thread)
{
    if (awaits_placing(thread) || transport_progress_is_crowded() || space_files_any_shared) {
        quicken(thread);
    } else if (!thread->ticks_slowly && thread->spin.system &&
               ++thread->needless_ticks >= MOST_NEEDLESS_TICKS) {
        thread->needless_ticks = 0;
        transport_progress_lock();
        set_slow(thread, !awaits_placing(thread));
        transport_progress_unlock();
    }
}

void process_spin_require_ticks(bool required)
{
    ticks_are_required = required;
    for (uint32_t slot = 0; required && slot < thread_slot_count(); slot++) {
        struct thread *thread = thread_find(slot);
        if (thread) {
            thread->is_placed = false;
            set_slow(thread, false);
        }
    }
}

void process_spin_start(struct thread *thread)
{
    thread->ticked = false;
    if (!thread->team_number || transport_is_modelled)
        return;
    spin_detector_start(&thread->spin, &node_system);
    thread->is_placed = false;
    if (ticks_are_required)
        quicken(thread);
    if (thread->assigned_node == transport_node && transport_progress_is_crowded())
        quicken_all();
}

void process_spin_stop(struct thread *thread)
{
    if (!thread->spin.system)
        return;
    /* The lock waits for any other thread that is setting the timer. */
    transport_progress_lock();
    set_slow(thread, false);
    spin_detector_stop(&thread->spin);
    transport_progress_unlock();
}

void process_spin_resume(struct thread *thread)
{
    if (thread->ticks_slowly && thread_in_job && (transport_progress_is_crowded() || space_files_any_shared))
        quicken(thread);
    spin_detector_resume(&thread->spin);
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
    quicken_all();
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
    /* Inside the library the thread may hold the lock. */
    if (signal == SPIN_TICK && !thread_is_in_library(thread, context))
        pace(thread);
    if (thread_is_in_library(thread, context) || !transport_progress_is_crowded())
        spin_detector_skip(&thread->spin, signal);
    else if (spin_detector_sample(&thread->spin, signal, arch_context_pc(context),
                                  digest_of(thread, context)))
        give_up_cpu();
    return true;
}
