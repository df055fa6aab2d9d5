#include "node/syscall/pin.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/space/space.h"
#include "node/syscall/signature.h"
#include "node/thread/uaccess.h"
#include "node/transport/progress.h"

#include <linux/mempolicy.h>
#include <sys/stat.h>

/* How far past a pointer an unknown call is likely to reach: the most that an ioctl can declare. */
#define UNKNOWN_REACH 16384
/* The most that the kernel reads or writes of a mask of NUMA nodes. */
#define NODE_MASK_SIZE 4096

static const struct coherence_run all_pages = {0, COHERENCE_PAGE_LIMIT};

struct coherence_run syscall_pin_run(uintptr_t start, size_t size)
{
    uint64_t limit = COHERENCE_PAGE_LIMIT * coherence_page_size;
    start = BASE_MIN(start, limit);
    return (struct coherence_run){start / coherence_page_size,
                                  BASE_ROUND_UP(start + BASE_MIN(size, limit - start), coherence_page_size) /
                                      coherence_page_size};
}

long syscall_pin_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                      const struct coherence_run *runs, size_t count)
{
    if (!count)
        return thread_block(thread, number, arguments);
    struct space_pinned_range pin = {.runs = runs, .count = count};
    space_pin(&thread->coherence, &pin);
    long result = thread_block(thread, number, arguments);
    space_unpin(&pin);
    return result;
}

/* Files and sockets answer an ioctl soon. Anything else may wait for ever. */
static bool answers_soon(int descriptor)
{
    struct stat status = {0};
    ARCH_SYSCALL(SYS_fstat, descriptor, &status);
    return (status.st_mode & S_IFMT) && !S_ISCHR(status.st_mode);
}

static bool is_any_tracked(void)
{
    transport_progress_lock();
    const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, 0);
    while (mapping && mapping->kind != COHERENCE_TRACKED)
        mapping = coherence_map_from(&coherence_mappings, mapping->end);
    transport_progress_unlock();
    return mapping;
}

/* The call cannot be retried after an EFAULT, since it may have done part of its work. */
long syscall_pin_unknown(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    bool deep = syscall_signature_may_follow_pointers(number, arguments);
    if (deep && (number != SYS_ioctl || answers_soon((int)arguments[0])))
        return syscall_pin_call(thread, number, arguments, &all_pages, 1);

    struct coherence_run runs[ARCH_SYSCALL_ARGUMENTS];
    size_t count = 0;
    /* The registers after an ioctl's one pointer are stale. */
    int used = number == SYS_ioctl || number == SYS_fcntl ? 3 : ARCH_SYSCALL_ARGUMENTS;
    transport_progress_lock();
    for (int i = 0; i < used; i++)
        if (coherence_map_at(&coherence_mappings, (uint64_t)arguments[i]))
            runs[count++] = syscall_pin_run((uintptr_t)arguments[i], UNKNOWN_REACH);
    transport_progress_unlock();
    long result = syscall_pin_call(thread, number, arguments, runs, count);
    if (result == -EFAULT && deep && !thread_get_user(&(char){0}, arguments[2], 1) && is_any_tracked())
        freestanding_fatal(
            "ioctl 0x%x gives a device a pointer to memory that may be on another node; use one node",
            (unsigned)arguments[1]);
    return result;
}

static struct coherence_run node_mask_at(long address, long bits)
{
    return syscall_pin_run(address, BASE_MIN((uint64_t)bits / 8 + 8, NODE_MASK_SIZE));
}

long syscall_pin_ranges(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct coherence_run runs[3];
    size_t count = 0, size = (size_t)arguments[1];
    if (number == SYS_mincore || number == SYS_mbind) {
        runs[count++] = syscall_pin_run(arguments[0], size);
        runs[count++] = number == SYS_mbind ? node_mask_at(arguments[3], arguments[4])
                                            : syscall_pin_run(arguments[2], size / coherence_page_size + 1);
    } else if (number == SYS_get_mempolicy && (arguments[4] & MPOL_F_ADDR)) {
        runs[count++] = syscall_pin_run(arguments[3], 1);
        runs[count++] = syscall_pin_run(arguments[0], sizeof(int));
        runs[count++] = node_mask_at(arguments[1], arguments[2]);
    } else if (number == SYS_move_pages) {
        runs[count++] = all_pages;
    } else if (number == SYS_getrandom && size > THREAD_SCRATCH_SIZE) {
        runs[count++] = syscall_pin_run(arguments[0], BASE_MIN(size, SYSCALL_TRANSFER_MAX));
    }
    return count ? syscall_pin_call(thread, number, arguments, runs, count) : THREAD_NOT_EMULATED;
}
