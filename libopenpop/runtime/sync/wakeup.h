/* How long a waiting thread stays awake, which follows from how long a sleeping one takes to wake. Any
 * thread.
 *
 * Without a calibration the program's own wake-ups are timed, so a program that never sleeps pays nothing. */
#ifndef OPENPOP_SYNC_WAKEUP_H
#define OPENPOP_SYNC_WAKEUP_H

#include <stdbool.h>
#include <stdint.h>

/* An estimate is made from each so many wake-ups. */
#define SYNC_WAKEUP_SAMPLES 16

struct sync_wakeup {
    uint64_t awake_ns;
    uint64_t latency_ns; /* nine in ten wake-ups take no longer; 0 until it has been estimated */
    bool calibrated;
};

struct sync_wakeup sync_wakeup_known(void);

/* The time to stay awake that suits such a latency. Pure. */
uint64_t sync_wakeup_awake_ns_for(uint64_t latency_ns);

/* Ends the estimates. */
void sync_wakeup_calibrate(uint64_t awake_ns);

/* A thread is about to wake those that sleep on `word`; a thread that slept on it has been woken. */
void sync_wakeup_sent(const void *word, uint64_t now_ns);
void sync_wakeup_came(const void *word, uint64_t now_ns);

#endif
