/* libopenpop-malloc.so: glibc's replaceable allocation functions, on the runtime's heap. It works before any
 * constructor has run. */
#include "runtime/heap/entries.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/* Linking would record the SONAME, which is the runtime's (see module.am), and so lose this library. */
static const char link_warning[] __attribute__((used, section(".gnu.warning.malloc"))) =
    "libopenpop-malloc.so has no effect when it is linked; name it in LD_PRELOAD";

/* From C23. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

static bool traced;

__attribute__((constructor)) static void ask_for_trace(void)
{
    traced = openpop_private_trace_open();
}

/* Without a trace, the call is still a jump. */
#define NEW(call, size)                                                                                      \
    (BASE_UNLIKELY(traced) ? openpop_private_trace_block(call, size, __builtin_return_address(0)) : (call))
#define OLD(block) (BASE_UNLIKELY(traced) ? openpop_private_trace_release(block) : (block))

/* The heap refuses SIZE_MAX. */
static size_t saturated_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

static void *resize(void *block, size_t size)
{
    if (!block || size)
        return openpop_private_realloc(block, size);
    openpop_private_free(block);
    return NULL;
}

/* As in glibc, an alignment that is not a power of two is rounded up to one. */
static void *align(size_t alignment, size_t size)
{
    if (alignment <= HEAP_ALIGNMENT)
        return openpop_private_alloc(size);
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return openpop_private_alloc_aligned((size_t)1 << (64 - __builtin_clzll(alignment - 1)), size);
}

/* glibc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

BASE_EXPORT void *malloc(size_t size)
{
    return NEW(openpop_private_alloc(size), size);
}

BASE_EXPORT void *calloc(size_t count, size_t size)
{
    return NEW(openpop_private_alloc_zeroed(saturated_product(count, size)), count * size);
}

BASE_EXPORT void *realloc(void *block, size_t size)
{
    return NEW(resize(OLD(block), size), size);
}

BASE_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    return NEW(resize(OLD(block), saturated_product(count, size)), count * size);
}

BASE_EXPORT void free(void *block)
{
    openpop_private_free(OLD(block));
}

BASE_EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    openpop_private_free(OLD(block));
}

BASE_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    (void)size;
    openpop_private_free(OLD(block));
}

BASE_EXPORT void *memalign(size_t alignment, size_t size)
{
    return NEW(align(alignment, size), size);
}

BASE_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return NEW(align(alignment, size), size);
}

BASE_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return EINVAL;
    void *block = NEW(align(alignment, size), size);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

BASE_EXPORT void *valloc(size_t size)
{
    return NEW(align((size_t)getpagesize(), size), size);
}

BASE_EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();
    return NEW(align(page, size > SIZE_MAX - page ? SIZE_MAX : BASE_ROUND_UP(size, page)), size);
}

BASE_EXPORT size_t malloc_usable_size(void *block)
{
    return openpop_private_usable_size(block);
}

BASE_EXPORT int malloc_trim(size_t pad)
{
    (void)pad;
    return openpop_private_trim();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
