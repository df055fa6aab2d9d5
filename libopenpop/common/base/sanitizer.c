/* Keeps the runtime itself out of a sanitizer's way. */
#include "common/base/sanitizer.h"

#include <sys/types.h>

/* A shared AddressSanitizer refuses to start behind a preload, lest that replace malloc. This library does
 * not. ASAN_OPTIONS overrides the answer, and so does a program's own definition. */
__attribute__((visibility("default"))) const char *base_asan_options(void) __asm__("__asan_default_options");

/* It is called before the sanitizer is ready. */
__attribute__((no_sanitize("address"))) const char *base_asan_options(void)
{
    return "verify_asan_link_order=0";
}

void base_tsan_ignore(const char *file, int line) BASE_SANITIZER_HOOK("AnnotateIgnoreWritesBegin");
void base_tsan_heed(const char *file, int line) BASE_SANITIZER_HOOK("AnnotateIgnoreWritesEnd");

/* A runtime that is itself built with ThreadSanitizer shows it its atomics too. */
#ifdef __SANITIZE_THREAD__
#define HIDES_CALLS false
#else
#define HIDES_CALLS BASE_UNLIKELY(base_tsan_ignore)
#endif

/* The linker sends the runtime's calls of `name` here (--wrap). ThreadSanitizer would take what they read and
 * write for races. Without it, the call is a test and a jump. */
#define HIDE(name, parameters, arguments)                                                                    \
    void *real_##name parameters __asm__("__real_" #name) __attribute__((visibility("default")));            \
    __attribute__((noinline, cold)) static void *hide_##name parameters                                      \
    {                                                                                                        \
        base_tsan_ignore(__FILE__, __LINE__);                                                                \
        void *result = real_##name arguments;                                                                \
        base_tsan_heed(__FILE__, __LINE__);                                                                  \
        return result;                                                                                       \
    }                                                                                                        \
    void *base_wrapped_##name parameters __asm__("__wrap_" #name);                                           \
    void *base_wrapped_##name parameters                                                                     \
    {                                                                                                        \
        return HIDES_CALLS ? hide_##name arguments : real_##name arguments;                                  \
    }

HIDE(memcpy, (void *to, const void *from, size_t size), (to, from, size))
HIDE(memmove, (void *to, const void *from, size_t size), (to, from, size))
HIDE(memset, (void *to, int byte, size_t size), (to, byte, size))
HIDE(malloc, (size_t size), (size))
HIDE(calloc, (size_t count, size_t size), (count, size))
HIDE(reallocarray, (void *block, size_t count, size_t size), (block, count, size))
HIDE(mmap, (void *at, size_t size, int protection, int flags, int file, off_t offset),
     (at, size, protection, flags, file, offset))
/* Its callers read no result. */
HIDE(free, (void *block), (block))
