/* Counts the transfers of cache lines between domains, in code that was built with -fsanitize=thread.
 *
 * A few CPUs would run many threads in long slices, and hide most of their contention. So the threads take
 * turns, by clocks of their own, as if each had a CPU: see turns.h. They must spin, and never sleep. */
#ifndef OPENPOP_BENCHMARKS_CACHES_H
#define OPENPOP_BENCHMARKS_CACHES_H

#include <stdint.h>

#define CACHES_MAX_THREADS 1024
#define CACHES_MAX_DOMAINS 64

/* Returns when all `threads` have called it. They take turns from then on, until the process ends. */
void caches_join(unsigned thread, unsigned threads, unsigned domain);

/* The accesses so far that fetched a line from another domain, or took that domain's copy away. */
uint64_t caches_transfers(void);

/* Stands for work on private data, of a random length up to `most_ns`. */
void caches_work(unsigned most_ns);

/* The counted runtime is compiled with this in place of the pause instruction. */
void caches_pause(void);

#endif
