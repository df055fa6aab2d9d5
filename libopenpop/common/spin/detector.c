#include "common/spin/detector.h"

#include <sys/syscall.h>
#include <time.h>

#include "common/base/compiler.h"

/* The longest spin loop, in bytes of code. */
#define LOOP_BYTES 24
#define MAX_TRUST 1024
/* Follow-ups end after this many samples in a row have found no spin. */
#define FOLLOW_UPS 18
#define MAX_BACKOFF 64
/* A sample costs up to 20 us on a virtual machine. */
#define MIN_DELAY_NS 20000U
#define MAX_DELAY_NS 1000000U

/* Returns -1 if the system refuses, as under a low RLIMIT_SIGPENDING. */
static int create_timer(const struct spin_system *system, int tid, clockid_t clock, enum spin_signal value)
{
    struct sigevent event = {
        .sigev_value.sival_int = (int)value, .sigev_signo = system->signal, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = tid; /* Older libcs have no other name for this field. */
    int timer = -1;
    return system->call(SYS_timer_create, clock, (long)&event, (long)&timer) == 0 ? timer : -1;
}

static void set_timer(const struct spin_system *system, int timer, long first_ns, long period_ns)
{
    struct itimerspec times = {.it_value.tv_nsec = first_ns, .it_interval.tv_nsec = period_ns};
    system->call(SYS_timer_settime, timer, 0, (long)&times);
}

void spin_detector_start(struct spin_detector *detector, const struct spin_system *system)
{
    if (detector->system)
        return;
    int tid = (int)system->call(SYS_gettid, 0, 0, 0);
    int timer = create_timer(system, tid, CLOCK_THREAD_CPUTIME_ID, SPIN_TICK);
    if (timer < 0)
        return;
    detector->system = system;
    detector->tid = tid;
    detector->tick_timer = timer;
    detector->follow_up_timer = -1;
    detector->first_delay_ns = BASE_MAX(detector->first_delay_ns, MIN_DELAY_NS);
    set_timer(system, timer, system->tick_ns, system->tick_ns);
}

void spin_detector_stop(struct spin_detector *detector)
{
    const struct spin_system *system = detector->system;
    if (!system)
        return;
    /* First, so that a signal in between does not create or arm a timer. */
    detector->system = NULL;
    system->call(SYS_timer_delete, detector->tick_timer, 0, 0);
    if (detector->follow_up_timer >= 0)
        system->call(SYS_timer_delete, detector->follow_up_timer, 0, 0);
    detector->follow_up_armed = false;
    detector->follow_ups_left = 0;
}

void spin_detector_set_tick(const struct spin_detector *detector, long tick_ns)
{
    set_timer(detector->system, detector->tick_timer, tick_ns, tick_ns);
}

static bool in_same_loop(uintptr_t a, uintptr_t b)
{
    return a - b + LOOP_BYTES <= (uintptr_t)2 * LOOP_BYTES;
}

/* After two equal samples in a loop, a single one there counts as a spin. But a thread that had no CPU
 * between two samples also looks unchanged. So the trust in a loop runs out, and doubles when it is
 * confirmed.
 */
static bool is_spinning(struct spin_detector *detector, uintptr_t pc, uint64_t digest)
{
    struct spin_loop *loop = detector->loops, *end = loop + SPIN_MAX_LOOPS;
    while (loop < end && !in_same_loop(pc, loop->pc))
        loop++;
    if (loop < end && loop->trust_left > 0) {
        loop->trust_left--;
        return true;
    }
    if (!in_same_loop(pc, detector->pc))
        return false;
    if (digest != detector->digest) {
        if (loop < end)
            loop->trust = 0;
        return false;
    }
    if (loop == end) {
        loop = &detector->loops[detector->loops_found++ % SPIN_MAX_LOOPS];
        *loop = (struct spin_loop){.pc = pc};
    }
    loop->trust_left = loop->trust = BASE_MIN(2 * loop->trust + 2, MAX_TRUST);
    return true;
}

/* A turn that outlasts the first delay is most likely about to end. Later follow-ups grow rarer. */
static uint32_t next_delay_ns(const struct spin_detector *detector)
{
    uint32_t first_ns = detector->first_delay_ns;
    if (detector->turn_ns == 0)
        return first_ns;
    return BASE_MAX(first_ns / 8 + (detector->turn_ns - BASE_MIN(first_ns, detector->turn_ns)) / 2,
                    MIN_DELAY_NS);
}

/* An early sample is wasted, and a late one lets the thread spin. Turns tend to be alike, so the first delay
 * takes one step down or two up. It settles at the time by which two turns in three are over. */
static void learn_turn_length(struct spin_detector *detector, bool spinning)
{
    uint32_t delay_ns = next_delay_ns(detector), step = delay_ns / 48;
    if (detector->turn_ns == 0)
        detector->first_delay_ns =
            spinning ? BASE_MAX(delay_ns - step, MIN_DELAY_NS) : BASE_MIN(delay_ns + 2 * step, MAX_DELAY_NS);
    detector->turn_ns = spinning ? 0 : BASE_MIN(detector->turn_ns + delay_ns, 2 * MAX_DELAY_NS);
}

/* For a tick that has found no spin. A thread in the same loop as at the last sample gets one follow-up. */
static void consider_follow_up(struct spin_detector *detector, bool same_loop)
{
    if (detector->backoff_left > 0) {
        detector->backoff_left--;
    } else if (same_loop) {
        detector->backoff_left = detector->backoff = BASE_MIN(2 * detector->backoff + 1, MAX_BACKOFF);
        detector->follow_ups_left = 1;
    }
}

void spin_detector_skip(struct spin_detector *detector, enum spin_signal signal)
{
    if (signal == SPIN_FOLLOW_UP)
        detector->follow_up_armed = false;
    if (detector->follow_ups_left > 0)
        detector->follow_ups_left--;
}

bool spin_detector_sample(struct spin_detector *detector, enum spin_signal signal, uintptr_t pc,
                          uint64_t digest)
{
    if (!detector->system)
        return false;
    spin_detector_skip(detector, signal);
    bool spinning = is_spinning(detector, pc, digest);
    if (spinning || (signal == SPIN_FOLLOW_UP && detector->loops_found > 0))
        learn_turn_length(detector, spinning);
    if (spinning) {
        detector->backoff_left = detector->backoff = 0;
        detector->follow_ups_left = FOLLOW_UPS;
        spin_detector_pause(detector);
    } else if (signal == SPIN_TICK && detector->follow_ups_left == 0) {
        consider_follow_up(detector, in_same_loop(pc, detector->pc));
    }
    detector->pc = spinning ? 0 : pc;
    detector->digest = digest;
    return spinning;
}

void spin_detector_resume(struct spin_detector *detector)
{
    const struct spin_system *system = detector->system;
    if (detector->follow_ups_left == 0 || detector->follow_up_armed || !system)
        return;
    if (detector->follow_up_timer < 0)
        detector->follow_up_timer = create_timer(system, detector->tid, CLOCK_MONOTONIC, SPIN_FOLLOW_UP);
    if (detector->follow_up_timer < 0)
        return;
    detector->follow_up_armed = true;
    set_timer(system, detector->follow_up_timer, next_delay_ns(detector), 0);
}

void spin_detector_pause(struct spin_detector *detector)
{
    if (!detector->follow_up_armed)
        return;
    detector->follow_up_armed = false;
    set_timer(detector->system, detector->follow_up_timer, 0, 0);
}
