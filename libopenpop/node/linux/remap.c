#include "node/linux/remap.h"

#include "common/arch/syscall.h"

#include <sys/mman.h>

/* Finds a free range. It is unmapped at once, or it would count twice against `ulimit -v`. */
static long find_room(size_t size)
{
    long room =
        ARCH_SYSCALL(SYS_mmap, 0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!arch_syscall_failed(room))
        ARCH_SYSCALL(SYS_munmap, room, size);
    return room;
}

long linux_remap_pieces(uintptr_t old, size_t old_size, size_t size, int flags, uintptr_t target, size_t page)
{
    size_t last = (size < old_size ? size : old_size) - page;
    if (!(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))) {
        long result = ARCH_SYSCALL(SYS_mremap, old + last, old_size - last, size - last, 0);
        if (!arch_syscall_failed(result))
            return (long)old;
        if (!(flags & MREMAP_MAYMOVE))
            return result;
    }
    long moved = flags & MREMAP_FIXED ? (long)target : find_room(size);
    if (arch_syscall_failed(moved))
        return moved;
    flags |= MREMAP_FIXED;
    /* The last page takes the change of size. It goes first, since that is what may be refused. */
    long result =
        ARCH_SYSCALL(SYS_mremap, old + last, old_size - last, size - last, flags, (uintptr_t)moved + last);
    for (size_t done = 0, step = last; done < last && !arch_syscall_failed(result);) {
        result = ARCH_SYSCALL(SYS_mremap, old + done, step, step, flags, (uintptr_t)moved + done);
        if (result == -EFAULT && step > page) {
            result = 0;
            step = step / page / 2 * page;
        } else {
            done += step;
            step = last - done;
        }
    }
    return arch_syscall_failed(result) ? result : moved;
}
