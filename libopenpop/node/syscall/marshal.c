#include "node/syscall/marshal.h"

#include "common/base/compiler.h"
#include "node/process/signal.h"
#include "node/syscall/descriptors.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>

/* The longest argument of exec, which is also more than any path. */
#define STRING_MAX ((size_t)128 << 10)
/* More than the kernel takes as one message's ancillary data, or gives as an address or an option. */
#define EXTRA_MAX ((size_t)16 << 20)

static void *fail(struct syscall_copies *copies, long error)
{
    copies->error = copies->error ? copies->error : error;
    return NULL;
}

static char *take(struct syscall_copies *copies, size_t size)
{
    char *block = syscall_scratch_take(&copies->scratch, size);
    return block ? block : fail(copies, -ENOMEM);
}

static bool fetch(struct syscall_copies *copies, void *to, const void *from, size_t size)
{
    if (arch_copy_checked(to, from, size))
        fail(copies, -EFAULT);
    return !copies->error;
}

/* A complete copy, for structures that we read ourselves. */
static void *whole_copy_of(struct syscall_copies *copies, const void *original, size_t size)
{
    char *copy = original ? take(copies, size) : NULL;
    return copy && fetch(copies, copy, original, size) ? copy : NULL;
}

/* If the original runs into a bad address, so does the copy, and `size` is cut to there. The kernel then
 * decides whether that matters, and which error comes first. */
static void *copy_of(struct syscall_copies *copies, const void *original, size_t *size)
{
    char *copy = original ? take(copies, *size) : NULL;
    size_t missing = copy ? arch_copy_checked(copy, original, *size) : 0;
    if (!missing)
        return copy;
    *size -= missing;
    char *cut = syscall_scratch_map(&copies->scratch, *size);
    return cut ? memcpy(cut, copy, *size) : fail(copies, -ENOMEM);
}

static void *note_return(struct syscall_copies *copies, struct syscall_return back)
{
    if (back.copy)
        copies->returns[copies->return_count++] = back;
    return back.copy;
}

static void *read_only_copy_of(struct syscall_copies *copies, const void *original, size_t size)
{
    const char *copy = copy_of(copies, original, &size);
    char *sealed = copy ? syscall_scratch_map(&copies->scratch, size) : NULL;
    if (!sealed)
        return fail(copies, -ENOMEM);
    memcpy(sealed, copy, size);
    uintptr_t first = BASE_ROUND_DOWN((uintptr_t)sealed, coherence_page_size);
    ARCH_SYSCALL(SYS_mprotect, first, (uintptr_t)sealed + size - first, PROT_READ);
    return sealed;
}

/* For memory that the kernel updates. A second copy shows afterwards which bytes have changed. That misses a
 * write of the same value, which must fail if the original is read-only, so the copy is then read-only too.
 */
static void *updated_copy_of(struct syscall_copies *copies, void *original, size_t size)
{
    if (original) {
        transport_progress_lock();
        const struct coherence_mapping *next = coherence_map_from(&coherence_mappings, (uintptr_t)original);
        bool never_leaves = !next || next->start >= (uintptr_t)original + size;
        bool read_only = next && next->start <= (uintptr_t)original && !(next->protection & PROT_WRITE);
        transport_progress_unlock();
        if (never_leaves)
            return original;
        if (read_only)
            return read_only_copy_of(copies, original, size);
    }
    char *copy = copy_of(copies, original, &size), *before = copy ? take(copies, size) : NULL;
    if (!before)
        return NULL;
    memcpy(before, copy, size);
    return note_return(
        copies, (struct syscall_return){.original = original, .copy = copy, .before = before, .size = size});
}

/* Of `size` bytes, the kernel fills `least` and `unit` more for each that its result counts. */
static void *room_for(struct syscall_copies *copies, void *original, size_t size, size_t least, size_t unit)
{
    return note_return(
        copies,
        (struct syscall_return){
            .original = original, .copy = take(copies, size), .size = size, .least = least, .unit = unit});
}

/* The count may go far beyond the sets. The kernel limits it to the size of its table of descriptors, but
 * ours have enlarged that table, so we must limit it ourselves. */
static void *copy_of_set(struct syscall_copies *copies, void *original)
{
    int count = (int)copies->arguments[0];
    if (count > FD_SETSIZE)
        copies->arguments[0] = count = syscall_descriptors_end(FD_SETSIZE, count);
    return updated_copy_of(copies, original, BASE_ROUND_UP((size_t)BASE_MAX(count, 0), 64) / 8);
}

static char *copy_of_string(struct syscall_copies *copies, const char *text)
{
    /* In small aligned pieces, so as not to read past the string into a page that is not there. */
    char piece[64];
    for (size_t length = 0; length < STRING_MAX;) {
        size_t size = sizeof piece - (uintptr_t)(text + length) % sizeof piece;
        if (!fetch(copies, piece, text + length, size))
            return NULL;
        for (size_t i = 0; i < size; i++)
            if (!piece[i])
                return whole_copy_of(copies, text, length + i + 1);
        length += size;
    }
    return fail(copies, -ENAMETOOLONG);
}

static char **copy_of_strings(struct syscall_copies *copies, char *const *list)
{
    size_t count = 0;
    for (char *text = NULL; fetch(copies, (void *)&text, (const void *)&list[count], sizeof text) && text;)
        count++;
    char **copy = (char **)whole_copy_of(copies, (const void *)list, (count + 1) * sizeof *list);
    for (size_t i = 0; copy && i < count && !copies->error; i++)
        copy[i] = copy_of_string(copies, copy[i]);
    if (copies->error == -ENAMETOOLONG || copies->error == -ENOMEM)
        copies->error = -E2BIG;
    return copy;
}

/* A call that the kernel will refuse is left without data, and passed on. */
static void note_data(struct syscall_copies *copies, struct iovec *parts, size_t count, bool filled)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len > SSIZE_MAX)
            return;
        /* A job's buffers lie closer to the end of the address space than randomised ones. A generous size
         * must not fail for that reason. */
        if ((uintptr_t)parts[i].iov_base < ARCH_USER_END)
            parts[i].iov_len = BASE_MIN(parts[i].iov_len, ARCH_USER_END - (uintptr_t)parts[i].iov_base);
        size += BASE_MIN(parts[i].iov_len, SYSCALL_TRANSFER_MAX - size);
    }
    copies->data = (struct syscall_data){parts, count, size, filled};
}

static void *note_buffer(struct syscall_copies *copies, void *original, struct syscall_argument argument)
{
    size_t size = (size_t)copies->arguments[argument.count];
    if (argument.use == SYSCALL_SENT_BUFFER || argument.use == SYSCALL_RECEIVED_BUFFER)
        size = BASE_MIN(size, SYSCALL_TRANSFER_MAX);
    else if (size > UINT32_MAX && size > ARCH_USER_END - (uintptr_t)original)
        return original;
    copies->buffer = (struct iovec){original, size};
    note_data(copies, &copies->buffer, 1,
              argument.use == SYSCALL_FILL_BUFFER || argument.use == SYSCALL_RECEIVED_BUFFER);
    return original;
}

static struct iovec *copy_of_vector(struct syscall_copies *copies, struct iovec *original, size_t count,
                                    bool filled)
{
    if (count > IOV_MAX)
        return original;
    size_t size = count * sizeof *original;
    struct iovec *parts = copy_of(copies, original, &size);
    if (parts && size == count * sizeof *original)
        note_data(copies, parts, count, filled);
    return parts;
}

static struct msghdr *copy_of_message(struct syscall_copies *copies, struct msghdr *original, bool filled)
{
    struct msghdr *header = whole_copy_of(copies, original, sizeof *header);
    if (!header)
        return NULL;
    size_t name_size = BASE_MIN(header->msg_namelen, sizeof(struct sockaddr_storage));
    if (header->msg_controllen > EXTRA_MAX && !filled)
        return fail(copies, -ENOBUFS);
    size_t control_size = header->msg_controllen = BASE_MIN(header->msg_controllen, EXTRA_MAX);
    header->msg_name = filled ? updated_copy_of(copies, header->msg_name, name_size)
                              : copy_of(copies, header->msg_name, &name_size);
    header->msg_control = filled ? updated_copy_of(copies, header->msg_control, control_size)
                                 : copy_of(copies, header->msg_control, &control_size);
    header->msg_iov = copy_of_vector(copies, header->msg_iov, header->msg_iovlen, filled);
    struct msghdr *before = filled ? (struct msghdr *)take(copies, sizeof *before) : NULL;
    if (before) {
        *before = *header;
        note_return(copies, (struct syscall_return){.original = original,
                                                    .copy = (char *)header,
                                                    .before = (char *)before,
                                                    .size = sizeof *header});
    }
    return header;
}

static uint64_t *copy_of_mask(struct syscall_copies *copies, const uint64_t *original)
{
    uint64_t *mask = whole_copy_of(copies, original, sizeof *mask);
    if (mask) {
        copies->has_mask = true;
        copies->mask = *mask;
        *mask = process_signal_kernel_mask(*mask);
    }
    return mask;
}

static void *copy_of_mask_pair(struct syscall_copies *copies, const void *original)
{
    struct {
        uint64_t *mask;
        size_t size;
    } *pair = whole_copy_of(copies, original, sizeof *pair);
    if (pair)
        pair->mask = copy_of_mask(copies, pair->mask);
    return pair;
}

/* Returns an argument's size, and limits a size_t count to what the kernel moves in one call. The kernel
 * refuses a negative int before it uses any memory. */
static size_t size_of(struct syscall_copies *copies, struct syscall_argument argument)
{
    if (argument.count == SYSCALL_NO_COUNT)
        return argument.size;
    long *count = &copies->arguments[argument.count];
    if (argument.long_count)
        return (size_t)(*count = (long)BASE_MIN((size_t)*count, SYSCALL_TRANSFER_MAX));
    /* The upper half of a register that holds an int may be anything. */
    return BASE_MIN((size_t)BASE_MAX((int)*count, 0) * argument.size, INT_MAX);
}

/* Copies its length too, so that the kernel sees the same one as we do. */
static void *copy_of_address(struct syscall_copies *copies, void *original, struct syscall_argument argument)
{
    int length = 0, *given = (int *)copies->arguments[argument.count];
    int *copy = updated_copy_of(copies, given, sizeof length);
    copies->arguments[argument.count] = (long)copy;
    if (copy && arch_copy_checked(&length, copy, sizeof length))
        length = 0;
    size_t size = BASE_MIN((size_t)BASE_MAX(length, 0), EXTRA_MAX);
    return updated_copy_of(copies, original, argument.size ? BASE_MIN(size, argument.size) : size);
}

static void *copy_argument(struct syscall_copies *copies, struct syscall_argument argument, void *original)
{
    long *arguments = copies->arguments;
    size_t size;
    switch (argument.use) {
    case SYSCALL_READ:
        size = size_of(copies, argument);
        return copy_of(copies, original, &size);
    case SYSCALL_UPDATE:
        return updated_copy_of(copies, original, size_of(copies, argument));
    case SYSCALL_FILL:
        return room_for(copies, original, size_of(copies, argument), 0, argument.size);
    case SYSCALL_REPORT:
        return room_for(copies, original, argument.size, argument.size, 0);
    case SYSCALL_ADDRESS:
        return copy_of_address(copies, original, argument);
    case SYSCALL_FD_SET:
        return copy_of_set(copies, original);
    case SYSCALL_NODE_MASK:
        size = BASE_MIN((size_t)arguments[argument.count], 8 * coherence_page_size + 1);
        return updated_copy_of(copies, original, BASE_ROUND_UP(size, 64) / 8);
    case SYSCALL_READ_TYPED_TEXT:
        size = sizeof(long) + (arguments[argument.count] < 0 ? 0 : size_of(copies, argument));
        return copy_of(copies, original, &size);
    case SYSCALL_FILL_TYPED_TEXT:
        size = sizeof(long) + (arguments[argument.count] < 0 ? 0 : size_of(copies, argument));
        return room_for(copies, original, size, sizeof(long), 1);
    case SYSCALL_STRING:
        return copy_of_string(copies, original);
    case SYSCALL_STRINGS:
        return (void *)copy_of_strings(copies, (char **)original);
    case SYSCALL_READ_BUFFER:
    case SYSCALL_FILL_BUFFER:
    case SYSCALL_SENT_BUFFER:
    case SYSCALL_RECEIVED_BUFFER:
        return note_buffer(copies, original, argument);
    case SYSCALL_READ_VECTOR:
    case SYSCALL_FILL_VECTOR:
        return copy_of_vector(copies, original, (uint32_t)arguments[argument.count],
                              argument.use == SYSCALL_FILL_VECTOR);
    case SYSCALL_SPLICED_VECTOR:
        return copy_of_vector(copies, original, (uint32_t)arguments[argument.count],
                              (ARCH_SYSCALL(SYS_fcntl, arguments[0], F_GETFL) & O_ACCMODE) == O_RDONLY);
    case SYSCALL_READ_MESSAGE:
    case SYSCALL_FILL_MESSAGE:
        return copy_of_message(copies, original, argument.use == SYSCALL_FILL_MESSAGE);
    case SYSCALL_MASK:
        return copy_of_mask(copies, original);
    case SYSCALL_MASK_PAIR:
        return copy_of_mask_pair(copies, original);
    default:
        return original;
    }
}

void syscall_marshal(struct syscall_copies *copies, struct thread *thread,
                     const struct syscall_signature *signature, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    *copies = (struct syscall_copies){.scratch.thread = thread};
    memcpy(copies->arguments, arguments, sizeof copies->arguments);
    for (int i = 0; i < ARCH_SYSCALL_ARGUMENTS && !copies->error; i++) {
        struct syscall_argument argument = signature->arguments[i];
        /* The kernel may write an address's length even if the address is NULL. */
        if (argument.use != SYSCALL_VALUE && (arguments[i] || argument.use == SYSCALL_ADDRESS))
            copies->arguments[i] = (long)copy_argument(copies, argument, (void *)arguments[i]);
    }
}

/* Copies back only the changed bytes, since another thread may be writing the others. */
static size_t return_changes(const struct syscall_return *back)
{
    size_t failed = 0;
    for (size_t start = 0, end; start < back->size; start = end + 1) {
        for (end = start; end < back->size && back->copy[end] != back->before[end];)
            end++;
        if (end > start)
            failed += arch_copy_checked((char *)back->original + start, back->copy + start, end - start);
    }
    return failed;
}

long syscall_unmarshal(struct syscall_copies *copies, long result)
{
    size_t failed = 0;
    for (unsigned i = 0; i < copies->return_count; i++) {
        const struct syscall_return *back = &copies->returns[i];
        if (back->before)
            failed += return_changes(back);
        else if (result > 0 || (result == 0 && back->unit))
            failed += arch_copy_checked(back->original, back->copy,
                                        BASE_MIN(back->least + (size_t)result * back->unit, back->size));
    }
    syscall_scratch_release(copies->scratch.thread);
    return failed ? -EFAULT : result;
}
