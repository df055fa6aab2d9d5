#include "node/linux/pages.h"

#include "common/arch/syscall.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* Never written, so it takes no memory. */
static char zeros[1 << 20] __attribute__((aligned(4096)));
static int faults = -1;
static size_t page;

static long new_descriptor(void)
{
    /* Handling only faults from user mode needs no privilege. */
    long descriptor = ARCH_SYSCALL(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (descriptor < 0)
        return descriptor;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_PAGEFAULT_FLAG_WP};
    /* A kernel built without write protection may accept the request and leave the feature out. */
    if (ARCH_SYSCALL(SYS_ioctl, descriptor, UFFDIO_API, &api) == 0 &&
        (api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
        return descriptor;
    ARCH_SYSCALL(SYS_close, descriptor);
    return -EOPNOTSUPP;
}

static long open_pages(int descriptor, size_t page_size)
{
    faults = descriptor;
    page = page_size;
    return 0;
}

static long track(struct linux_range range)
{
    struct uffdio_register request = {.range = {range.start, range.size},
                                      .mode = UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP};
    return ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_REGISTER, &request);
}

/* Makes one request for the start of a range. Returns how many bytes it covered, or -errno. */
typedef long operation(struct uffdio_range range, const char *data, bool writable);

static long write_protect(struct uffdio_range range, const char *data, bool writable)
{
    (void)data;
    struct uffdio_writeprotect request = {range, writable ? UFFDIO_WRITEPROTECT_MODE_DONTWAKE
                                                          : UFFDIO_WRITEPROTECT_MODE_WP};
    long result = ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_WRITEPROTECT, &request);
    return result ? result : (long)range.len;
}

static long copy(struct uffdio_range range, const char *data, bool writable)
{
    struct uffdio_copy request = {.dst = range.start,
                                  .src = (uintptr_t)(data ? data : zeros),
                                  .len = data || range.len < sizeof zeros ? range.len : sizeof zeros,
                                  .mode = UFFDIO_COPY_MODE_DONTWAKE | (writable ? 0 : UFFDIO_COPY_MODE_WP)};
    long result = ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_COPY, &request);
    return request.copy > 0 ? request.copy : result;
}

static long map_zero_page(struct uffdio_range range, const char *data, bool writable)
{
    (void)data, (void)writable;
    struct uffdio_zeropage request = {range, .mode = UFFDIO_ZEROPAGE_MODE_DONTWAKE};
    long result = ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_ZEROPAGE, &request);
    return request.zeropage > 0 ? request.zeropage : result;
}

/* A request fails with ENOENT if it spans two of the kernel's mappings, whose borders we do not know. It is
 * then halved. */
static long cover(operation *operate, struct linux_range range, const char *data, bool writable)
{
    for (size_t done = 0, step = range.size; done < range.size;) {
        long result =
            operate((struct uffdio_range){range.start + done, step}, data ? data + done : NULL, writable);
        if (result > 0) {
            done += (size_t)result;
            step = range.size - done;
        } else if (result == -ENOENT && step > page) {
            step = step / page / 2 * page;
        } else if (result != -EAGAIN) {
            return result;
        }
    }
    return 0;
}

static long protect(struct linux_range range, bool writable)
{
    return cover(write_protect, range, NULL, writable);
}

static long untrack(struct linux_range range)
{
    /* Older kernels leave the write-protect bits set, which would take effect again after the next `track`.
     */
    long result = protect(range, true);
    struct uffdio_range request = {range.start, range.size};
    return result ? result : ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_UNREGISTER, &request);
}

static long install(struct linux_range range, const void *data, bool writable)
{
    long result = cover(copy, range, data, writable);
    /* Linux 5.14 and 5.15 ignore the mode on a read-only mapping, which mprotect may yet make writable. */
    return result || writable || (range.protection & PROT_WRITE) ? result : protect(range, false);
}

static long clear(struct linux_range range, bool writable)
{
    if (writable)
        return cover(map_zero_page, range, NULL, true);
    /* The zero page cannot be mapped write-protected in one step. */
    long result =
        ARCH_SYSCALL(SYS_mprotect, range.start, range.size, (range.protection | PROT_READ) & ~PROT_WRITE);
    result = result ? result : cover(map_zero_page, range, NULL, true);
    result = result ? result : protect(range, false);
    return result ? result : ARCH_SYSCALL(SYS_mprotect, range.start, range.size, range.protection);
}

static long drop(struct linux_range range)
{
    return ARCH_SYSCALL(SYS_madvise, range.start, range.size, MADV_DONTNEED);
}

const struct linux_pages linux_pages_userfaultfd = {.signal = SIGBUS,
                                                    .code = BUS_ADRERR,
                                                    .descriptor = new_descriptor,
                                                    .open = open_pages,
                                                    .track = track,
                                                    .untrack = untrack,
                                                    .install = install,
                                                    .clear = clear,
                                                    .protect = protect,
                                                    .drop = drop};
