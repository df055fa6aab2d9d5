#include "node/syscall/iovec.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "node/syscall/pin.h"
#include "node/transport/progress.h"

#include <sys/mman.h>

/* The smallest block of O_DIRECT. */
#define SECTOR 512
/* A large copy is freed in such steps while it is copied back, so that it does not double the memory in use.
 */
#define RETURN_STEP ((size_t)1 << 20)

/* Lock held. Says whether `start` is accessible memory that other nodes may have, and cuts `size` to where
 * the answer changes. */
static bool needs_copy(uintptr_t start, size_t *size, bool filled)
{
    int needs = filled ? PROT_WRITE : PROT_READ | PROT_WRITE;
    const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, start);
    if (!mapping)
        return false;
    bool inside = mapping->start <= start;
    *size = BASE_MIN(*size, (inside ? mapping->end : mapping->start) - start);
    /* Only the kernel knows where the file of such a mapping ends. */
    bool may_end = mapping->kind == COHERENCE_LOCAL && mapping->file;
    return inside && !may_end && (mapping->protection & needs);
}

/* Lock held. Adds one part of the program's, as up to `room` parts, of which the last takes what is left.
 * Bytes `from` to `to` of it stay in place. */
static void add_part(struct syscall_iovec *vector, char *start, size_t size, size_t from, size_t to,
                     bool filled, size_t room)
{
    size_t first = vector->count;
    for (size_t done = 0, step; done < size; done += step) {
        step = (done < from ? from : done < to ? to : size) - done;
        bool copied = (done < from || done >= to) && needs_copy((uintptr_t)start + done, &step, filled);
        size_t added = vector->count - first;
        if (!added || (added < room && copied != (vector->originals[vector->count - 1] != NULL))) {
            vector->parts[vector->count] = (struct iovec){start + done, 0};
            vector->originals[vector->count++] = NULL;
        }
        struct iovec *last = &vector->parts[vector->count - 1];
        last->iov_len += step;
        if (copied)
            vector->originals[vector->count - 1] = last->iov_base;
    }
}

static void divide(struct syscall_iovec *vector, const struct syscall_data *data, struct syscall_slice slice)
{
    vector->count = 0;
    transport_progress_lock();
    for (size_t i = 0, offset = 0; i < data->count && offset < slice.end; i++) {
        size_t start = BASE_MAX(offset, slice.start);
        size_t end = offset + BASE_MIN(data->parts[i].iov_len, slice.end - offset);
        char *bytes = (char *)data->parts[i].iov_base + (start - offset);
        offset = end;
        if (start >= end)
            continue;
        size_t from = 0, to = BASE_MIN(BASE_MAX(slice.in_place, start), end) - start;
        size_t room = IOV_MAX - vector->count - (data->count - 1 - i);
        if (slice.whole_pages && (room >= 3 || to < 2 * coherence_page_size)) {
            from = BASE_MIN(-(uintptr_t)bytes % coherence_page_size, to);
            to = from + BASE_ROUND_DOWN(to - from, coherence_page_size);
        }
        add_part(vector, bytes, end - start, from, to, data->filled, room);
    }
    transport_progress_unlock();
}

/* Places the copies from `block` on, and returns their end. Each is aligned as its original is, or O_DIRECT
 * would not accept and refuse the same calls. */
static uintptr_t lay_out(struct syscall_iovec *vector, uintptr_t block)
{
    for (size_t i = 0; i < vector->count; i++) {
        if (!vector->originals[i])
            continue;
        if (vector->parts[i].iov_len >= SECTOR)
            block += ((uintptr_t)vector->originals[i] - block) & (coherence_page_size - 1);
        vector->parts[i].iov_base = (void *)block;
        block += vector->parts[i].iov_len;
    }
    return block;
}

static void list_runs(struct syscall_iovec *vector, size_t size)
{
    vector->run_count = 0;
    for (size_t i = 0, part; i < vector->count && size; i++, size -= part) {
        part = BASE_MIN(vector->parts[i].iov_len, size);
        if (!vector->originals[i])
            vector->runs[vector->run_count++] = syscall_pin_run((uintptr_t)vector->parts[i].iov_base, part);
    }
}

long syscall_iovec_make(struct syscall_iovec *vector, struct syscall_scratch *scratch,
                        const struct syscall_data *data, struct syscall_slice slice)
{
    for (;;) {
        divide(vector, data, slice);
        size_t size = BASE_ROUND_UP(lay_out(vector, 0), coherence_page_size);
        void *block = slice.kept ? syscall_scratch_map(scratch, size) : syscall_scratch_take(scratch, size);
        if (block) {
            lay_out(vector, (uintptr_t)block);
            break;
        }
        size_t copied_from = BASE_MAX(slice.start, slice.in_place);
        if (!data->filled || slice.end - copied_from < THREAD_SCRATCH_SIZE)
            return -ENOMEM;
        slice.end = copied_from + BASE_ROUND_UP((slice.end - copied_from) / 2, coherence_page_size);
    }
    list_runs(vector, slice.end - slice.start - slice.unused);
    for (size_t i = 0; i < vector->count && !data->filled; i++)
        if (vector->originals[i] &&
            arch_copy_checked(vector->parts[i].iov_base, vector->originals[i], vector->parts[i].iov_len))
            return -EFAULT;
    return 0;
}

static bool return_part(char *original, char *copy, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = BASE_MIN(size - done, RETURN_STEP - (uintptr_t)(copy + done) % RETURN_STEP);
        if (arch_copy_checked(original + done, copy + done, step))
            return false;
        if (step == RETURN_STEP)
            ARCH_SYSCALL(SYS_madvise, copy + done, step, MADV_DONTNEED);
    }
    return true;
}

bool syscall_iovec_return(const struct syscall_iovec *vector, size_t size)
{
    for (size_t i = 0, part; i < vector->count && size; i++, size -= part) {
        part = BASE_MIN(vector->parts[i].iov_len, size);
        if (vector->originals[i] && !return_part(vector->originals[i], vector->parts[i].iov_base, part))
            return false;
    }
    return true;
}
