/* The data of a read or a write, as the kernel gets it: a vector whose parts are the program's own memory or
 * private copies. Memory that the program cannot access, or that never leaves the origin, is always passed in
 * place, so the kernel meets a bad address just where it would without us. At the origin, for the thread's
 * own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_IOVEC_H
#define OPENPOP_SYSCALL_IOVEC_H

#include "node/syscall/scratch.h"
#include "node/syscall/signature.h"

#include <limits.h>
#include <sys/uio.h>

/* The program's buffers. */
struct syscall_data {
    const struct iovec *parts;
    size_t count;
    size_t size; /* at most SYSCALL_TRANSFER_MAX, whatever the parts add up to */
    bool filled; /* by the kernel, as in a read */
};

/* Bytes `start` to `end` of the data. Those below `in_place` are not copied, and the call will leave the last
 * `unused` alone. */
struct syscall_slice {
    size_t start, in_place, end, unused;
    bool kept; /* the kernel refers to the pages after the call */
    /* The call may wait for ever, so a page that a buffer shares with other data is copied, not pinned. */
    bool whole_pages;
};

struct syscall_iovec {
    size_t count;
    struct iovec parts[IOV_MAX];
    char *originals[IOV_MAX]; /* NULL for a part in place */
    size_t run_count;
    struct coherence_run runs[IOV_MAX]; /* to be pinned for the call */
};

/* Returns 0 or -errno. A slice to be filled is cut short if there is no room for its copy. */
long syscall_iovec_make(struct syscall_iovec *vector, struct syscall_scratch *scratch,
                        const struct syscall_data *data, struct syscall_slice slice);
/* Copies back the first `size` bytes, which the kernel has filled. False if the program's memory has gone. */
bool syscall_iovec_return(const struct syscall_iovec *vector, size_t size);

#endif
