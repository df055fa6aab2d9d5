/* What the node library has in place of libc: messages, memory, descriptors and a lock, all private to
 * the node. Any thread, signal handlers included. */
#ifndef OPENPOP_FREESTANDING_FREESTANDING_H
#define OPENPOP_FREESTANDING_FREESTANDING_H

#include "common/job/job.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The library's own address ranges: its tables, its threads' descriptors, and node-local memory. The kernel
 * never chooses these addresses for the program. */
#define FREESTANDING_MEMORY UINT64_C(0x080000000000)
#define FREESTANDING_THREADS UINT64_C(0x090000000000)
#define FREESTANDING_NODE_LOCAL UINT64_C(0x0a0000000000)
#define FREESTANDING_END UINT64_C(0x0b0000000000)

/* Sets the node that messages name, and the exit status of freestanding_fatal. */
void freestanding_start(unsigned node, int failure_status);

/* Why a node failed. Its parent process reads this, so that a job prints one message however many fail. */
struct freestanding_failure {
    uint32_t is_secondary; /* it only lost another node, which may know more */
    char text[1020];
};

/* From now on a failure is recorded at this place in a file, and not written to standard error. */
void freestanding_record_failures(int descriptor, size_t offset);

/* These know %s, %d, %u, %ld, %lu and %lx. */
void freestanding_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void freestanding_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Reports a failure and returns, for a process that is about to die of a signal. */
void freestanding_report_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends this node because another is gone. */
_Noreturn void freestanding_fatal_lost_node(unsigned node);
/* Returns `result`, unless it is an error: then ends the job with "cannot `action`". */
long freestanding_check(long result, const char *action);

/* Zeroed, and backed only where touched. Sizes are rounded up to 64 KiB. */
void *freestanding_map(size_t size) __attribute__((returns_nonnull));
void freestanding_unmap(void *block, size_t size);
/* Moves a block, which may be NULL, into a larger one. */
void *freestanding_grow(void *block, size_t size, size_t new_size);
/* Returns addresses for freestanding_map_at. Each range follows the last. */
uintptr_t freestanding_reserve(size_t size);
/* False if there is no memory. */
bool freestanding_map_at(uintptr_t address, size_t size);

/* How many CPUs the calling thread may use. */
unsigned freestanding_cpu_count(void);

/* Where the library itself lies. */
uintptr_t freestanding_own_start(void);
uintptr_t freestanding_own_end(void);

/* Those that any job may need, those of RDMA devices included. */
#define FREESTANDING_KEPT_BASE 32
#define FREESTANDING_KEPT_MAX (JOB_MAX_NODES + 4 * JOB_MAX_SHARDS + FREESTANDING_KEPT_BASE)

struct freestanding_descriptors {
    int first, end;
};

/* Makes room for so many more than the base, before the first is kept. */
void freestanding_plan_descriptors(unsigned count);
/* The numbers that kept descriptors get. */
struct freestanding_descriptors freestanding_kept_range(void);
/* Moves a descriptor out of the program's way, closes it on exec and records it as ours. Only while the job
 * starts. */
int freestanding_keep(int descriptor);
/* The lowest of our descriptors that is at least `from`, or -1. */
int freestanding_next_kept(unsigned from);

/* A quotient with 32 bits after the point. Floating point would trap or set flags in the program's threads.
 */
static inline uint64_t freestanding_ratio(uint64_t numerator, uint64_t denominator)
{
    for (; numerator >> 32; numerator /= 2)
        denominator /= 2;
    return (numerator << 32) / (denominator ? denominator : 1);
}

static inline uint64_t freestanding_scale(uint64_t value, uint64_t ratio)
{
    return (uint64_t)(__extension__(unsigned __int128) value * ratio >> 32);
}

/* Adds to a count that has one writer at a time, and that any thread may read. */
static inline void freestanding_count(_Atomic uint64_t *count, uint64_t more)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

/* node/transport/progress.h gives the order of all these locks. */
struct freestanding_lock {
    _Atomic uint32_t state; /* 0 free, 1 held, 2 held with sleepers */
};

void freestanding_lock(struct freestanding_lock *lock);
bool freestanding_try_lock(struct freestanding_lock *lock);
void freestanding_unlock(struct freestanding_lock *lock);

#endif
