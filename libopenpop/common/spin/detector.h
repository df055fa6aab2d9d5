/* The spin detector finds a thread that busy-waits in the program's own code, so that it can yield its CPU to
 * the thread that it waits for. Freestanding. Only a detector's own thread, or a signal handler on that
 * thread, may call it.
 *
 * A timer on the thread's CPU time sends it a signal at each kernel tick, and the handler samples its
 * registers. If two samples in a row are equal, the thread spins. Ticks are milliseconds apart, so once the
 * thread is suspect, a timer on the wall clock takes follow-up samples in between. Only that second timer can
 * interrupt a blocking system call. */
#ifndef OPENPOP_SPIN_DETECTOR_H
#define OPENPOP_SPIN_DETECTOR_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define SPIN_MAX_LOOPS 8

/* What differs between the runtime and the node library. */
struct spin_system {
    /* Makes a system call, whose result is negative if it fails. */
    long (*call)(long number, long first, long second, long third);
    int signal;
    long tick_ns;
};

/* Zero it before the first start. What it has learnt lasts from a stop to the next start. */
struct spin_detector {
    const struct spin_system *system; /* NULL while it is stopped */
    int tid;
    int tick_timer;
    int follow_up_timer; /* -1 until it is needed */
    bool follow_up_armed;
    unsigned follow_ups_left;

    /* A thread that works in a short loop is suspect at every tick, so follow-ups back off. In ticks. */
    unsigned backoff, backoff_left;

    /* A turn is the thread's work between two spins. */
    uint32_t first_delay_ns; /* of a turn's first follow-up */
    uint32_t turn_ns;        /* the delays of this turn so far */

    /* The last sample. `pc` is 0 if the thread has yielded since. */
    uintptr_t pc;
    uint64_t digest;

    unsigned loops_found;
    struct spin_loop {
        uintptr_t pc;
        unsigned trust, trust_left; /* samples in this loop that count as spins without a second one */
    } loops[SPIN_MAX_LOOPS];
};

/* Does nothing if the detector runs already, or if the system refuses a timer. */
void spin_detector_start(struct spin_detector *detector, const struct spin_system *system);
void spin_detector_stop(struct spin_detector *detector);
/* Changes the time between ticks, to less than a second. Any thread, while the detector runs. */
void spin_detector_set_tick(const struct spin_detector *detector, long tick_ns);

enum spin_signal {
    SPIN_NO_SIGNAL,
    /* The values that the timers send, which a program is unlikely to use. */
    SPIN_TICK = 0x0b0b7101,
    SPIN_FOLLOW_UP,
};

static inline enum spin_signal spin_signal_of(const siginfo_t *info)
{
    int value = info->si_code == SI_TIMER ? info->si_value.sival_int : 0;
    return value == SPIN_TICK || value == SPIN_FOLLOW_UP ? (enum spin_signal)value : SPIN_NO_SIGNAL;
}

/* The handler passes each signal to one of these two. `digest` is a hash of the registers and of the top of
 * the stack. If the result is true, the thread spins and should yield. */
bool spin_detector_sample(struct spin_detector *detector, enum spin_signal signal, uintptr_t pc,
                          uint64_t digest);
void spin_detector_skip(struct spin_detector *detector, enum spin_signal signal);

/* Arms the follow-up timer if a follow-up is due. Call it before returning to the program's code. */
void spin_detector_resume(struct spin_detector *detector);
/* Disarms it. Call it before anything that may block. */
void spin_detector_pause(struct spin_detector *detector);

#endif
