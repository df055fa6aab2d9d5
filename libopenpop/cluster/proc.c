#include "cluster/proc.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/descriptors.h"
#include "cluster/proc_text.h"
#include "cluster/text.h"
#include "cluster/transfer.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define PATH_SIZE 128
#define COPY_PREFIX "openpop:"

/* Until the program opens such a file, its reads and writes need no look at their descriptor. */
static _Atomic bool has_opened_memory;
static _Atomic dev_t device_of_copies;
/* Keeps a copy from being read while it is written. */
static struct base_bare_lock copies_lock;

static void find_path(int descriptor, char path[PATH_SIZE])
{
    char link[PATH_SIZE];
    cluster_text_put_number(cluster_text_put(link, "/proc/thread-self/fd/"), (unsigned)descriptor, 10, 1);
    long size = OS_RAW(SYS_readlink, link, path, PATH_SIZE - 1);
    path[BASE_MAX(size, 0)] = '\0';
}

/* The name of a file within this process's folder, or within that of one of its threads. Else "". */
static const char *own_name(const char *path)
{
    const char *rest = cluster_text_after(path, "/proc/");
    int thread = rest ? (int)cluster_text_number(&rest, 10) : 0;
    if (!thread || *rest++ != '/' || OS_RAW(SYS_tgkill, OS_RAW(SYS_getpid), thread, 0) < 0)
        return "";
    const char *inner = cluster_text_after(rest, "task/");
    return inner && cluster_text_number(&inner, 10) && *inner == '/' ? inner + 1 : rest;
}

static const char *name_of(int descriptor, char path[PATH_SIZE])
{
    struct statfs system = {0};
    if (OS_RAW(SYS_fstatfs, descriptor, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
        return "";
    find_path(descriptor, path);
    return own_name(path);
}

bool cluster_proc_is_memory(int descriptor)
{
    char path[PATH_SIZE];
    return has_opened_memory && cluster_text_equal(name_of(descriptor, path), "mem");
}

void cluster_proc_opened(struct cluster_thread *thread, int descriptor)
{
    char label[sizeof COPY_PREFIX + PATH_SIZE], *path = cluster_text_put(label, COPY_PREFIX);
    const char *name = name_of(descriptor, path);
    if (cluster_text_equal(name, "mem"))
        has_opened_memory = true;
    if (!cluster_proc_text_differs(name) || (OS_RAW(SYS_fcntl, descriptor, F_GETFL) & (O_PATH | O_ACCMODE)))
        return;
    long copy = OS_RAW(SYS_memfd_create, label, MFD_CLOEXEC);
    struct stat status = {0};
    if (copy < 0)
        return;
    if (cluster_proc_text_write(&(struct cluster_scratch){.thread = thread}, name, descriptor, (int)copy) &&
        OS_RAW(SYS_fstat, copy, &status) == 0) {
        device_of_copies = status.st_dev;
        OS_RAW(SYS_dup3, copy, descriptor,
               OS_RAW(SYS_fcntl, descriptor, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    } else {
        OS_RAW(SYS_lseek, descriptor, 0, SEEK_SET);
    }
    OS_RAW(SYS_close, copy);
}

/* The path of the file that a descriptor is a copy of, or NULL. */
static const char *original_of(int descriptor, char link[PATH_SIZE])
{
    struct stat status = {0};
    if (!device_of_copies || OS_RAW(SYS_fstat, descriptor, &status) < 0 || status.st_dev != device_of_copies)
        return NULL;
    find_path(descriptor, link);
    const char *path = cluster_text_after(link, "/memfd:" COPY_PREFIX);
    /* The kernel adds " (deleted)". */
    for (char *each = link; *each; each++)
        if (*each == ' ')
            *each = '\0';
    return path;
}

bool cluster_proc_read(struct cluster_copies *copies, long number, long *result)
{
    char link[PATH_SIZE];
    int descriptor = (int)copies->arguments[0];
    bool at_offset = number == SYS_pread64 || number == SYS_preadv || number == SYS_preadv2;
    const char *path =
        at_offset || number == SYS_read || number == SYS_readv ? original_of(descriptor, link) : NULL;
    if (!path)
        return false;
    dsm_let_go(&copies->scratch.thread->dsm);
    base_bare_lock(&copies_lock);
    long offset = at_offset && copies->arguments[3] != -1 ? copies->arguments[3]
                                                          : OS_RAW(SYS_lseek, descriptor, 0, SEEK_CUR);
    long original = offset == 0 ? OS_RAW(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (original >= 0) {
        cluster_proc_text_write(&copies->scratch, own_name(path), (int)original, descriptor);
        OS_RAW(SYS_close, original);
    }
    *result = cluster_transfer(copies, number);
    base_bare_unlock(&copies_lock);
    return true;
}

/* Returns the size that is left. */
static size_t drop_entries(char *entries, size_t size, bool (*is_ours)(int number))
{
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        const char *name = entry->d_name;
        length = entry->d_reclen;
        if (*name == '.' || !is_ours((int)cluster_text_number(&name, 10))) {
            memmove(entries + kept, entry, length);
            kept += length;
        }
    }
    return kept;
}

bool cluster_proc_list(struct cluster_request *request)
{
    char path[PATH_SIZE], *entries = request->thread->scratch;
    const long *arguments = request->arguments;
    const char *name = name_of((int)arguments[0], path);
    bool threads = cluster_text_equal(name, "task");
    if (!threads && !cluster_text_equal(name, "fd") && !cluster_text_equal(name, "fdinfo"))
        return false;
    for (;;) {
        long size = OS_RAW(SYS_getdents64, arguments[0], entries,
                           BASE_MIN((uint32_t)arguments[2], CLUSTER_SCRATCH_SIZE));
        if (size <= 0)
            return cluster_request_answer(request, size);
        size = (long)drop_entries(entries, (size_t)size,
                                  threads ? cluster_thread_is_helper : cluster_descriptors_is_ours);
        if (size)
            return cluster_request_answer(
                request, os_copy_checked((void *)arguments[1], entries, (size_t)size) ? -EFAULT : size);
    }
}
