#include "cluster/memory.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/files.h"
#include "cluster/locks.h"
#include "cluster/snare.h"
#include "dsm/space.h"
#include "os/maps.h"
#include "os/remap.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/statfs.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

/* What libc's headers may lack. */
enum {
    PROTECTION_SEMAPHORE = 8,
    ADVICE_COLD = 20,
    ADVICE_PAGEOUT = 21,
    ADVICE_DONTNEED_LOCKED = 24,
    ADVICE_GUARD_INSTALL = 102,
    ADVICE_GUARD_REMOVE
};

static uint64_t whole_pages(uint64_t size)
{
    return BASE_ROUND_UP(size, dsm_page_size);
}

/* The kernel refuses any other range before it changes anything, so such a call can simply be passed on. */
static bool is_sound(uint64_t start, uint64_t size)
{
    return start % dsm_page_size == 0 && size && size <= ADDRESS_LIMIT && start <= ADDRESS_LIMIT - size;
}

static void refuse_our_addresses(uint64_t start, uint64_t size)
{
    if (start < BASE_BARE_END && start + size > BASE_BARE_MEMORY)
        base_bare_fatal(
            "the program uses the addresses at 0x%lx, which a job of several nodes needs; use one node",
            start);
}

static void prepare_to_remove(uint64_t start, uint64_t size)
{
    if (!is_sound(start, size))
        return;
    refuse_our_addresses(start, size);
    cluster_snare_make_way(start, size);
    dsm_space_stop(start, start + whole_pages(size));
}

static void withdraw(uint64_t start, uint64_t end)
{
    cluster_snare_make_way(start, end - start);
    dsm_space_withdraw(start, end);
}

static void forget(uint64_t start, uint64_t end)
{
    dsm_space_set((struct dsm_mapping){.start = start, .end = end});
    cluster_files_mark_shared(start, end, false);
}

/* False if mlockall asks for it to be locked, and that would pass the limit. */
static bool admit(struct dsm_mapping mapping)
{
    refuse_our_addresses(mapping.start, mapping.end - mapping.start);
    bool admitted = cluster_locks_apply(&mapping);
    mapping.kind = admitted ? mapping.kind : DSM_ABSENT;
    dsm_space_set(mapping);
    cluster_files_mark_shared(mapping.start, mapping.end, false);
    return admitted;
}

static bool has_huge_pages(int descriptor)
{
    struct statfs system = {0};
    OS_RAW(SYS_fstatfs, descriptor, &system);
    return system.f_type == HUGETLBFS_MAGIC;
}

static long map(const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t size = whole_pages((uint64_t)arguments[1]);
    int flags = (int)arguments[3], descriptor = (int)arguments[4];
    if (flags & MAP_FIXED)
        prepare_to_remove((uint64_t)arguments[0], size);
    long start = OS_RAW(SYS_mmap, arguments[0], arguments[1], arguments[2], flags, descriptor, arguments[5]);
    if (os_raw_failed(start))
        return start;
    struct dsm_mapping mapping = {.start = (uint64_t)start,
                                  .end = (uint64_t)start + size,
                                  .protection = (int)arguments[2] & (READ_WRITE | PROT_EXEC),
                                  .flags = flags & MAP_LOCKED ? DSM_LOCKED : 0};
    bool is_private = (flags & MAP_TYPE) == MAP_PRIVATE;
    uint32_t file = flags & MAP_ANONYMOUS ? 0 : cluster_files_identify(descriptor);
    if (file) {
        mapping.flags |= DSM_FILE;
        mapping.file_offset = (uint64_t)arguments[5] - mapping.start;
        /* That is how the loader maps a library. */
        mapping.file = flags & MAP_DENYWRITE ? 0 : file;
    }
    if (is_private && !(flags & (MAP_HUGETLB | MAP_GROWSDOWN)) &&
        ((flags & MAP_ANONYMOUS) || (file && !has_huge_pages(descriptor))))
        mapping.kind = DSM_LOCAL;
    if (!admit(mapping)) {
        OS_RAW(SYS_munmap, start, size);
        return -EAGAIN;
    }
    if (is_private && mapping.file)
        cluster_files_watch(descriptor);
    else if (!is_private && ((flags & MAP_ANONYMOUS) || cluster_files_may_be_written(descriptor)))
        cluster_files_mark_shared(mapping.start, mapping.end, true);
    return start;
}

static long unmap(uint64_t start, uint64_t size)
{
    prepare_to_remove(start, size);
    long result = OS_RAW(SYS_munmap, start, size);
    if (result == 0)
        forget(start, start + whole_pages(size));
    return result;
}

static bool is_plainly_tracked(struct dsm_mapping part)
{
    return part.kind == DSM_TRACKED && !(part.flags & (DSM_FILE | DSM_LOCKED));
}

static long protect_part(struct dsm_mapping part, int protection)
{
    if (part.kind != DSM_LOCAL && part.protection == protection)
        return 0;
    part.protection = protection;
    if (is_plainly_tracked(part) && (protection & READ_WRITE) && dsm_space_is_used_elsewhere(part)) {
        dsm_space_protect(part);
        return 0;
    }
    withdraw(part.start, part.end);
    part.kind = DSM_LOCAL;
    part.view_offset = 0;
    long result = OS_RAW(SYS_mprotect, part.start, part.end - part.start, protection);
    if (result == 0)
        dsm_space_set(part);
    return result;
}

/* PROT_GROWSDOWN reaches to the stack's end, and holds for what it gains later. Returns that end. */
static uint64_t protect_room_of_stack(uint64_t start, int protection)
{
    while (os_maps_covers(start - dsm_page_size, start))
        start -= dsm_page_size;
    const struct dsm_mapping *below = dsm_map_at(&dsm_mappings, start - dsm_page_size);
    if (below && (below->flags & DSM_STACK)) {
        struct dsm_mapping room = *below;
        room.end = start;
        room.protection = protection;
        dsm_space_set(room);
    }
    return start;
}

/* Like the kernel, it goes up through the range and stops at the first failure. */
static long protect(uint64_t start, uint64_t size, int protection)
{
    uint64_t end = start + whole_pages(size);
    const struct dsm_mapping *first = dsm_map_at(&dsm_mappings, start);
    int growth = first && (first->flags & DSM_STACK) ? protection & PROT_GROWSDOWN : 0;
    if (!is_sound(start, size) || (protection & ~(READ_WRITE | PROT_EXEC | PROTECTION_SEMAPHORE | growth)))
        return OS_RAW(SYS_mprotect, start, size, protection);
    protection &= READ_WRITE | PROT_EXEC;
    if (growth)
        start = protect_room_of_stack(start, protection);
    struct dsm_mapping part;
    for (uint64_t from = start; dsm_space_next(&from, end, &part); start = from) {
        long result = start < part.start ? OS_RAW(SYS_mprotect, start, part.start - start, protection) : 0;
        if (result || (result = protect_part(part, protection)))
            return result;
    }
    return start < end ? OS_RAW(SYS_mprotect, start, end - start, protection) : 0;
}

/* What is kept comes home, and the kernel does the rest. Sharing may have left its mapping in pieces. */
static long remap(const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t old = (uint64_t)arguments[0], old_size = whole_pages((uint64_t)arguments[1]);
    uint64_t size = whole_pages((uint64_t)arguments[2]), kept = BASE_MIN(size, old_size);
    int flags = (int)arguments[3];
    bool stays = size <= old_size && !(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP));
    if (!stays && is_sound(old, kept))
        withdraw(old, old + kept);
    prepare_to_remove(old + kept, old_size - kept);
    if (flags & MREMAP_FIXED)
        prepare_to_remove((uint64_t)arguments[4], size);
    long result = OS_RAW(SYS_mremap, old, arguments[1], arguments[2], flags, arguments[4]);
    const struct dsm_mapping *whole = dsm_map_at(&dsm_mappings, old);
    if (result == -EFAULT && kept && whole && !(whole->flags & DSM_STACK) && whole->end - old >= kept)
        result = os_remap_pieces(old, old_size, size, flags, (uint64_t)arguments[4], dsm_page_size);
    if (os_raw_failed(result))
        return result;
    uint64_t moved = (uint64_t)result;
    refuse_our_addresses(moved, size);
    bool is_shared = cluster_files_end_of_shared(old) > old;
    forget(old + kept, old + old_size);
    if (stays)
        return result;
    forget(moved == old ? old + kept : moved, moved + size);
    cluster_files_mark_shared(moved, moved + size, is_shared);
    struct dsm_mapping part;
    for (uint64_t from = old; dsm_space_next(&from, old + kept, &part);) {
        part.end = part.end == old + kept ? moved + size : moved + (part.end - old);
        part.start = moved + (part.start - old);
        part.file_offset += part.flags & DSM_FILE ? old - moved : 0;
        dsm_space_set(part);
    }
    if (moved != old && !(flags & MREMAP_DONTUNMAP))
        forget(old, old + kept);
    else if (moved != old)
        dsm_space_mark(old, old + kept, 0, DSM_LOCKED);
    return result;
}

static bool leaves_pages_alone(int advice)
{
    return (advice >= MADV_NORMAL && advice <= MADV_WILLNEED) || advice == MADV_HUGEPAGE ||
           advice == MADV_NOHUGEPAGE || advice == MADV_DONTDUMP || advice == MADV_DODUMP ||
           advice == MADV_MERGEABLE || advice == ADVICE_COLD || advice == ADVICE_PAGEOUT;
}

/* Advice that the kernel keeps also divides its mappings, which mremap must know. */
static void note_advice(uint64_t start, uint64_t end, int advice)
{
    static const struct {
        uint32_t sets, clears;
    } effects[] = {
        [MADV_NORMAL] = {0, DSM_RANDOM | DSM_SEQUENTIAL},
        [MADV_RANDOM] = {DSM_RANDOM, DSM_SEQUENTIAL},
        [MADV_SEQUENTIAL] = {DSM_SEQUENTIAL, DSM_RANDOM},
        [MADV_DONTFORK] = {DSM_UNFORKED, 0},
        [MADV_DOFORK] = {0, DSM_UNFORKED},
        [MADV_HUGEPAGE] = {DSM_HUGE, DSM_NOT_HUGE},
        [MADV_NOHUGEPAGE] = {DSM_NOT_HUGE, DSM_HUGE},
        [MADV_DONTDUMP] = {DSM_UNDUMPED, 0},
        [MADV_DODUMP] = {0, DSM_UNDUMPED},
        [MADV_WIPEONFORK] = {DSM_WIPED, 0},
        [MADV_KEEPONFORK] = {0, DSM_WIPED},
    };
    if ((size_t)advice < BASE_COUNT(effects) && (effects[advice].sets | effects[advice].clears))
        dsm_space_mark(start, end, effects[advice].sets, effects[advice].clears);
}

static long advise_part(struct dsm_mapping part, int advice)
{
    /* The kernel must not take a page later on, when it may be tracked. */
    if (advice == MADV_FREE && !(part.flags & DSM_FILE))
        advice = MADV_DONTNEED;
    if ((advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED) && is_plainly_tracked(part)) {
        dsm_space_discard(part);
        return 0;
    }
    if (!leaves_pages_alone(advice))
        withdraw(part.start, part.end);
    long result = OS_RAW(SYS_madvise, part.start, part.end - part.start, advice);
    if (result == 0)
        note_advice(part.start, part.end, advice);
    return result;
}

/* Like the kernel, it stops at a failure, but goes on past a hole and reports that at the end. */
static long advise(uint64_t start, uint64_t size, int advice)
{
    /* As on an older kernel; libc then uses mprotect. */
    if (advice == ADVICE_GUARD_INSTALL || advice == ADVICE_GUARD_REMOVE)
        return -EINVAL;
    if (!is_sound(start, size))
        return OS_RAW(SYS_madvise, start, size, advice);
    uint64_t end = start + whole_pages(size);
    long result = 0;
    while (start < end && (result == 0 || result == -ENOMEM)) {
        struct dsm_mapping part = {.start = end};
        uint64_t from = start;
        dsm_space_next(&from, end, &part);
        long step = start < part.start ? OS_RAW(SYS_madvise, start, part.start - start, advice)
                                       : advise_part(part, advice);
        start = start < part.start ? part.start : part.end;
        result = step ? step : result;
    }
    return result;
}

static long move_break(uint64_t wanted)
{
    long before = OS_RAW(SYS_brk, 0);
    uint64_t old = whole_pages((uint64_t)before);
    if (wanted && wanted < old)
        dsm_space_stop(whole_pages(wanted), old);
    long result = OS_RAW(SYS_brk, wanted);
    uint64_t now = whole_pages((uint64_t)result);
    if (now <= old)
        forget(now, old);
    else if (!admit(
                 (struct dsm_mapping){.start = old, .end = now, .protection = READ_WRITE, .kind = DSM_LOCAL}))
        return OS_RAW(SYS_brk, before);
    return result;
}

static long attach_segment(int segment, uint64_t address, int flags)
{
    struct shmid_ds status = {0};
    OS_RAW(SYS_shmctl, segment, IPC_STAT, &status);
    uint64_t size = whole_pages(status.shm_segsz);
    if (flags & SHM_REMAP)
        prepare_to_remove(BASE_ROUND_DOWN(address, dsm_page_size), size);
    long start = OS_RAW(SYS_shmat, segment, address, flags);
    if (os_raw_failed(start))
        return start;
    if (!admit((struct dsm_mapping){.start = (uint64_t)start, .end = (uint64_t)start + size})) {
        OS_RAW(SYS_shmdt, start);
        return -EAGAIN;
    }
    cluster_files_mark_shared((uint64_t)start, (uint64_t)start + size, true);
    return start;
}

static long detach_segment(uint64_t start)
{
    long result = OS_RAW(SYS_shmdt, start);
    if (result == 0)
        cluster_files_mark_shared(start, cluster_files_end_of_shared(start), false);
    return result;
}

static long dispatch(long number, const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t start = (uint64_t)arguments[0], size = (uint64_t)arguments[1];
    switch (number) {
    case SYS_mmap:
        return map(arguments);
    case SYS_munmap:
        return unmap(start, size);
    case SYS_mprotect:
        return protect(start, size, (int)arguments[2]);
    case SYS_mremap:
        return remap(arguments);
    case SYS_madvise:
        return advise(start, size, (int)arguments[2]);
    case SYS_brk:
        return move_break(start);
    case SYS_shmdt:
        return detach_segment(start);
    default:
        return attach_segment((int)arguments[0], (uint64_t)arguments[1], (int)arguments[2]);
    }
}

long cluster_memory_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    dsm_space_begin(&thread->dsm);
    long result = dispatch(number, arguments);
    dsm_space_end();
    return result;
}
