#include "node/syscall/self_memory.h"

#include "common/base/compiler.h"
#include "node/space/space.h"
#include "node/syscall/proc.h"

#include <unistd.h>

#define PIECE 4096

/* Steps through iovecs. */
struct cursor {
    const struct iovec *part, *end;
    size_t offset;
};

/* The address, and how many bytes follow it in the same part and piece. NULL with 0 at the end. */
static char *look(struct cursor *cursor, size_t *size)
{
    for (; cursor->part < cursor->end && cursor->offset == cursor->part->iov_len; cursor->part++)
        cursor->offset = 0;
    *size = 0;
    if (cursor->part == cursor->end)
        return NULL;
    char *address = (char *)cursor->part->iov_base + cursor->offset;
    *size = BASE_MIN(cursor->part->iov_len - cursor->offset, PIECE - (uintptr_t)address % PIECE);
    return address;
}

/* /proc/self/mem ignores the protection of pages, so the kernel must copy what we cannot. Returns 0 or
 * -errno. */
static long force(int file, char *buffer, char *address, size_t size, bool filled)
{
    char piece[PIECE];
    if (arch_copy_checked(piece, buffer, size) || (filled && arch_copy_checked(buffer, piece, size)))
        return -EFAULT;
    uint64_t page = BASE_ROUND_DOWN((uintptr_t)address, coherence_page_size);
    space_begin(&thread_self()->coherence);
    if (coherence_map_at(&coherence_mappings, page)) {
        space_withdraw(page, page + coherence_page_size);
    }
    long result = ARCH_SYSCALL(filled ? SYS_pread64 : SYS_pwrite64, file, piece, size, address);
    space_end();
    if (result < 0)
        return result;
    return filled && arch_copy_checked(buffer, piece, size) ? -EFAULT : 0;
}

/* `file` is /proc/self/mem, or -1. Returns as the kernel does: the count, or the error if that is 0. */
static long move(const struct syscall_data *data, struct cursor memory, int file)
{
    struct cursor buffers = {data->parts, data->parts + data->count, 0};
    size_t done = 0;
    long error = 0;
    while (!error && done < data->size) {
        size_t room, size;
        char *buffer = look(&buffers, &room), *address = look(&memory, &size);
        size = BASE_MIN(size, BASE_MIN(room, data->size - done));
        if (!size)
            break;
        if (data->filled ? arch_copy_checked(buffer, address, size)
                         : arch_copy_checked(address, buffer, size))
            error = file < 0 ? -EFAULT : force(file, buffer, address, size, data->filled);
        done += error ? 0 : size;
        buffers.offset += size;
        memory.offset += size;
    }
    return done ? (long)done : error;
}

static long move_by_vector(const struct syscall_copies *copies)
{
    const struct iovec *parts = (const struct iovec *)copies->arguments[3];
    size_t count = (size_t)copies->arguments[4];
    if (copies->arguments[5] || count > IOV_MAX)
        return -EINVAL;
    struct iovec part;
    for (size_t i = 0; i < count; i++) {
        if (arch_copy_checked(&part, parts + i, sizeof part))
            return -EFAULT;
        if (part.iov_len > SSIZE_MAX)
            return -EINVAL;
    }
    return move(&copies->data, (struct cursor){parts, parts + count, 0}, -1);
}

static long move_by_file(const struct syscall_copies *copies, long number)
{
    const long *arguments = copies->arguments;
    bool at_position = number == SYS_read || number == SYS_write || number == SYS_readv ||
                       number == SYS_writev ||
                       ((number == SYS_preadv2 || number == SYS_pwritev2) && arguments[3] == -1);
    long offset = at_position ? ARCH_SYSCALL(SYS_lseek, arguments[0], 0, SEEK_CUR) : arguments[3];
    /* Without data this only checks the descriptor's mode and the offset. */
    long result =
        ARCH_SYSCALL(copies->data.filled ? SYS_pread64 : SYS_pwrite64, arguments[0], NULL, 0, offset);
    if (result < 0)
        return result;
    struct iovec memory = {(void *)offset, copies->data.size};
    result = move(&copies->data, (struct cursor){&memory, &memory + 1, 0}, (int)arguments[0]);
    if (at_position && result > 0)
        ARCH_SYSCALL(SYS_lseek, arguments[0], result, SEEK_CUR);
    return result;
}

long syscall_self_memory(struct syscall_copies *copies, long number)
{
    int first = (int)copies->arguments[0];
    if (number == SYS_process_vm_readv || number == SYS_process_vm_writev)
        return syscall_proc_is_own_thread(first) ? move_by_vector(copies) : THREAD_NOT_EMULATED;
    return syscall_proc_is_memory(first) ? move_by_file(copies, number) : THREAD_NOT_EMULATED;
}
