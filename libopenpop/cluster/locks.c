#include "cluster/locks.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/space.h"
#include "os/maps.h"

#include <sys/mman.h>

/* The flags of an mlockall with MCL_FUTURE. The kernel is not told, for it would lock our own tables. */
static int future;

/* mlockall ignores pages that cannot be filled. */
static void populate(uint64_t start, uint64_t end, int flags)
{
    if (!(flags & MCL_ONFAULT))
        OS_RAW(SYS_mlock, start, end - start);
}

bool cluster_locks_apply(struct dsm_mapping *mapping)
{
    if (!future)
        return true;
    if (OS_RAW(SYS_mlock2, mapping->start, mapping->end - mapping->start, MLOCK_ONFAULT) != 0)
        return false;
    populate(mapping->start, mapping->end, future);
    mapping->flags |= DSM_LOCKED;
    return true;
}

static void mark(uint64_t start, uint64_t end, bool locked)
{
    dsm_space_mark(start, end, locked ? DSM_LOCKED : 0, DSM_LOCKED);
}

/* The code that each node has loaded stays where it is. */
static void withdraw(uint64_t start, uint64_t end, bool locks)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);)
        if (part.kind != DSM_LOADED && (locks || (part.flags & DSM_LOCKED)))
            dsm_space_withdraw(part.start, part.end);
}

/* A call that fails may have locked a part. Only for locked memory does this call fail with EBUSY. */
static void mark_as_found(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);)
        mark(part.start, part.end,
                           OS_RAW(SYS_msync, part.start, part.end - part.start, MS_INVALIDATE) == -EBUSY);
}

static long lock_range(long number, const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t start = BASE_ROUND_DOWN((uint64_t)arguments[0], dsm_page_size);
    uint64_t end = BASE_ROUND_UP((uint64_t)arguments[0] + (uint64_t)arguments[1], dsm_page_size);
    withdraw(start, end, number != SYS_munlock);
    long result = OS_RAW(number, arguments[0], arguments[1], arguments[2]);
    if (result == 0)
        mark(start, end, number != SYS_munlock);
    else
        mark_as_found(start, end);
    return result;
}

/* The kernel has locked every mapping, ours too, and filled none. */
static void finish_locking_all(int flags)
{
    size_t capacity = 64 + (size_t)base_bare_check(os_maps_read(NULL, 0), "read /proc/self/maps");
    struct os_mapping *mappings = base_bare_map(capacity * sizeof *mappings);
    size_t count = (size_t)base_bare_check(os_maps_read(mappings, capacity), "read /proc/self/maps");
    for (const struct os_mapping *each = mappings; each < mappings + BASE_MIN(count, capacity); each++) {
        if (each->start >= BASE_BARE_MEMORY && each->end <= BASE_BARE_END)
            OS_RAW(SYS_munlock, each->start, each->end - each->start);
        else
            populate(each->start, each->end, flags);
    }
    base_bare_unmap(mappings, capacity * sizeof *mappings);
    mark(0, UINT64_MAX, true);
}

static long lock_all(int flags)
{
    if (!(flags & (MCL_CURRENT | MCL_FUTURE)) || (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
        return -EINVAL;
    /* This tells whether the process may lock memory at all. */
    long result = OS_RAW(SYS_mlock, 0, 0);
    if (result == 0 && (flags & MCL_CURRENT)) {
        withdraw(0, UINT64_MAX, true);
        result = OS_RAW(SYS_mlockall, MCL_CURRENT | MCL_ONFAULT);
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
    return OS_RAW(SYS_munlockall);
}

long cluster_locks_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    dsm_space_begin(&thread->dsm);
    long result = number == SYS_mlockall     ? lock_all((int)arguments[0])
                  : number == SYS_munlockall ? unlock_all()
                                             : lock_range(number, arguments);
    dsm_space_end();
    return result;
}
