/* Tells AddressSanitizer which bytes belong to live blocks; nothing in other builds. Any thread.
 * ThreadSanitizer needs no help: a block changes threads only through atomics that it sees. */
#ifndef OPENPOP_HEAP_SANITIZER_H
#define OPENPOP_HEAP_SANITIZER_H

#include <stddef.h>

#ifdef __has_feature
#define HEAP_HAS_FEATURE(name) __has_feature(name)
#else
#define HEAP_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HEAP_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define HEAP_ASAN 1
#define HEAP_TELL_ASAN(call, start, size) call(start, size)
#else
#define HEAP_ASAN 0
#define HEAP_TELL_ASAN(call, start, size) ((void)(start), (void)(size))
#endif

#if HEAP_ASAN || defined(__SANITIZE_THREAD__) || HEAP_HAS_FEATURE(thread_sanitizer)
#define HEAP_SANITIZED 1
#else
#define HEAP_SANITIZED 0
#endif

/* For a function that reads or writes the links inside free blocks. */
#define HEAP_TOUCHES_FREE_BLOCKS __attribute__((no_sanitize_address))

static inline void heap_sanitizer_allow(const void *start, size_t size)
{
    HEAP_TELL_ASAN(__asan_unpoison_memory_region, start, size);
}

static inline void heap_sanitizer_forbid(const void *start, size_t size)
{
    HEAP_TELL_ASAN(__asan_poison_memory_region, start, size);
}

/* A block may hold the only pointer to memory from malloc, so the leak checker must scan it. */
static inline void heap_sanitizer_mapped(const void *start, size_t size)
{
    HEAP_TELL_ASAN(__lsan_register_root_region, start, size);
}

static inline void heap_sanitizer_unmapping(const void *start, size_t size)
{
    HEAP_TELL_ASAN(__lsan_unregister_root_region, start, size);
    heap_sanitizer_allow(start, size);
}

#endif
