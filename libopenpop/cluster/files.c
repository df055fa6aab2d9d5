#include "cluster/files.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/join.h"
#include "cluster/text.h"
#include "dsm/space.h"
#include "net/hub.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
    ANY_FILE = 0,
    PATH_SIZE = 64,
    WATCHES_MAX = 4096 /* half of what the kernel may allow a user */
};

/* inotify tells of other processes' writes. It misses some kinds, so the program's own are noted directly. */
static int notifier = -1;
static uint32_t watched_files[WATCHES_MAX + 1]; /* by watch descriptor */
static atomic_bool reading_events;

void cluster_files_open(void)
{
    long descriptor = OS_RAW(SYS_inotify_init1, IN_NONBLOCK);
    notifier = descriptor < 0 ? -1 : base_bare_keep((int)descriptor);
}

static void name_descriptor(char path[PATH_SIZE], int descriptor)
{
    cluster_text_put_number(cluster_text_put(path, "/proc/thread-self/fd/"), (unsigned)descriptor, 10, 1);
}

bool cluster_files_watch(int descriptor, uint32_t file)
{
    char path[PATH_SIZE];
    name_descriptor(path, descriptor);
    long watch = OS_RAW(SYS_inotify_add_watch, notifier, path, IN_MODIFY | IN_CLOSE_WRITE);
    if (watch > WATCHES_MAX)
        OS_RAW(SYS_inotify_rm_watch, notifier, watch);
    if (watch < 0 || watch > WATCHES_MAX)
        return false;
    watched_files[watch] = file;
    return true;
}

uint32_t cluster_files_identify(int descriptor)
{
    struct stat status = {0};
    if (OS_RAW(SYS_fstat, descriptor, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    /* Not the device, which may differ between two ways to one file. */
    return (uint32_t)(status.st_ino * UINT64_C(0x9e3779b97f4a7c15) >> 32) | UINT32_C(1) << 31;
}

static void withdraw_file(uint32_t file)
{
    struct dsm_mapping part;
    for (uint64_t from = 0; dsm_space_next(&from, UINT64_MAX, &part);)
        if (part.file && (file == ANY_FILE || part.file == file))
            dsm_space_withdraw(part.start, part.end);
}

static void refresh(struct cluster_thread *thread, uint32_t file)
{
    if (!dsm_share_has_file(file))
        return;
    dsm_space_begin(&thread->dsm);
    withdraw_file(file);
    dsm_space_end();
}

static void refresh_notified(struct cluster_thread *thread)
{
    int waiting = 0;
    OS_RAW(SYS_ioctl, notifier, FIONREAD, &waiting);
    /* Another thread may have taken the event that this one's call was waiting for. */
    if (!waiting && !reading_events)
        return;
    dsm_space_begin(&thread->dsm);
    reading_events = true;
    /* No more than wait now, for a writer may never stop. The events of a file carry no name. */
    OS_RAW(SYS_ioctl, notifier, FIONREAD, &waiting);
    for (struct inotify_event event = {0};
         waiting > 0 && OS_RAW(SYS_read, notifier, &event, sizeof event) > 0; waiting -= (int)sizeof event)
        if (event.wd <= WATCHES_MAX)
            withdraw_file(event.wd < 0 ? ANY_FILE : watched_files[event.wd]);
    reading_events = false;
    dsm_space_end();
}

static void refresh_descriptor(struct cluster_thread *thread, long descriptor)
{
    uint32_t file = dsm_share_has_file(ANY_FILE) ? cluster_files_identify((int)descriptor) : 0;
    if (file)
        refresh(thread, file);
}

/* No system call tells of a write through that mapping, which a child may also inherit. */
void cluster_files_map_shared(int descriptor, uint32_t file)
{
    if ((OS_RAW(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return;
    net_hub_lock();
    dsm_share_forbid_file(file);
    net_hub_unlock();
    withdraw_file(file);
}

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
    if (OS_RAW(SYS_fstat, descriptor, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    char link[PATH_SIZE], path[PATH_SIZE] = {0};
    name_descriptor(link, descriptor);
    OS_RAW(SYS_readlink, link, path, sizeof path - 1);
    for (size_t i = 0; i < BASE_COUNT(devices); i++)
        if (cluster_text_after(path, devices[i]))
            return true;
    return false;
}

/* Which memory the device will be given cannot be told, so all of it stays at the origin. */
static void keep_all_at_home(struct cluster_thread *thread)
{
    dsm_space_begin(&thread->dsm);
    net_hub_lock();
    bool first = dsm_share_forbid();
    net_hub_unlock();
    if (first)
        base_bare_warn("the program has opened a device that may pin its memory, so that memory stays on "
                       "node 0; use one node");
    struct dsm_mapping part;
    for (uint64_t from = 0; dsm_space_next(&from, UINT64_MAX, &part);)
        if (part.kind == DSM_TRACKED)
            dsm_space_withdraw(part.start, part.end);
    dsm_space_end();
}

static void after_open(struct cluster_thread *thread, long descriptor, long flags)
{
    if (flags & O_TRUNC)
        refresh_descriptor(thread, descriptor);
    if ((flags & O_ACCMODE) != O_RDONLY && pins_memory((int)descriptor))
        keep_all_at_home(thread);
}

void cluster_files_after_call(struct cluster_thread *thread, long number,
                              const long arguments[OS_RAW_ARGUMENTS], long result)
{
    if (!cluster_joined)
        return;
    if (dsm_share_has_file(ANY_FILE))
        refresh_notified(thread);
    if (result < 0)
        return;
    switch (number) {
    case SYS_ioctl:
        if ((uint32_t)arguments[1] == FICLONE || (uint32_t)arguments[1] == FICLONERANGE)
            refresh_descriptor(thread, arguments[0]);
        break;
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_sendfile:
        refresh_descriptor(thread, arguments[0]);
        break;
    case SYS_splice:
    case SYS_copy_file_range:
        refresh_descriptor(thread, arguments[2]);
        break;
    case SYS_open:
        after_open(thread, result, arguments[1]);
        break;
    case SYS_openat:
        after_open(thread, result, arguments[2]);
        break;
    case SYS_creat:
    case SYS_openat2:
    case SYS_open_by_handle_at:
        after_open(thread, result, O_RDWR | O_TRUNC);
        break;
    case SYS_wait4:
        if (result > 0)
            refresh(thread, ANY_FILE);
        break;
    case SYS_waitid:
    case SYS_truncate:
        refresh(thread, ANY_FILE);
        break;
    default:
        break;
    }
}
