/* An absent page is PROT_NONE. It is filled through /proc/self/mem, which writes whatever the protection:
 * were it unprotected first, other threads would read it half filled. */
#include "node/linux/pages.h"

#include "common/arch/syscall.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

static int memory = -1;

static long new_descriptor(void)
{
    return ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
}

static long open_pages(int descriptor, size_t page_size)
{
    (void)page_size;
    memory = descriptor;
    return 0;
}

static long track(struct linux_range range)
{
    /* A huge page would bring 511 absent neighbours into memory. */
    ARCH_SYSCALL(SYS_madvise, range.start, range.size, MADV_NOHUGEPAGE);
    long result = ARCH_SYSCALL(SYS_mprotect, range.start, range.size, PROT_NONE);
    /* The pieces of a mapping can be joined again only if it had a page of its own before it was split. */
    char first = 0;
    if (ARCH_SYSCALL(SYS_pread64, memory, &first, 1, range.start) == 1)
        ARCH_SYSCALL(SYS_pwrite64, memory, &first, 1, range.start);
    return result;
}

static long protect(struct linux_range range, bool writable)
{
    int readable =
        range.protection & PROT_WRITE ? (range.protection | PROT_READ) & ~PROT_WRITE : range.protection;
    return ARCH_SYSCALL(SYS_mprotect, range.start, range.size, writable ? range.protection : readable);
}

static long install(struct linux_range range, const void *data, bool writable)
{
    for (size_t done = 0; data && done < range.size;) {
        long wrote = ARCH_SYSCALL(SYS_pwrite64, memory, (const char *)data + done, range.size - done,
                                  range.start + done);
        if (wrote <= 0)
            return wrote ? wrote : -EIO;
        done += (size_t)wrote;
    }
    return protect(range, writable);
}

static long untrack(struct linux_range range)
{
    return protect(range, true);
}

static long drop(struct linux_range range)
{
    long result = ARCH_SYSCALL(SYS_mprotect, range.start, range.size, PROT_NONE);
    return result ? result : ARCH_SYSCALL(SYS_madvise, range.start, range.size, MADV_DONTNEED);
}

const struct linux_pages linux_pages_mprotect = {.signal = SIGSEGV,
                                                 .code = SEGV_ACCERR,
                                                 .uses_protection = true,
                                                 .descriptor = new_descriptor,
                                                 .open = open_pages,
                                                 .track = track,
                                                 .untrack = untrack,
                                                 .install = install,
                                                 .clear = protect,
                                                 .protect = protect,
                                                 .drop = drop};
