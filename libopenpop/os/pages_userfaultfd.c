#include "os/pages.h"

#include "os/raw.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static int faults = -1;
static size_t page;

long os_pages_descriptor(void)
{
    return OS_RAW(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
}

long os_pages_open(int descriptor, size_t page_size)
{
    faults = descriptor;
    page = page_size;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_PAGEFAULT_FLAG_WP};
    return OS_RAW(SYS_ioctl, faults, UFFDIO_API, &api);
}

long os_pages_track(uintptr_t address, size_t size)
{
    struct uffdio_register request = {.range = {address, size},
                                      .mode = UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP};
    return OS_RAW(SYS_ioctl, faults, UFFDIO_REGISTER, &request);
}

/* A request fails with ENOENT if it spans two of the kernel's mappings, whose borders we do not know. */
static size_t halved(size_t size)
{
    return size / page / 2 * page;
}

long os_pages_install(uintptr_t address, size_t size, const void *data, bool writable)
{
    for (size_t done = 0, step = size; done < size;) {
        struct uffdio_copy request = {.dst = address + done,
                                      .src = (uintptr_t)data + done,
                                      .len = step,
                                      .mode =
                                          UFFDIO_COPY_MODE_DONTWAKE | (writable ? 0 : UFFDIO_COPY_MODE_WP)};
        long result = OS_RAW(SYS_ioctl, faults, UFFDIO_COPY, &request);
        if (request.copy > 0) {
            done += (size_t)request.copy;
            step = size - done;
        } else if (result == -ENOENT && step > page) {
            step = halved(step);
        } else if (result != -EAGAIN) {
            return result;
        }
    }
    return 0;
}

long os_pages_protect(uintptr_t address, size_t size, bool writable)
{
    for (size_t done = 0, step = size; done < size;) {
        struct uffdio_writeprotect request = {.range = {address + done, step},
                                              .mode = writable ? UFFDIO_WRITEPROTECT_MODE_DONTWAKE
                                                               : UFFDIO_WRITEPROTECT_MODE_WP};
        long result = OS_RAW(SYS_ioctl, faults, UFFDIO_WRITEPROTECT, &request);
        if (result == 0) {
            done += step;
            step = size - done;
        } else if (result == -ENOENT && step > page) {
            step = halved(step);
        } else if (result != -EAGAIN) {
            return result;
        }
    }
    return 0;
}

long os_pages_drop(uintptr_t address, size_t size)
{
    return OS_RAW(SYS_madvise, address, size, MADV_DONTNEED);
}
