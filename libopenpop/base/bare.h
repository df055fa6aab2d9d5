/* What the cluster library has in place of libc: messages, memory, descriptors and a lock, all private to
 * the node. Any thread, signal handlers included. */
#ifndef OPENPOP_BASE_BARE_H
#define OPENPOP_BASE_BARE_H

#include "base/span.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Addresses that the kernel does not reach by itself, so the origin never gives them to the program. */
#define BASE_BARE_MEMORY UINT64_C(0x080000000000)
#define BASE_BARE_THREADS UINT64_C(0x090000000000)
#define BASE_BARE_ANCHORS UINT64_C(0x0a0000000000)
#define BASE_BARE_END UINT64_C(0x0b0000000000)

/* The status of base_bare_fatal, and the node that messages name. */
void base_bare_start(unsigned node, int failure_status);

/* Why a node ends. The process that started it reads them, so that a job has one message however many fail.
 */
struct base_bare_words {
    uint32_t second_hand; /* it only lost another node, which may know more */
    char text[1020];
};

/* From now on last words go to this place in a file, and not to standard error. */
void base_bare_divert(int descriptor, size_t offset);

/* These know %s, %d, %u, %ld, %lu and %lx. */
void base_bare_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void base_bare_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Last words, for a process that is about to die of a signal. */
void base_bare_explain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends this node because another is gone. */
_Noreturn void base_bare_lose(unsigned node);
/* Returns `result`, unless it is an error: then ends the job with "cannot `action`". */
long base_bare_check(long result, const char *action);

/* Zeroed, and backed only where touched. Sizes are rounded up to 64 KiB. */
void *base_bare_map(size_t size) __attribute__((returns_nonnull));
void base_bare_unmap(void *block, size_t size);
/* False if there is no memory. */
bool base_bare_map_at(uintptr_t address, size_t size);

/* Where the library itself lies. */
uintptr_t base_bare_own_start(void);
uintptr_t base_bare_own_end(void);

#define BASE_BARE_KEPT_MAX (SPAN_MAX_NODES + 8)
/* Moves a descriptor out of the program's way, closes it on exec and records it as ours. Only while the job
 * starts. */
int base_bare_keep(int descriptor);
/* The lowest of our descriptors that is at least `from`, or -1. */
int base_bare_next_kept(unsigned from);

struct base_bare_lock {
    _Atomic uint32_t state; /* 0 free, 1 held, 2 held with sleepers */
};

void base_bare_lock(struct base_bare_lock *lock);
void base_bare_unlock(struct base_bare_lock *lock);

#endif
