/* Runs one thread at a time: the one whose own clock is furthest behind. So the order of events depends on
 * the costs that caches.c charges, and not on the machine or its load. */
#ifndef OPENPOP_BENCHMARKS_TURNS_H
#define OPENPOP_BENCHMARKS_TURNS_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#define TURNS_MAX_WATCHED 16

/* When a line was last written. */
struct turns_version {
    uint64_t writes;
    uint64_t ns;
};

struct turns_thread {
    uint64_t ns;
    uint64_t checked_ns; /* when it last made sure that the turn is its own */
    uint64_t domain_bit;
    sem_t turn;

    /* What it has looked at since it last did anything else. */
    bool waits;
    uint64_t look_period_ns;
    unsigned watched_count;
    struct turns_watched {
        const volatile void *address;
        const struct turns_version *version;
        uint64_t writes;
        unsigned looks;
        uint64_t looked_ns;
    } watched[TURNS_MAX_WATCHED];
};

/* NULL until the thread has joined. */
extern _Thread_local struct turns_thread *turns_self __attribute__((tls_model("initial-exec")));

void turns_join(unsigned thread, unsigned threads, unsigned domain);

/* Lets the threads that are behind catch up. */
void turns_take(struct turns_thread *self);

/* The same before an atomic load. A thread that keeps seeing the same is spinning, and skips ahead to its
 * first look after a write. */
void turns_look(struct turns_thread *self, const volatile void *address, const struct turns_version *version);

/* Seeded, and below `limit`. */
uint64_t turns_random(uint64_t limit);

#endif
