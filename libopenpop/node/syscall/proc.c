#include "node/syscall/proc.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/proc_text.h"
#include "node/syscall/transfer.h"
#include "node/thread/helper.h"
#include "node/thread/uaccess.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define PATH_SIZE 128
#define COPY_PREFIX "openpop:"

/* Until the program opens these kinds of file, its reads and writes need no look at their descriptor. */
static _Atomic bool has_opened_memory;
static _Atomic dev_t device_of_copies;
/* Keeps a copy from being read while it is written. */
static struct freestanding_lock copies_lock;

bool syscall_proc_is_own_thread(int id)
{
    return ARCH_SYSCALL(SYS_tgkill, ARCH_SYSCALL(SYS_getpid), id, 0) == 0;
}

/* The name of a file within this process's folder, or within that of one of its threads. Else "". */
static const char *own_name(const char *path)
{
    const char *rest = freestanding_text_after(path, "/proc/");
    int thread = rest ? (int)freestanding_text_number(&rest, 10) : 0;
    if (!thread || *rest++ != '/' || !syscall_proc_is_own_thread(thread))
        return "";
    const char *inner = freestanding_text_after(rest, "task/");
    return inner && freestanding_text_number(&inner, 10) && *inner == '/' ? inner + 1 : rest;
}

static const char *name_of(int descriptor, char path[PATH_SIZE])
{
    struct statfs system = {0};
    if (ARCH_SYSCALL(SYS_fstatfs, descriptor, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
        return "";
    syscall_descriptors_path(descriptor, path, PATH_SIZE);
    return own_name(path);
}

bool syscall_proc_is_memory(int descriptor)
{
    char path[PATH_SIZE];
    return has_opened_memory && freestanding_text_equal(name_of(descriptor, path), "mem");
}

void syscall_proc_opened(struct thread *thread, int descriptor)
{
    char label[sizeof COPY_PREFIX + PATH_SIZE], *path = freestanding_text_put(label, COPY_PREFIX);
    const char *name = name_of(descriptor, path);
    if (freestanding_text_equal(name, "mem"))
        has_opened_memory = true;
    if (!syscall_proc_text_differs(name) ||
        (ARCH_SYSCALL(SYS_fcntl, descriptor, F_GETFL) & (O_PATH | O_ACCMODE)))
        return;
    long copy = ARCH_SYSCALL(SYS_memfd_create, label, MFD_CLOEXEC);
    struct stat status = {0};
    if (copy < 0)
        return;
    if (syscall_proc_text_write(&(struct syscall_scratch){.thread = thread}, name, descriptor, (int)copy) &&
        ARCH_SYSCALL(SYS_fstat, copy, &status) == 0) {
        device_of_copies = status.st_dev;
        syscall_descriptors_replace(descriptor, (int)copy);
    } else {
        ARCH_SYSCALL(SYS_lseek, descriptor, 0, SEEK_SET);
    }
    ARCH_SYSCALL(SYS_close, copy);
}

/* The path of the file that a descriptor is a copy of, or NULL. */
static const char *original_of(int descriptor, char link[PATH_SIZE])
{
    struct stat status = {0};
    if (!device_of_copies || ARCH_SYSCALL(SYS_fstat, descriptor, &status) < 0 ||
        status.st_dev != device_of_copies)
        return NULL;
    syscall_descriptors_path(descriptor, link, PATH_SIZE);
    const char *path = freestanding_text_after(link, "/memfd:" COPY_PREFIX);
    /* The kernel adds " (deleted)". */
    for (char *each = link; *each; each++)
        if (*each == ' ')
            *each = '\0';
    return path;
}

long syscall_proc_read(struct syscall_copies *copies, long number)
{
    char link[PATH_SIZE];
    int descriptor = (int)copies->arguments[0];
    bool at_offset = number == SYS_pread64 || number == SYS_preadv || number == SYS_preadv2;
    const char *path =
        at_offset || number == SYS_read || number == SYS_readv ? original_of(descriptor, link) : NULL;
    if (!path)
        return THREAD_NOT_EMULATED;
    coherence_release_holds(&copies->scratch.thread->coherence);
    freestanding_lock(&copies_lock);
    long offset = at_offset && copies->arguments[3] != -1 ? copies->arguments[3]
                                                          : ARCH_SYSCALL(SYS_lseek, descriptor, 0, SEEK_CUR);
    long original = offset == 0 ? ARCH_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (original >= 0) {
        syscall_proc_text_write(&copies->scratch, own_name(path), (int)original, descriptor);
        ARCH_SYSCALL(SYS_close, original);
    }
    long result = syscall_transfer(copies, number);
    freestanding_unlock(&copies_lock);
    return result;
}

/* Returns the size that is left. */
static size_t drop_entries(char *entries, size_t size, bool (*is_ours)(int number))
{
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        const char *name = entry->d_name;
        length = entry->d_reclen;
        if (*name == '.' || !is_ours((int)freestanding_text_number(&name, 10))) {
            memmove(entries + kept, entry, length);
            kept += length;
        }
    }
    return kept;
}

long syscall_proc_list(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    char path[PATH_SIZE], *entries = thread->scratch;
    const char *name = name_of((int)arguments[0], path);
    bool threads = freestanding_text_equal(name, "task");
    if (!threads && !freestanding_text_equal(name, "fd") && !freestanding_text_equal(name, "fdinfo"))
        return THREAD_NOT_EMULATED;
    for (;;) {
        long size = ARCH_SYSCALL(SYS_getdents64, arguments[0], entries,
                                 BASE_MIN((uint32_t)arguments[2], THREAD_SCRATCH_SIZE));
        if (size <= 0)
            return size;
        size = (long)drop_entries(entries, (size_t)size,
                                  threads ? thread_is_helper : syscall_descriptors_is_ours);
        if (size)
            return thread_put_user(arguments[1], entries, (size_t)size) ? -EFAULT : size;
    }
}
