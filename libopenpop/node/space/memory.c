#include "node/space/memory.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/maps.h"
#include "node/linux/remap.h"
#include "node/space/files.h"
#include "node/space/mlock.h"
#include "node/space/space.h"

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
    return BASE_ROUND_UP(size, coherence_page_size);
}

/* The kernel refuses any other range before it changes anything, so such a call can simply be passed on. */
static bool is_valid(uint64_t start, uint64_t size)
{
    return start % coherence_page_size == 0 && size && size <= ADDRESS_LIMIT && start <= ADDRESS_LIMIT - size;
}

static void refuse_our_addresses(uint64_t start, uint64_t size)
{
    if (start < FREESTANDING_END && start + size > FREESTANDING_MEMORY)
        freestanding_fatal(
            "the program uses the addresses at 0x%lx, which a job of several nodes needs; use one node",
            start);
}

static void prepare_to_remove(uint64_t start, uint64_t size)
{
    if (!is_valid(start, size))
        return;
    refuse_our_addresses(start, size);
    space_stop(start, start + whole_pages(size));
}

static void withdraw(uint64_t start, uint64_t end)
{
    space_withdraw(start, end);
}

static void forget(uint64_t start, uint64_t end)
{
    space_set((struct coherence_mapping){.start = start, .end = end});
    space_files_mark_shared(start, end, false);
}

/* Records a new mapping. False if mlockall asks for it to be locked, and that would pass the limit. */
static bool add_mapping(struct coherence_mapping mapping)
{
    refuse_our_addresses(mapping.start, mapping.end - mapping.start);
    bool added = space_mlock_apply(&mapping);
    mapping.kind = added ? mapping.kind : COHERENCE_ABSENT;
    space_set(mapping);
    space_files_mark_shared(mapping.start, mapping.end, false);
    return added;
}

static bool has_huge_pages(int descriptor)
{
    struct statfs system = {0};
    ARCH_SYSCALL(SYS_fstatfs, descriptor, &system);
    return system.f_type == HUGETLBFS_MAGIC;
}

static long map(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uint64_t size = whole_pages((uint64_t)arguments[1]);
    int flags = (int)arguments[3], descriptor = (int)arguments[4];
    if (flags & MAP_FIXED)
        prepare_to_remove((uint64_t)arguments[0], size);
    long start =
        ARCH_SYSCALL(SYS_mmap, arguments[0], arguments[1], arguments[2], flags, descriptor, arguments[5]);
    if (arch_syscall_failed(start))
        return start;
    struct coherence_mapping mapping = {.start = (uint64_t)start,
                                        .end = (uint64_t)start + size,
                                        .protection = (int)arguments[2] & (READ_WRITE | PROT_EXEC),
                                        .flags = flags & MAP_LOCKED ? COHERENCE_LOCKED : 0};
    bool is_private = (flags & MAP_TYPE) == MAP_PRIVATE;
    uint32_t file = flags & MAP_ANONYMOUS ? 0 : space_files_identify(descriptor);
    if (file) {
        mapping.flags |= COHERENCE_FILE;
        mapping.file_offset = (uint64_t)arguments[5] - mapping.start;
        /* The loader maps libraries with this flag. They are taken never to change. */
        mapping.file = flags & MAP_DENYWRITE ? 0 : file;
    }
    if (is_private && !(flags & (MAP_HUGETLB | MAP_GROWSDOWN)) &&
        ((flags & MAP_ANONYMOUS) || (file && !has_huge_pages(descriptor))))
        mapping.kind = COHERENCE_LOCAL;
    if (!add_mapping(mapping)) {
        ARCH_SYSCALL(SYS_munmap, start, size);
        return -EAGAIN;
    }
    if (is_private && mapping.file)
        space_files_watch(descriptor);
    else if (!is_private && ((flags & MAP_ANONYMOUS) || space_files_may_be_written(descriptor)))
        space_files_mark_shared(mapping.start, mapping.end, true);
    return start;
}

static long unmap(uint64_t start, uint64_t size)
{
    prepare_to_remove(start, size);
    long result = ARCH_SYSCALL(SYS_munmap, start, size);
    if (result == 0)
        forget(start, start + whole_pages(size));
    return result;
}

static bool is_plainly_tracked(struct coherence_mapping part)
{
    return part.kind == COHERENCE_TRACKED && !(part.flags & (COHERENCE_FILE | COHERENCE_LOCKED));
}

static long protect_part(struct coherence_mapping part, int protection)
{
    if (part.kind != COHERENCE_LOCAL && part.protection == protection)
        return 0;
    part.protection = protection;
    if (is_plainly_tracked(part) && (protection & READ_WRITE) && space_protect(part))
        return 0;
    withdraw(part.start, part.end);
    part.kind = COHERENCE_LOCAL;
    part.view_offset = 0;
    long result = ARCH_SYSCALL(SYS_mprotect, part.start, part.end - part.start, protection);
    if (result == 0)
        space_set(part);
    return result;
}

/* PROT_GROWSDOWN extends to the stack's lowest page, and applies to later growth. Returns that page. */
static uint64_t protect_room_of_stack(uint64_t start, int protection)
{
    while (linux_maps_covers(start - coherence_page_size, start))
        start -= coherence_page_size;
    const struct coherence_mapping *below =
        coherence_map_at(&coherence_mappings, start - coherence_page_size);
    if (below && (below->flags & COHERENCE_STACK)) {
        struct coherence_mapping room = *below;
        room.end = start;
        room.protection = protection;
        space_set(room);
    }
    return start;
}

/* Like the kernel, it goes up through the range and stops at the first failure. */
static long protect(uint64_t start, uint64_t size, int protection)
{
    uint64_t end = start + whole_pages(size);
    const struct coherence_mapping *first = coherence_map_at(&coherence_mappings, start);
    int growth = first && (first->flags & COHERENCE_STACK) ? protection & PROT_GROWSDOWN : 0;
    if (!is_valid(start, size) || (protection & ~(READ_WRITE | PROT_EXEC | PROTECTION_SEMAPHORE | growth)))
        return ARCH_SYSCALL(SYS_mprotect, start, size, protection);
    protection &= READ_WRITE | PROT_EXEC;
    if (growth)
        start = protect_room_of_stack(start, protection);
    struct coherence_mapping part;
    for (uint64_t from = start; space_next(&from, end, &part); start = from) {
        long result =
            start < part.start ? ARCH_SYSCALL(SYS_mprotect, start, part.start - start, protection) : 0;
        if (result || (result = protect_part(part, protection)))
            return result;
    }
    return start < end ? ARCH_SYSCALL(SYS_mprotect, start, end - start, protection) : 0;
}

/* Memory that moves or grows is withdrawn first, so that the kernel can do the work. Sharing may have split
 * the kernel's mapping into pieces. */
static long remap(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uint64_t old = (uint64_t)arguments[0], old_size = whole_pages((uint64_t)arguments[1]);
    uint64_t size = whole_pages((uint64_t)arguments[2]), kept = BASE_MIN(size, old_size);
    int flags = (int)arguments[3];
    bool stays = size <= old_size && !(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP));
    if (!stays && is_valid(old, kept))
        withdraw(old, old + kept);
    prepare_to_remove(old + kept, old_size - kept);
    if (flags & MREMAP_FIXED)
        prepare_to_remove((uint64_t)arguments[4], size);
    long result = ARCH_SYSCALL(SYS_mremap, old, arguments[1], arguments[2], flags, arguments[4]);
    const struct coherence_mapping *whole = coherence_map_at(&coherence_mappings, old);
    if (result == -EFAULT && kept && whole && !(whole->flags & COHERENCE_STACK) && whole->end - old >= kept)
        result = linux_remap_pieces(old, old_size, size, flags, (uint64_t)arguments[4], coherence_page_size);
    if (arch_syscall_failed(result))
        return result;
    uint64_t moved = (uint64_t)result;
    refuse_our_addresses(moved, size);
    bool is_shared = space_files_end_of_shared(old) > old;
    forget(old + kept, old + old_size);
    if (stays)
        return result;
    forget(moved == old ? old + kept : moved, moved + size);
    space_files_mark_shared(moved, moved + size, is_shared);
    struct coherence_mapping part;
    for (uint64_t from = old; space_next(&from, old + kept, &part);) {
        part.end = part.end == old + kept ? moved + size : moved + (part.end - old);
        part.start = moved + (part.start - old);
        part.file_offset += part.flags & COHERENCE_FILE ? old - moved : 0;
        space_set(part);
    }
    if (moved != old && !(flags & MREMAP_DONTUNMAP))
        forget(old, old + kept);
    else if (moved != old)
        space_mark(old, old + kept, 0, COHERENCE_LOCKED);
    return result;
}

static bool leaves_pages_alone(int advice)
{
    return (advice >= MADV_NORMAL && advice <= MADV_WILLNEED) || advice == MADV_HUGEPAGE ||
           advice == MADV_NOHUGEPAGE || advice == MADV_DONTDUMP || advice == MADV_DODUMP ||
           advice == MADV_MERGEABLE || advice == ADVICE_COLD || advice == ADVICE_PAGEOUT;
}

/* Advice that the kernel records splits its mappings. Ours must match, for mremap to fail where it should. */
static void note_advice(uint64_t start, uint64_t end, int advice)
{
    static const struct {
        uint32_t sets, clears;
    } effects[] = {
        [MADV_NORMAL] = {0, COHERENCE_RANDOM | COHERENCE_SEQUENTIAL},
        [MADV_RANDOM] = {COHERENCE_RANDOM, COHERENCE_SEQUENTIAL},
        [MADV_SEQUENTIAL] = {COHERENCE_SEQUENTIAL, COHERENCE_RANDOM},
        [MADV_DONTFORK] = {COHERENCE_UNFORKED, 0},
        [MADV_DOFORK] = {0, COHERENCE_UNFORKED},
        [MADV_HUGEPAGE] = {COHERENCE_HUGE, COHERENCE_NOT_HUGE},
        [MADV_NOHUGEPAGE] = {COHERENCE_NOT_HUGE, COHERENCE_HUGE},
        [MADV_DONTDUMP] = {COHERENCE_UNDUMPED, 0},
        [MADV_DODUMP] = {0, COHERENCE_UNDUMPED},
        [MADV_WIPEONFORK] = {COHERENCE_WIPED, 0},
        [MADV_KEEPONFORK] = {0, COHERENCE_WIPED},
    };
    if ((size_t)advice < BASE_COUNT(effects) && (effects[advice].sets | effects[advice].clears))
        space_mark(start, end, effects[advice].sets, effects[advice].clears);
}

static long advise_part(struct coherence_mapping part, int advice)
{
    /* MADV_FREE lets the kernel drop a page later, when it may be tracked. */
    if (advice == MADV_FREE && !(part.flags & COHERENCE_FILE))
        advice = MADV_DONTNEED;
    if ((advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED) && is_plainly_tracked(part)) {
        space_discard(part);
        return 0;
    }
    if (!leaves_pages_alone(advice))
        withdraw(part.start, part.end);
    long result = ARCH_SYSCALL(SYS_madvise, part.start, part.end - part.start, advice);
    if (result == 0)
        note_advice(part.start, part.end, advice);
    return result;
}

/* Like the kernel, it stops at a failure, but goes on past a hole and reports that at the end. */
static long advise(uint64_t start, uint64_t size, int advice)
{
    /* Guard pages are refused as by an older kernel; libc then uses mprotect. */
    if (advice == ADVICE_GUARD_INSTALL || advice == ADVICE_GUARD_REMOVE)
        return -EINVAL;
    if (!is_valid(start, size))
        return ARCH_SYSCALL(SYS_madvise, start, size, advice);
    uint64_t end = start + whole_pages(size);
    long result = 0;
    while (start < end && (result == 0 || result == -ENOMEM)) {
        struct coherence_mapping part = {.start = end};
        uint64_t from = start;
        space_next(&from, end, &part);
        long step = start < part.start ? ARCH_SYSCALL(SYS_madvise, start, part.start - start, advice)
                                       : advise_part(part, advice);
        start = start < part.start ? part.start : part.end;
        result = step ? step : result;
    }
    return result;
}

static long move_break(uint64_t wanted)
{
    long before = ARCH_SYSCALL(SYS_brk, 0);
    uint64_t old = whole_pages((uint64_t)before);
    if (wanted && wanted < old)
        space_stop(whole_pages(wanted), old);
    long result = ARCH_SYSCALL(SYS_brk, wanted);
    uint64_t now = whole_pages((uint64_t)result);
    if (now <= old)
        forget(now, old);
    else if (!add_mapping((struct coherence_mapping){
                 .start = old, .end = now, .protection = READ_WRITE, .kind = COHERENCE_LOCAL}))
        return ARCH_SYSCALL(SYS_brk, before);
    return result;
}

static long attach_segment(int segment, uint64_t address, int flags)
{
    struct shmid_ds status = {0};
    ARCH_SYSCALL(SYS_shmctl, segment, IPC_STAT, &status);
    uint64_t size = whole_pages(status.shm_segsz);
    if (flags & SHM_REMAP)
        prepare_to_remove(BASE_ROUND_DOWN(address, coherence_page_size), size);
    long start = ARCH_SYSCALL(SYS_shmat, segment, address, flags);
    if (arch_syscall_failed(start))
        return start;
    if (!add_mapping((struct coherence_mapping){.start = (uint64_t)start, .end = (uint64_t)start + size})) {
        ARCH_SYSCALL(SYS_shmdt, start);
        return -EAGAIN;
    }
    space_files_mark_shared((uint64_t)start, (uint64_t)start + size, true);
    return start;
}

static long detach_segment(uint64_t start)
{
    long result = ARCH_SYSCALL(SYS_shmdt, start);
    if (result == 0)
        space_files_mark_shared(start, space_files_end_of_shared(start), false);
    return result;
}

static long dispatch(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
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

long space_memory_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    space_begin(&thread->coherence);
    long result = dispatch(number, arguments);
    space_end();
    return result;
}
