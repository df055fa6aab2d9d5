#include "node/space/files.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"
#include "node/space/space.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    ANY_FILE = 0,
    WATCHES_MAX = 64,
    /* A write through a mapping sets the file's time only if the page was clean. The kernel cleans one within
     * about 35 s; the rest allows for a busy disk, and for a file server's clock. */
    SETTLING_SECONDS = 600
};

/* Gives an empty string if it fails. */
static void find_path(int descriptor, char *path, size_t size)
{
    char link[64];
    freestanding_text_put_number(freestanding_text_put(link, "/proc/thread-self/fd/"), (unsigned)descriptor,
                                 10, 1);
    long length = ARCH_SYSCALL(SYS_readlinkat, AT_FDCWD, link, path, size - 1);
    path[BASE_MAX(length, 0)] = 0;
}

/* The device is left out, since it may differ between two paths to one file, as under overlayfs. */
static uint32_t hash_of(const struct stat *status)
{
    return (uint32_t)(status->st_ino * UINT64_C(0x9e3779b97f4a7c15) >> 32) | UINT32_C(1) << 31;
}

uint32_t space_files_identify(int descriptor)
{
    struct stat status = {0};
    return ARCH_SYSCALL(SYS_fstat, descriptor, &status) == 0 && S_ISREG(status.st_mode) ? hash_of(&status)
                                                                                        : 0;
}

/* ---- Whether a file has changed ---- */

/* The files that were mapped last. Any other may have changed. Inside space_begin.
 * They are known by their paths, because closing a descriptor of ours would release the program's locks. */
static struct watch {
    uint32_t file;
    bool settled; /* any write since `status` shows in the file's timestamps */
    struct stat status;
    char path[PATH_MAX]; /* empty if the timestamps prove nothing */
} watches[WATCHES_MAX];
static size_t next_watch;

/* Whether every later write will change the timestamps. A read lease could tell sooner that the file has no
 * writer, but it would block or fail another process's open, and signal the program. */
static bool has_settled(const struct stat *status)
{
    return status->st_mtim.tv_sec < (int64_t)(arch_clock_ns(CLOCK_REALTIME) / 1000000000) - SETTLING_SECONDS;
}

/* A file system in memory never cleans its pages, so writes through a mapping may not change timestamps. */
static bool keeps_times(int descriptor)
{
    struct statfs system = {0};
    ARCH_SYSCALL(SYS_fstatfs, descriptor, &system);
    return system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC && system.f_type != HUGETLBFS_MAGIC;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static struct watch *find_watch(uint32_t file)
{
    for (struct watch *watch = watches; watch < watches + WATCHES_MAX; watch++)
        if (watch->file == file)
            return watch;
    return NULL;
}

/* Whether the file may have changed since the last call. If so, the caller must withdraw it. */
static bool may_have_changed(uint32_t file)
{
    struct watch *watch = find_watch(file);
    struct stat now = {0};
    if (!watch || ARCH_SYSCALL(SYS_newfstatat, AT_FDCWD, watch->path, &now, 0) != 0 ||
        !is_same_file(&now, &watch->status))
        return true;
    if (watch->settled && is_same_time(now.st_mtim, watch->status.st_mtim) &&
        is_same_time(now.st_ctim, watch->status.st_ctim))
        return false;
    watch->status = now;
    watch->settled = has_settled(&now);
    return true;
}

/* ---- Withdrawing stale mappings ---- */

/* This runs after most system calls, so it scans the array directly. */
static bool next_shared_file(uint64_t *from, struct coherence_mapping *part)
{
    const struct coherence_mapping *end = coherence_mappings.mappings + coherence_mappings.count;
    for (const struct coherence_mapping *each = coherence_map_from(&coherence_mappings, *from);
         each && each < end; each++) {
        if (each->file && each->kind != COHERENCE_LOCAL) {
            *part = *each;
            *from = each->end;
            return true;
        }
    }
    return false;
}

static void withdraw_file(uint32_t file)
{
    bool others = false;
    struct coherence_mapping part;
    for (uint64_t from = 0; space_share_has_files && next_shared_file(&from, &part);) {
        if (file == ANY_FILE || part.file == file)
            space_withdraw(part.start, part.end);
        else
            others = true;
    }
    space_share_has_files = others;
}

void space_files_watch(int descriptor)
{
    struct stat status = {0};
    ARCH_SYSCALL(SYS_fstat, descriptor, &status);
    struct watch *watch = find_watch(hash_of(&status));
    /* Two files with one hash share a watch, which then proves nothing. */
    if (watch && !is_same_file(&status, &watch->status))
        watch->path[0] = 0;
    if (watch && (!watch->path[0] || !may_have_changed(watch->file)))
        return;
    if (!watch)
        watch = &watches[next_watch++ % WATCHES_MAX];
    watch->path[0] = 0;
    if (keeps_times(descriptor))
        find_path(descriptor, watch->path, sizeof watch->path);
    watch->file = hash_of(&status);
    watch->status = status;
    watch->settled = has_settled(&status);
    /* An earlier mapping of the file may be stale. */
    withdraw_file(watch->file);
}

void space_files_revalidate(struct thread *thread)
{
    if (!thread_in_job || !space_share_has_files)
        return;
    space_begin(&thread->coherence);
    uint32_t unchanged = ANY_FILE;
    struct coherence_mapping part;
    for (uint64_t from = 0; next_shared_file(&from, &part);) {
        if (part.file != unchanged && may_have_changed(part.file))
            withdraw_file(part.file);
        else
            unchanged = part.file;
    }
    space_share_has_files = unchanged != ANY_FILE;
    space_end();
}

static void after_write(struct thread *thread, long descriptor)
{
    uint32_t file = space_share_has_files ? space_files_identify((int)descriptor) : 0;
    if (!file)
        return;
    space_begin(&thread->coherence);
    withdraw_file(file);
    space_end();
}

/* ---- Memory that other processes share ---- */

static struct coherence_map shared_memory;
atomic_bool space_files_any_shared;

bool space_files_may_be_written(int descriptor)
{
    struct stat status = {0};
    ARCH_SYSCALL(SYS_fstat, descriptor, &status);
    /* /dev/zero stands for anonymous memory. Counters and rings of the kernel's have no type. */
    if (!S_ISREG(status.st_mode))
        return S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
    return (ARCH_SYSCALL(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY ||
           !keeps_times(descriptor) || !has_settled(&status);
}

uint64_t space_files_end_of_shared(uint64_t address)
{
    const struct coherence_mapping *mapping = coherence_map_at(&shared_memory, address);
    return mapping ? mapping->end : address;
}

void space_files_mark_shared(uint64_t start, uint64_t end, bool shared)
{
    if (start >= end || (!shared && !shared_memory.count))
        return;
    transport_progress_lock();
    /* A distinct offset keeps adjacent ranges from being merged. */
    coherence_record(&shared_memory, (struct coherence_mapping){
                                         start, end, .kind = shared ? COHERENCE_LOCAL : COHERENCE_ABSENT,
                                         .file_offset = start});
    space_files_any_shared = shared_memory.count > 0;
    space_share_forbid_files(space_files_any_shared);
    transport_progress_unlock();
    if (shared)
        withdraw_file(ANY_FILE);
}

/* ---- Devices ---- */

/* Such a device goes on using the frames that it was given, whatever is mapped at their addresses later. */
static bool pins_memory(int descriptor)
{
    static const char *const devices[] = {"/dev/infiniband/uverbs",
                                          "/dev/vfio/",
                                          "/dev/iommu",
                                          "/dev/nvidia",
                                          "/dev/kfd",
                                          "/dev/dri/",
                                          "/dev/accel/",
                                          "/dev/hfi1",
                                          "/dev/cxi",
                                          "/dev/knem",
                                          "/dev/xpmem"};
    struct stat status = {0};
    if (ARCH_SYSCALL(SYS_fstat, descriptor, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    char path[64] = {0};
    find_path(descriptor, path, sizeof path);
    for (size_t i = 0; i < BASE_COUNT(devices); i++)
        if (freestanding_text_after(path, devices[i]))
            return true;
    return false;
}

/* Which memory the device will be given cannot be told, so all of it stays at the origin. */
static void keep_all_at_origin(struct thread *thread)
{
    space_begin(&thread->coherence);
    transport_progress_lock();
    bool first = space_share_forbid();
    transport_progress_unlock();
    if (first)
        freestanding_warn("the program has opened a device that may pin its memory, so that memory stays on "
                          "node 0; use one node");
    struct coherence_mapping part;
    for (uint64_t from = 0; space_next(&from, UINT64_MAX, &part);)
        if (part.kind == COHERENCE_TRACKED)
            space_withdraw(part.start, part.end);
    space_end();
}

static void after_open(struct thread *thread, long descriptor, long flags)
{
    if (descriptor >= 0 && (flags & O_ACCMODE) != O_RDONLY && pins_memory((int)descriptor))
        keep_all_at_origin(thread);
}

void space_files_after_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                            long result)
{
    if (!thread_in_job)
        return;
    switch (number) {
    /* These tell the program nothing of other processes, and are common between parallel regions. */
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        after_write(thread, arguments[0]);
        return;
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_getpid:
    case SYS_getrusage:
    case SYS_times:
    case SYS_clock_gettime:
    case SYS_rt_sigprocmask:
        return;
    case SYS_open:
        after_open(thread, result, arguments[1]);
        break;
    case SYS_openat:
        after_open(thread, result, arguments[2]);
        break;
    case SYS_creat:
    case SYS_openat2:
    case SYS_open_by_handle_at:
        after_open(thread, result, O_RDWR);
        break;
    default:
        break;
    }
    space_files_revalidate(thread);
}
