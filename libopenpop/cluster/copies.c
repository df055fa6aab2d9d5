#include "cluster/copies.h"

#include "base/compiler.h"
#include "cluster/signal.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>

/* The kernel moves no more than this in one call. */
#define TRANSFER_MAX ((size_t)INT_MAX & ~(size_t)4095)
/* Room for the other arguments, or for all of exec's, beside the first that overflows. */
#define OVERFLOW_SPARE ((size_t)64 << 20)
/* The longest argument of exec, which is also more than any path. */
#define STRING_MAX ((size_t)128 << 10)
/* O_DIRECT wants its buffers aligned. */
#define BLOCK ((size_t)4096)

static void *fail(struct cluster_copies *copies, long error)
{
    copies->error = copies->error ? copies->error : error;
    return NULL;
}

static char *take(struct cluster_copies *copies, size_t size)
{
    struct cluster_thread *thread = copies->thread;
    size_t alignment = size >= BLOCK / 8 ? BLOCK : 16, start = BASE_ROUND_UP(copies->used, alignment);
    if (start + size <= sizeof thread->scratch) {
        copies->used = start + size;
        return thread->scratch + start;
    }
    if (!thread->overflow) {
        long block = OS_RAW(SYS_mmap, 0, size + OVERFLOW_SPARE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (os_raw_failed(block))
            return fail(copies, block);
        thread->overflow = (void *)block;
        thread->overflow_size = size + OVERFLOW_SPARE;
    }
    start = BASE_ROUND_UP(copies->overflow_used, alignment);
    if (start + size > thread->overflow_size)
        return fail(copies, -ENOMEM);
    copies->overflow_used = start + size;
    return (char *)thread->overflow + start;
}

void cluster_copies_release(struct cluster_thread *thread)
{
    if (thread->overflow)
        OS_RAW(SYS_munmap, thread->overflow, thread->overflow_size);
    thread->overflow = NULL;
}

static bool fetch(struct cluster_copies *copies, void *to, const void *from, size_t size)
{
    if (os_copy_checked(to, from, size))
        fail(copies, -EFAULT);
    return !copies->error;
}

static void *copy_of(struct cluster_copies *copies, const void *original, size_t size)
{
    char *copy = original ? take(copies, size) : NULL;
    return copy && fetch(copies, copy, original, size) ? copy : NULL;
}

static void *note_return(struct cluster_copies *copies, struct cluster_return back)
{
    if (back.copy)
        copies->returns[copies->return_count++] = back;
    return back.copy;
}

/* A second copy follows the first, to tell afterwards which bytes the kernel changed. */
static void *updated_copy_of(struct cluster_copies *copies, void *original, size_t size)
{
    char *copy = original ? take(copies, 2 * size) : NULL;
    if (!copy || !fetch(copies, copy, original, size))
        return NULL;
    memcpy(copy + size, copy, size);
    return note_return(copies, (struct cluster_return){CLUSTER_UPDATE, original, copy, size, 1});
}

/* The count may go far beyond the set: the kernel reads no more of it than the process has descriptors. */
static void *copy_of_set(struct cluster_copies *copies, void *original, int count)
{
    size_t size = BASE_ROUND_UP((size_t)BASE_MAX(count, 0), 64) / 8;
    if (count <= FD_SETSIZE)
        return updated_copy_of(copies, original, size);
    char *copy = take(copies, 2 * size);
    if (!copy)
        return NULL;
    size_t missing = os_copy_checked(copy, original, size);
    if (missing == size)
        return fail(copies, -EFAULT);
    memset(copy + size - missing, 0, missing);
    memcpy(copy + size, copy, size);
    return note_return(copies, (struct cluster_return){CLUSTER_UPDATE, original, copy, size, 1});
}

static char *copy_of_string(struct cluster_copies *copies, const char *text)
{
    /* In small aligned pieces, so as not to read past the string into a page that is not there. */
    char piece[64];
    for (size_t length = 0; length < STRING_MAX;) {
        size_t size = sizeof piece - (uintptr_t)(text + length) % sizeof piece;
        if (!fetch(copies, piece, text + length, size))
            return NULL;
        for (size_t i = 0; i < size; i++)
            if (!piece[i])
                return copy_of(copies, text, length + i + 1);
        length += size;
    }
    return fail(copies, -ENAMETOOLONG);
}

static char **copy_of_strings(struct cluster_copies *copies, char *const *list)
{
    size_t count = 0;
    for (char *text = NULL; fetch(copies, (void *)&text, (const void *)&list[count], sizeof text) && text;)
        count++;
    char **copy = (char **)copy_of(copies, (const void *)list, (count + 1) * sizeof *list);
    for (size_t i = 0; copy && i < count && !copies->error; i++)
        copy[i] = copy_of_string(copies, copy[i]);
    if (copies->error == -ENAMETOOLONG || copies->error == -ENOMEM)
        copies->error = -E2BIG;
    return copy;
}

/* Returns one iovec in place of `count`. */
static struct iovec *joined(struct cluster_copies *copies, const struct iovec *vector, size_t count,
                            bool fill)
{
    if (count > IOV_MAX)
        return fail(copies, -EINVAL);
    struct iovec *parts = copy_of(copies, vector, count * sizeof *vector);
    struct iovec *whole = (void *)take(copies, sizeof *whole);
    if (!whole || (count && !parts))
        return fail(copies, -EFAULT);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len > SSIZE_MAX)
            return fail(copies, -EINVAL);
        parts[i].iov_len = BASE_MIN(parts[i].iov_len, TRANSFER_MAX - size);
        size += parts[i].iov_len;
    }
    char *copy = take(copies, size);
    *whole = (struct iovec){copy, size};
    if (fill)
        note_return(copies, (struct cluster_return){CLUSTER_FILL_VECTOR, parts, copy, count, 1});
    for (size_t i = 0; copy && !fill && i < count; copy += parts[i++].iov_len)
        fetch(copies, copy, parts[i].iov_base, parts[i].iov_len);
    return whole;
}

static struct msghdr *copy_of_message(struct cluster_copies *copies, struct msghdr *original, bool fill)
{
    struct msghdr *header =
        fill ? updated_copy_of(copies, original, sizeof *header) : copy_of(copies, original, sizeof *header);
    if (!header)
        return NULL;
    size_t name_size = BASE_MIN(header->msg_namelen, sizeof(struct sockaddr_storage));
    size_t control_size = BASE_MIN(header->msg_controllen, TRANSFER_MAX);
    header->msg_name = fill ? updated_copy_of(copies, header->msg_name, name_size)
                            : copy_of(copies, header->msg_name, name_size);
    header->msg_control = fill ? updated_copy_of(copies, header->msg_control, control_size)
                               : copy_of(copies, header->msg_control, control_size);
    header->msg_iov = joined(copies, header->msg_iov, header->msg_iovlen, fill);
    header->msg_iovlen = 1;
    /* Our pointers are no change of the kernel's. */
    if (fill)
        header[1] = header[0];
    return header;
}

static uint64_t *copy_of_mask(struct cluster_copies *copies, const uint64_t *original)
{
    uint64_t *mask = copy_of(copies, original, sizeof *mask);
    if (mask) {
        copies->has_mask = true;
        copies->mask = *mask;
        *mask = cluster_signal_kernel_mask(*mask);
    }
    return mask;
}

static void *copy_of_mask_pair(struct cluster_copies *copies, const void *original)
{
    struct {
        uint64_t *mask;
        size_t size;
    } *pair = copy_of(copies, original, sizeof *pair);
    if (pair)
        pair->mask = copy_of_mask(copies, pair->mask);
    return pair;
}

/* Also holds the kernel's count to what fits. */
static size_t size_of(struct cluster_copies *copies, struct cluster_argument argument)
{
    if (argument.count == CLUSTER_NO_COUNT)
        return argument.size;
    long *count = &copies->arguments[argument.count];
    /* The upper half of a register that holds an int may be anything. */
    if (argument.size > 1)
        *count = (uint32_t)*count;
    if (*count < 0 || (argument.size > 1 && *count > INT_MAX)) {
        fail(copies, -EINVAL);
        return 0;
    }
    *count = (long)BASE_MIN((size_t)*count, TRANSFER_MAX / argument.size);
    return (size_t)*count * argument.size;
}

static void *copy_argument(struct cluster_copies *copies, struct cluster_argument argument, void *original)
{
    long *arguments = copies->arguments;
    int length = 0;
    size_t size;
    switch (argument.use) {
    case CLUSTER_READ:
        return copy_of(copies, original, size_of(copies, argument));
    case CLUSTER_UPDATE:
        return updated_copy_of(copies, original, size_of(copies, argument));
    case CLUSTER_FILL:
        size = size_of(copies, argument);
        return note_return(
            copies, (struct cluster_return){CLUSTER_FILL, original, take(copies, size), size, argument.size});
    case CLUSTER_ADDRESS:
        fetch(copies, &length, (const void *)arguments[argument.count], sizeof length);
        return updated_copy_of(copies, original, (size_t)BASE_MAX(length, 0));
    case CLUSTER_FD_SET:
        return copy_of_set(copies, original, (int)arguments[0]);
    case CLUSTER_TYPED_TEXT:
        return updated_copy_of(copies, original, sizeof(long) + size_of(copies, argument));
    case CLUSTER_STRING:
        return copy_of_string(copies, original);
    case CLUSTER_STRINGS:
        return (void *)copy_of_strings(copies, (char **)original);
    case CLUSTER_READ_VECTOR:
    case CLUSTER_FILL_VECTOR:
        size = (uint32_t)arguments[argument.count];
        arguments[argument.count] = 1;
        return joined(copies, original, size, argument.use == CLUSTER_FILL_VECTOR);
    case CLUSTER_READ_MESSAGE:
    case CLUSTER_FILL_MESSAGE:
        return copy_of_message(copies, original, argument.use == CLUSTER_FILL_MESSAGE);
    case CLUSTER_MASK:
        return copy_of_mask(copies, original);
    case CLUSTER_MASK_PAIR:
        return copy_of_mask_pair(copies, original);
    default:
        return original;
    }
}

void cluster_copies_make(struct cluster_copies *copies, struct cluster_thread *thread,
                         const struct cluster_signature *signature, const long arguments[OS_RAW_ARGUMENTS])
{
    *copies = (struct cluster_copies){.thread = thread};
    memcpy(copies->arguments, arguments, sizeof copies->arguments);
    for (int i = 0; i < OS_RAW_ARGUMENTS && !copies->error; i++)
        if (arguments[i] && signature->arguments[i].use != CLUSTER_VALUE)
            copies->arguments[i] = (long)copy_argument(copies, signature->arguments[i], (void *)arguments[i]);
}

/* Bytes that the kernel left alone may be another thread's to write. */
static size_t return_changes(const struct cluster_return *back)
{
    const char *before = back->copy + back->size;
    size_t failed = 0;
    for (size_t start = 0, end; start < back->size; start = end + 1) {
        for (end = start; end < back->size && back->copy[end] != before[end];)
            end++;
        if (end > start)
            failed += os_copy_checked((char *)back->original + start, back->copy + start, end - start);
    }
    return failed;
}

static size_t return_scattered(const struct cluster_return *back, size_t size)
{
    const struct iovec *parts = back->original;
    const char *from = back->copy;
    size_t failed = 0;
    for (size_t i = 0; i < back->size && size; i++) {
        size_t part = BASE_MIN(parts[i].iov_len, size);
        failed += os_copy_checked(parts[i].iov_base, from, part);
        from += part;
        size -= part;
    }
    return failed;
}

long cluster_copies_return(struct cluster_copies *copies, long result)
{
    size_t filled = result > 0 ? (size_t)result : 0, failed = 0;
    for (unsigned i = 0; i < copies->return_count; i++) {
        const struct cluster_return *back = &copies->returns[i];
        if (back->use == CLUSTER_UPDATE)
            failed += return_changes(back);
        else if (back->use == CLUSTER_FILL)
            failed += os_copy_checked(back->original, back->copy, BASE_MIN(filled * back->unit, back->size));
        else
            failed += return_scattered(back, filled);
    }
    cluster_copies_release(copies->thread);
    return failed ? -EFAULT : result;
}
