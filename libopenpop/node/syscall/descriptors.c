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

long syscall_descriptors_close(unsigned first, unsigned last, long flags)
{
    if (first > last)
        return -EINVAL;
    for (int ours; (ours = freestanding_next_kept(first)) >= 0 && (unsigned)ours <= last;
         first = (unsigned)ours + 1) {
        long result = (unsigned)ours > first ? ARCH_RAW(SYS_close_range, first, ours - 1, flags) : 0;
        if (result)
            return result;
    }
    return first <= last ? ARCH_RAW(SYS_close_range, first, last, flags) : 0;
}

int syscall_descriptors_end(int least, int most)
{
    long folder = ARCH_RAW(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return most;
    _Alignas(struct dirent64) char entries[4096] = {0};
    int end = least;
    for (long size; (size = ARCH_RAW(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            int descriptor = (int)freestanding_text_number(&name, 10);
            if (!syscall_descriptors_is_ours(descriptor))
                end = BASE_MAX(end, descriptor + 1);
        }
    }
    ARCH_RAW(SYS_close, folder);
    return BASE_MIN(end, most);
}

/* Copies the table if it is shared. Containers refuse unshare(2), but not this. */
static bool own_table(void)
{
    return ARCH_RAW(SYS_close_range, UINT_MAX, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0;
}

static void wait_and_exit(void *done)
{
    while (!atomic_load((_Atomic uint32_t *)done))
        ARCH_RAW(SYS_futex, done, FUTEX_WAIT_PRIVATE, 0);
    for (;;)
        ARCH_RAW(SYS_exit, 0);
}

/* A table never shrinks, but a copy is as small as it can be. The kernel only copies one that is shared. */
static void shrink_table(void)
{
    _Alignas(16) char stack[1024];
    _Atomic uint32_t done = 0;
    uint64_t all = UINT64_MAX, before = 0;
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    long sharer =
        arch_raw_spawn(THREAD_CLONE_FLAGS, stack + sizeof stack, NULL, wait_and_exit, (void *)&done);
    ARCH_RAW(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    if (sharer < 0)
        return;
    own_table();
    done = 1;
    ARCH_RAW(SYS_futex, &done, FUTEX_WAKE_PRIVATE, 1);
    while (ARCH_RAW(SYS_tgkill, ARCH_RAW(SYS_getpid), sharer, 0) == 0)
        ARCH_RAW(SYS_nanosleep, (&(struct timespec){.tv_nsec = 1}), NULL);
}

/* A count that goes beyond the sets comes from the limit. */
static bool is_table_in_the_way(struct rlimit *limit)
{
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, limit);
    return limit->rlim_cur > FD_SETSIZE && freestanding_next_kept(FD_SETSIZE) >= 0;
}

void syscall_descriptors_drop(void)
{
    for (int ours = -1; (ours = freestanding_next_kept((unsigned)ours + 1)) >= 0;)
        ARCH_RAW(SYS_close, ours);
    if (is_table_in_the_way(&(struct rlimit){0}))
        shrink_table();
}

long syscall_descriptors_exec(const _Atomic uint32_t *interrupted, long number,
                              const long arguments[ARCH_RAW_ARGUMENTS])
{
    struct rlimit limit = {0};
    /* Ours could not be put back beyond the hard limit. A search of PATH tries many missing files. */
    if (!is_table_in_the_way(&limit) ||
        (limit.rlim_max <= INT32_MAX && freestanding_next_kept((unsigned)limit.rlim_max) >= 0) ||
        (number == SYS_execve && ARCH_RAW(SYS_access, arguments[0], F_OK) < 0) || !own_table())
        return arch_raw_call_unless(interrupted, number, arguments);

    /* The child needs ours again if the call fails, so they wait at low numbers. */
    struct {
        int high, low;
    } moved[FREESTANDING_KEPT_MAX];
    size_t count = 0;
    for (int ours = -1, low; (ours = freestanding_next_kept((unsigned)ours + 1)) >= 0 &&
                             (low = (int)ARCH_RAW(SYS_fcntl, ours, F_DUPFD_CLOEXEC, 3)) >= 0;) {
        moved[count].high = ours;
        moved[count++].low = low;
    }
    for (size_t i = 0; i < count; i++)
        ARCH_RAW(SYS_close, moved[i].high);
    shrink_table();
    long result = arch_raw_call_unless(interrupted, number, arguments);
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){limit.rlim_max, limit.rlim_max}), NULL);
    for (size_t i = 0; i < count; i++) {
        freestanding_check(ARCH_RAW(SYS_dup3, moved[i].low, moved[i].high, O_CLOEXEC), "keep a descriptor");
        ARCH_RAW(SYS_close, moved[i].low);
    }
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return result;
}
