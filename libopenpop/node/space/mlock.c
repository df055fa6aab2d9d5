#include "node/space/mlock.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/maps.h"
#include "node/space/space.h"

#include <sys/mman.h>

/* The flags of an mlockall with MCL_FUTURE. The kernel is not told, because it would lock our tables too. */
static int future;

/* mlockall ignores pages that cannot be filled. */
static void populate(uint64_t start, uint64_t end, int flags)
{
    if (!(flags & MCL_ONFAULT))
        ARCH_SYSCALL(SYS_mlock, start, end - start);
}

bool space_mlock_apply(struct coherence_mapping *mapping)
{
    if (!future)
        return true;
    if (ARCH_SYSCALL(SYS_mlock2, mapping->start, mapping->end - mapping->start, MLOCK_ONFAULT) != 0)
        return false;
    populate(mapping->start, mapping->end, future);
    mapping->flags |= COHERENCE_LOCKED;
    return true;
}

static void mark(uint64_t start, uint64_t end, bool locked)
{
    space_mark(start, end, locked ? COHERENCE_LOCKED : 0, COHERENCE_LOCKED);
}

/* The code that each node has loaded stays where it is. */
static void withdraw(uint64_t start, uint64_t end, bool locks)
{
    for (struct coherence_mapping part; space_next(&start, end, &part);)
        if (part.kind != COHERENCE_LOADED && (locks || (part.flags & COHERENCE_LOCKED)))
            space_withdraw(part.start, part.end);
}

/* An mlock that fails may have locked a part. msync shows which: it fails with EBUSY on locked memory. */
static void mark_as_found(uint64_t start, uint64_t end)
{
    for (struct coherence_mapping part; space_next(&start, end, &part);)
        mark(part.start, part.end,
             ARCH_SYSCALL(SYS_msync, part.start, part.end - part.start, MS_INVALIDATE) == -EBUSY);
}

static long lock_range(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uint64_t start = BASE_ROUND_DOWN((uint64_t)arguments[0], coherence_page_size);
    uint64_t end = BASE_ROUND_UP((uint64_t)arguments[0] + (uint64_t)arguments[1], coherence_page_size);
    withdraw(start, end, number != SYS_munlock);
    long result = ARCH_SYSCALL(number, arguments[0], arguments[1], arguments[2]);
    if (result == 0)
        mark(start, end, number != SYS_munlock);
    else
        mark_as_found(start, end);
    return result;
}

/* The kernel has locked every mapping, ours too, and filled none. */
static void finish_locking_all(int flags)
{
    size_t capacity = 64 + (size_t)freestanding_check(linux_maps_read(NULL, 0), "read /proc/self/maps");
    struct linux_mapping *mappings = freestanding_map(capacity * sizeof *mappings);
    size_t count = (size_t)freestanding_check(linux_maps_read(mappings, capacity), "read /proc/self/maps");
    for (const struct linux_mapping *each = mappings; each < mappings + BASE_MIN(count, capacity); each++) {
        if (each->start >= FREESTANDING_MEMORY && each->end <= FREESTANDING_END)
            ARCH_SYSCALL(SYS_munlock, each->start, each->end - each->start);
        else
            populate(each->start, each->end, flags);
    }
    freestanding_unmap(mappings, capacity * sizeof *mappings);
    mark(0, UINT64_MAX, true);
}

static long lock_all(int flags)
{
    if (!(flags & (MCL_CURRENT | MCL_FUTURE)) || (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
        return -EINVAL;
    /* This tells whether the process may lock memory at all. */
    long result = ARCH_SYSCALL(SYS_mlock, 0, 0);
    if (result == 0 && (flags & MCL_CURRENT)) {
        withdraw(0, UINT64_MAX, true);
        result = ARCH_SYSCALL(SYS_mlockall, MCL_CURRENT | MCL_ONFAULT);
        if (result == 0)
            finish_locking_all(flags);
    }
    if (result == 0)
        future = flags & MCL_FUTURE ? flags : 0;
    return result;
}

static long unlock_all(void)
{
    future = 0;
    withdraw(0, UINT64_MAX, false);
    mark(0, UINT64_MAX, false);
    return ARCH_SYSCALL(SYS_munlockall);
}

long space_mlock_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    space_begin(&thread->coherence);
    long result = number == SYS_mlockall     ? lock_all((int)arguments[0])
                  : number == SYS_munlockall ? unlock_all()
                                             : lock_range(number, arguments);
    space_end();
    return result;
}
