/* The allocate clause and directives. */
#include "common/base/message.h"
#include "runtime/abi/allocator.h"
#include "runtime/abi/gomp/entry.h"
#include "runtime/sync/lock.h"

#include <search.h>

GOMP_ENTRY(void *, GOMP_alloc, size_t alignment, size_t size, uintptr_t handle)
{
    return abi_allocate_for_clause(alignment, size, handle);
}

GOMP_ENTRY(void, GOMP_free, void *block, uintptr_t handle)
{
    (void)handle;
    heap_allocator_free(block);
}

/* A Fortran scalar has no descriptor to say that it came from GOMP_alloc rather than malloc, so gfortran
 * notes such blocks here, and asks before it frees one. */
static struct sync_lock noted_lock;
static void *noted_blocks;

static int by_address(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

GOMP_ENTRY(void, GOMP_add_alloc, void *block)
{
    if (!block)
        return;
    sync_lock_acquire(&noted_lock);
    bool noted = tsearch(block, &noted_blocks, by_address) != NULL;
    sync_lock_release(&noted_lock);
    if (!noted)
        base_fatal("out of memory: cannot note a block of an allocators construct");
}

/* Also forgets the block. */
GOMP_ENTRY(bool, GOMP_is_alloc, void *block)
{
    sync_lock_acquire(&noted_lock);
    bool noted = tdelete(block, &noted_blocks, by_address) != NULL;
    sync_lock_release(&noted_lock);
    return noted;
}
