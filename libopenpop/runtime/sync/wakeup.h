/* How long a waiting thread stays awake, which follows from how long a sleeping one takes to wake. Any
 * thread.
 *
 * Without a calibration the program's own wake-ups are timed, so a program that never sleeps pays nothing. */
#ifndef OPENPOP_SYNC_WAKEUP_H
#define OPENPOP_SYNC_WAKEUP_H

#include <stdbool.h>
#include <stdint.h>

/* The number of wake-ups in each estimate. */
#define SYNC_WAKEUP_SAMPLES 16

struct sync_wakeup {
    uint64_t awake_ns;
    uint64_t latency_ns; /* nine in ten wake-ups take no longer; 0 until it has been estimated */
    bool calibrated;
};

struct sync_wakeup sync_wakeup_known(void);

/* The time to stay awake that suits such a latency. Pure. */
uint64_t sync_wakeup_awake_ns_for(uint64_t latency_ns);

/* Sets the time to stay awake, and turns estimation off. */
void sync_wakeup_calibrate(uint64_t awake_ns);

/* Call the first before waking the sleepers on `word`, and the second in a thread that has been woken. */
void sync_wakeup_sent(const void *word, uint64_t now_ns);
void sync_wakeup_came(const void *word, uint64_t now_ns);

#endif
