/* For programs that were built with a sanitizer, which sees the runtime's calls of libc but not its atomics.
 * Any thread. */
#ifndef OPENPOP_BASE_SANITIZER_H
#define OPENPOP_BASE_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/compiler.h"

#define BASE_SANITIZER_HOOK(name) __asm__(name) __attribute__((weak, visibility("default")))

void *base_any_valloc(size_t size) BASE_SANITIZER_HOOK("valloc");
void *base_libc_valloc(size_t size) BASE_SANITIZER_HOOK("__libc_valloc");
void base_tsan_release(const void *token) BASE_SANITIZER_HOOK("__tsan_release");
void base_tsan_acquire(const void *token) BASE_SANITIZER_HOOK("__tsan_acquire");
void base_msan_unpoison(const void *start, size_t size) BASE_SANITIZER_HOOK("__msan_unpoison");

/* For a runtime that is itself sanitized, where its code may run before the sanitizer's constructor. */
#if defined(__SANITIZE_ADDRESS__)
void base_sanitizer_init(void) BASE_SANITIZER_HOOK("__asan_init");
#define BASE_SANITIZER_START() base_sanitizer_init()
#elif defined(__SANITIZE_THREAD__)
void base_sanitizer_init(void) BASE_SANITIZER_HOOK("__tsan_init");
#define BASE_SANITIZER_START() base_sanitizer_init()
#else
#define BASE_SANITIZER_START() ((void)0)
#endif

/* Then memory for the program must come from malloc, to be checked and to be searched for pointers. A
 * sanitizer that GCC links in exports only what it replaces, so any replacement of malloc counts. */
static inline bool base_sanitizer_watches_malloc(void)
{
    void *(*volatile in_use)(size_t) = base_any_valloc;
    return in_use != base_libc_valloc;
}

/* ThreadSanitizer learns that what came before a release comes before what follows a later acquire of the
 * same token, which is any address. */
static inline void base_sanitizer_release(const void *token)
{
    if (BASE_UNLIKELY(base_tsan_release))
        base_tsan_release(token);
}

static inline void base_sanitizer_acquire(const void *token)
{
    if (BASE_UNLIKELY(base_tsan_acquire))
        base_tsan_acquire(token);
}

/* The token that every deferred task releases as it ends. One for all may hide a race, but invents none. */
#define BASE_SANITIZER_TASKS ((const void *)base_tsan_release)

/* MemorySanitizer learns that the runtime has written this part of the program's memory. */
static inline void base_sanitizer_written(const void *start, size_t size)
{
    if (BASE_UNLIKELY(base_msan_unpoison))
        base_msan_unpoison(start, size);
}

#endif
