#include "node/syscall/descriptors.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"
#include "node/thread/helper.h"
#include "node/thread/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

bool syscall_descriptors_is_ours(int descriptor)
{
    return descriptor >= 0 && freestanding_next_kept((unsigned)descriptor) == descriptor;
}

/* The calls with which a program may try a descriptor that it does not know to be open. */
static bool may_probe(long number)
{
    switch (number) {
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_close:
    case SYS_dup:
    case SYS_dup3:
    case SYS_fcntl:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_ioctl:
    case SYS_lseek:
    case SYS_read:
    case SYS_write:
        return true;
    default:
        return false;
    }
}

void syscall_descriptors_hide(long number, long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    /* No descriptor is this high, so the kernel gives its own error. */
    if (may_probe(number) && syscall_descriptors_is_ours((int)arguments[0]))
        arguments[0] = INT_MAX;
}

void syscall_descriptors_check_target(int descriptor)
{
    struct rlimit limit = {0};
    if (!syscall_descriptors_is_ours(descriptor))
        return;
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    if ((rlim_t)descriptor < limit.rlim_cur)
        freestanding_fatal("the program takes descriptor %d, which the job is using; use one node",
                           descriptor);
}

void syscall_descriptors_path(int descriptor, char *path, size_t size)
{
    char link[sizeof "/proc/thread-self/fd/4294967295"];
    freestanding_text_put_number(freestanding_text_put(link, "/proc/thread-self/fd/"), (unsigned)descriptor,
                                 10, 1);
    long length = ARCH_SYSCALL(SYS_readlinkat, AT_FDCWD, link, path, size - 1);
    path[BASE_MAX(length, 0)] = '\0';
}

void syscall_descriptors_replace(int descriptor, int file)
{
    ARCH_SYSCALL(SYS_dup3, file, descriptor,
                 ARCH_SYSCALL(SYS_fcntl, descriptor, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
}

long syscall_descriptors_close(unsigned first, unsigned last, long flags)
{
    if (first > last)
        return -EINVAL;
    for (int ours; (ours = freestanding_next_kept(first)) >= 0 && (unsigned)ours <= last;
         first = (unsigned)ours + 1) {
        long result = (unsigned)ours > first ? ARCH_SYSCALL(SYS_close_range, first, ours - 1, flags) : 0;
        if (result)
            return result;
    }
    return first <= last ? ARCH_SYSCALL(SYS_close_range, first, last, flags) : 0;
}

int syscall_descriptors_end(int least, int most)
{
    long folder = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return most;
    _Alignas(struct dirent64) char entries[4096] = {0};
    int end = least;
    for (long size; (size = ARCH_SYSCALL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            int descriptor = (int)freestanding_text_number(&name, 10);
            if (!syscall_descriptors_is_ours(descriptor))
                end = BASE_MAX(end, descriptor + 1);
        }
    }
    ARCH_SYSCALL(SYS_close, folder);
    return BASE_MIN(end, most);
}

/* Unshares the table of descriptors. Containers refuse unshare(2), but not this call. */
static bool own_table(void)
{
    return ARCH_SYSCALL(SYS_close_range, UINT_MAX, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0;
}

static void wait_and_exit(void *done)
{
    while (!atomic_load((_Atomic uint32_t *)done))
        ARCH_SYSCALL(SYS_futex, done, FUTEX_WAIT_PRIVATE, 0);
    for (;;)
        ARCH_SYSCALL(SYS_exit, 0);
}

/* A table never shrinks, but a copy is as small as it can be. The kernel copies only a table that is shared,
 * so a thread is started just to share it. */
static void shrink_table(void)
{
    _Alignas(16) char stack[1024];
    _Atomic uint32_t done = 0;
    uint64_t mask = thread_sigmask(SIG_BLOCK, UINT64_MAX);
    long sharer = arch_clone(THREAD_CLONE_FLAGS, stack + sizeof stack, NULL, wait_and_exit, (void *)&done);
    thread_sigmask(SIG_SETMASK, mask);
    if (sharer < 0)
        return;
    own_table();
    done = 1;
    ARCH_SYSCALL(SYS_futex, &done, FUTEX_WAKE_PRIVATE, 1);
    while (ARCH_SYSCALL(SYS_tgkill, ARCH_SYSCALL(SYS_getpid), sharer, 0) == 0)
        ARCH_SYSCALL(SYS_nanosleep, (&(struct timespec){.tv_nsec = 1}), NULL);
}

/* A program that passes select a count beyond FD_SETSIZE has taken it from the limit. */
static bool is_table_in_the_way(struct rlimit *limit)
{
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, limit);
    return limit->rlim_cur > FD_SETSIZE && freestanding_next_kept(FD_SETSIZE) >= 0;
}

void syscall_descriptors_drop(void)
{
    for (int ours = -1; (ours = freestanding_next_kept((unsigned)ours + 1)) >= 0;)
        ARCH_SYSCALL(SYS_close, ours);
    if (is_table_in_the_way(&(struct rlimit){0}))
        shrink_table();
}

long syscall_descriptors_exec(const _Atomic uint32_t *interrupted, long number,
                              const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct rlimit limit = {0};
    /* Skip this if our descriptors lie beyond the hard limit, where they could not be put back, or if the
     * file is missing, as most are in a search of PATH. */
    if (!is_table_in_the_way(&limit) ||
        (limit.rlim_max <= INT32_MAX && freestanding_next_kept((unsigned)limit.rlim_max) >= 0) ||
        (number == SYS_execve && ARCH_SYSCALL(SYS_faccessat, AT_FDCWD, arguments[0], F_OK) < 0) ||
        !own_table())
        return arch_syscall_unless(interrupted, number, arguments);

    /* The child needs our descriptors again if the call fails, so they move to low numbers meanwhile. */
    struct {
        int high, low;
    } moved[FREESTANDING_KEPT_MAX];
    size_t count = 0;
    for (int ours = -1, low; (ours = freestanding_next_kept((unsigned)ours + 1)) >= 0 &&
                             (low = (int)ARCH_SYSCALL(SYS_fcntl, ours, F_DUPFD_CLOEXEC, 3)) >= 0;) {
        moved[count].high = ours;
        moved[count++].low = low;
    }
    for (size_t i = 0; i < count; i++)
        ARCH_SYSCALL(SYS_close, moved[i].high);
    shrink_table();
    long result = arch_syscall_unless(interrupted, number, arguments);
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){limit.rlim_max, limit.rlim_max}), NULL);
    for (size_t i = 0; i < count; i++) {
        freestanding_check(ARCH_SYSCALL(SYS_dup3, moved[i].low, moved[i].high, O_CLOEXEC),
                           "keep a descriptor");
        ARCH_SYSCALL(SYS_close, moved[i].low);
    }
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return result;
}
