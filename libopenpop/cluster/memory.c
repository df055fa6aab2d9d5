#include "cluster/memory.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/files.h"
#include "cluster/snare.h"
#include "dsm/pages.h"
#include "dsm/space.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

/* Advice that libc's headers may lack. */
enum {
    ADVICE_POPULATE_READ = 22,
    ADVICE_POPULATE_WRITE,
    ADVICE_DONTNEED_LOCKED,
    ADVICE_COLLAPSE
};
enum {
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

static void share(uint64_t start, uint64_t size, int protection, enum dsm_kind kind,
                  enum dsm_contents contents)
{
    refuse_our_addresses(start, size);
    cluster_files_forget(start, start + size);
    if (size)
        dsm_space_share((struct dsm_mapping){start, start + size, protection, kind}, contents);
}

static void copy_over(uint64_t start, uint64_t end, uint64_t source, uint64_t blank, int protection)
{
    uint64_t size = end - start;
    long copy = base_bare_check(
        OS_RAW(SYS_mmap, 0, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        "copy a mapping");
    /* What lies beyond the end of a file stays zero. */
    os_copy_checked((char *)copy + blank, (const char *)source + blank, size - blank);
    base_bare_check(OS_RAW(SYS_mprotect, copy, size, protection), "copy a mapping");
    base_bare_check(OS_RAW(SYS_mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start),
                    "copy a mapping");
    dsm_space_share((struct dsm_mapping){start, end, protection, DSM_TRACKED}, DSM_IN_USE);
}

void cluster_memory_share_copy(uint64_t start, uint64_t end, uint64_t view, int protection)
{
    refuse_our_addresses(start, end - start);
    copy_over(start, end, start, 0, protection);
    cluster_files_forget(start, end);
    cluster_files_note((struct cluster_file){start, end, view});
}

void cluster_memory_share_stack(uint64_t start, uint64_t used, uint64_t end, int protection)
{
    copy_over(start, end, start, used - start, protection);
}

static void share_file(uint64_t start, uint64_t size, int protection, int file, uint64_t offset)
{
    struct stat status = {0};
    if (OS_RAW(SYS_fstat, file, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size <= offset)
        return;
    /* Beyond the file's end a thread comes home for its SIGBUS. */
    size = BASE_MIN(size, whole_pages((uint64_t)status.st_size - offset));
    if (protection & PROT_WRITE)
        cluster_memory_share_copy(start, start + size, cluster_files_view(file, offset, size), protection);
    else
        share(start, size, protection, DSM_CONSTANT, DSM_IN_USE);
}

static long map(const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t hint = (uint64_t)arguments[0], size = whole_pages((uint64_t)arguments[1]);
    int protection = (int)arguments[2], flags = (int)arguments[3];
    bool shareable = (flags & MAP_TYPE) == MAP_PRIVATE && !(flags & (MAP_HUGETLB | MAP_GROWSDOWN));
    bool replaces = (flags & MAP_FIXED) && is_sound(hint, size);
    if (shareable)
        flags &= ~(MAP_POPULATE | MAP_LOCKED);
    if (replaces) {
        refuse_our_addresses(hint, size);
        dsm_space_stop();
    }
    long start = OS_RAW(SYS_mmap, hint, arguments[1], protection, flags, arguments[4], arguments[5]);
    if (os_raw_failed(start))
        return start;
    /* Threads here could touch the new pages before they are tracked, if they knew the address. */
    enum dsm_contents contents = replaces ? DSM_IN_USE : DSM_EMPTY;
    if (replaces)
        dsm_space_forget(hint, hint + size);
    if (shareable && (flags & MAP_ANONYMOUS))
        share((uint64_t)start, size, protection, DSM_TRACKED, protection ? contents : DSM_EMPTY);
    else if (shareable)
        share_file((uint64_t)start, size, protection, (int)arguments[4], (uint64_t)arguments[5]);
    return start;
}

static long unmap(uint64_t start, uint64_t size)
{
    if (is_sound(start, size)) {
        refuse_our_addresses(start, size);
        dsm_space_forget(start, start + whole_pages(size));
        cluster_files_forget(start, start + whole_pages(size));
    }
    return OS_RAW(SYS_munmap, start, size);
}

static long protect_part(struct dsm_mapping part)
{
    if (part.kind != DSM_TRACKED) {
        long result = OS_RAW(SYS_mprotect, part.start, part.end - part.start, part.protection);
        if (result)
            return result;
    }
    if (part.kind != DSM_TRACKED && (part.protection & PROT_WRITE)) {
        dsm_space_forget(part.start, part.end);
        cluster_memory_share_copy(part.start, part.end, 0, part.protection);
    } else {
        dsm_space_protect(part);
    }
    return 0;
}

/* Like the kernel, it goes up through the range and stops at the first failure. */
static long protect(uint64_t start, uint64_t size, int protection)
{
    if (!is_sound(start, size))
        return OS_RAW(SYS_mprotect, start, size, protection);
    uint64_t end = start + whole_pages(size);
    /* The loader says this of the main stack, which no longer grows. */
    const struct dsm_mapping *stack = protection & PROT_GROWSDOWN ? dsm_map_at(&dsm_mappings, start) : NULL;
    if (stack) {
        start = stack->start;
        protection &= ~PROT_GROWSDOWN;
    }
    if (protection & ~(READ_WRITE | PROT_EXEC))
        return -EINVAL;
    if (!(protection & READ_WRITE))
        dsm_space_gather(start, end, DSM_WRITE, false);
    struct dsm_mapping part;
    for (uint64_t from = start; dsm_space_next(&from, end, &part); start = from) {
        part.protection = protection;
        long result = OS_RAW(SYS_mprotect, start, part.start - start, protection);
        if (result || (result = protect_part(part)))
            return result;
    }
    return OS_RAW(SYS_mprotect, start, end - start, protection);
}

static void release_for_remap(uint64_t start, uint64_t end, bool may_move)
{
    dsm_space_gather(start, end, DSM_WRITE, false);
    dsm_space_expose(start, end);
    for (struct dsm_mapping part; may_move && dsm_space_next(&start, end, &part);)
        if (part.kind == DSM_TRACKED)
            dsm_pages_untrack(part);
}

static void share_again(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.kind == DSM_TRACKED) {
            dsm_space_forget(part.start, part.end);
            dsm_space_share(part, DSM_IN_USE);
        }
    }
}

/* The pages come home, the kernel moves them, and they are shared again where they have landed. */
static long remap_part(const long arguments[OS_RAW_ARGUMENTS], struct dsm_mapping part)
{
    uint64_t old = (uint64_t)arguments[0], old_size = whole_pages((uint64_t)arguments[1]);
    uint64_t size = whole_pages((uint64_t)arguments[2]);
    int flags = (int)arguments[3];
    if (part.kind != DSM_ABSENT)
        release_for_remap(old, old + old_size, flags & MREMAP_MAYMOVE);
    if (flags & MREMAP_FIXED) {
        refuse_our_addresses((uint64_t)arguments[4], size);
        dsm_space_stop();
    }
    long moved = OS_RAW(SYS_mremap, old, arguments[1], arguments[2], flags, arguments[4]);
    if (os_raw_failed(moved)) {
        if (part.kind != DSM_ABSENT)
            share_again(old, old + old_size);
        return moved;
    }
    dsm_space_forget(old, old + old_size);
    cluster_files_forget(old, old + old_size);
    dsm_space_forget((uint64_t)moved, (uint64_t)moved + size);
    if (part.kind == DSM_TRACKED) {
        share((uint64_t)moved, size, part.protection, DSM_TRACKED, DSM_IN_USE);
        if (flags & MREMAP_DONTUNMAP)
            share(old, old_size, part.protection, DSM_TRACKED, DSM_EMPTY);
    }
    return moved;
}

static long remap(const long arguments[OS_RAW_ARGUMENTS])
{
    uint64_t old = (uint64_t)arguments[0], old_size = whole_pages((uint64_t)arguments[1]);
    uint64_t size = whole_pages((uint64_t)arguments[2]), from = old;
    int flags = (int)arguments[3];
    struct dsm_mapping part = {0};
    struct cluster_file file;
    if (is_sound(old, old_size))
        dsm_space_next(&from, old + old_size, &part);
    bool was_file = part.kind == DSM_TRACKED && cluster_files_find(old, old + old_size, &file);
    if (was_file && (size > old_size || (flags & MREMAP_DONTUNMAP)))
        base_bare_fatal("the program extends a writable private mapping of a file with mremap, which does "
                        "not work across nodes; use one node");
    long moved = remap_part(arguments, part);
    if (was_file && !os_raw_failed(moved))
        cluster_files_note((struct cluster_file){(uint64_t)moved, (uint64_t)moved + size, 0});
    return moved;
}

static void discard_tracked(struct dsm_mapping part)
{
    for (struct cluster_file file; cluster_files_find(part.start, part.end, &file); part.start = file.end) {
        if (!file.view)
            base_bare_fatal("the program asks with MADV_DONTNEED for a file's contents back at 0x%lx, which "
                            "across nodes works only where mmap made the mapping writable; use one node",
                            file.start);
        dsm_space_discard(part.start, file.start);
        dsm_space_forget(file.start, file.end);
        copy_over(file.start, file.end, file.view, 0, part.protection);
    }
    dsm_space_discard(part.start, part.end);
}

/* The kernel does what is not shared. It goes on past a hole, and reports that at the end. */
static long discard(uint64_t start, uint64_t end, int advice)
{
    long result = 0;
    struct dsm_mapping part;
    for (uint64_t from = start; dsm_space_next(&from, end, &part); start = from) {
        long between = OS_RAW(SYS_madvise, start, part.start - start, advice);
        result = result ? result : between;
        if (part.kind == DSM_TRACKED)
            discard_tracked(part);
    }
    long rest = OS_RAW(SYS_madvise, start, end - start, advice);
    return result ? result : rest;
}

static long advise(uint64_t start, uint64_t size, int advice)
{
    struct dsm_mapping part;
    uint64_t from = start;
    if (!is_sound(start, size) || !dsm_space_next(&from, start + whole_pages(size), &part))
        return OS_RAW(SYS_madvise, start, size, advice);
    switch (advice) {
    case MADV_DONTNEED:
    case MADV_FREE:
    case ADVICE_DONTNEED_LOCKED:
        return discard(start, start + whole_pages(size), advice);
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_MERGEABLE:
    case ADVICE_POPULATE_READ:
    case ADVICE_POPULATE_WRITE:
    case ADVICE_COLLAPSE:
        return 0;
    case ADVICE_GUARD_INSTALL:
    case ADVICE_GUARD_REMOVE:
        /* As on an older kernel; libc then uses mprotect. */
        return -EINVAL;
    default:
        return OS_RAW(SYS_madvise, start, size, advice);
    }
}

static long move_break(uint64_t wanted)
{
    uint64_t old = whole_pages((uint64_t)OS_RAW(SYS_brk, 0));
    if (wanted && whole_pages(wanted) < old)
        dsm_space_stop();
    long result = OS_RAW(SYS_brk, wanted);
    uint64_t now = whole_pages((uint64_t)result);
    if (now > old)
        share(old, now - old, READ_WRITE, DSM_TRACKED, DSM_EMPTY);
    else
        dsm_space_forget(now, old);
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
    default:
        if (arguments[2] & SHM_REMAP)
            base_bare_fatal("the program calls shmat with SHM_REMAP, which does not work across nodes");
        return OS_RAW(SYS_shmat, arguments[0], arguments[1], arguments[2]);
    }
}

long cluster_memory_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    dsm_space_begin(&thread->dsm);
    if (number == SYS_munmap || number == SYS_mprotect || number == SYS_mremap ||
        (number == SYS_mmap && (arguments[3] & MAP_FIXED)))
        cluster_snare_make_way((uint64_t)arguments[0], (uint64_t)arguments[1]);
    if (number == SYS_mremap && (arguments[3] & MREMAP_FIXED))
        cluster_snare_make_way((uint64_t)arguments[4], (uint64_t)arguments[2]);
    long result = dispatch(number, arguments);
    dsm_space_end();
    return result;
}
