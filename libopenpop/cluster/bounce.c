#include "cluster/bounce.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/copies.h"
#include "cluster/signal.h"
#include "dsm/space.h"
#include "net/hub.h"

#include <sys/stat.h>

/* How far past a pointer a call that we do not know may reach: the most that an ioctl can declare. */
#define UNKNOWN_REACH 16384

static long call_kernel(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    net_hub_count_awake(-1);
    long result = os_raw_call_unless(&thread->interrupted, number, arguments);
    net_hub_count_awake(1);
    return result;
}

static long call_with_copies(struct cluster_thread *thread, long number,
                             const struct cluster_signature *signature,
                             const long arguments[OS_RAW_ARGUMENTS])
{
    struct cluster_copies copies;
    cluster_copies_make(&copies, thread, signature, arguments);
    dsm_let_go(&thread->dsm);
    if (copies.error)
        return cluster_copies_return(&copies, copies.error);

    bool replaces_program = number == SYS_execve || number == SYS_execveat;
    if (replaces_program)
        cluster_signal_show_mask(thread, true);
    /* The count that a vfork child leaves behind is its parent's. */
    long result = replaces_program || number == SYS_exit_group
                      ? os_raw_call_unless(&thread->interrupted, number, copies.arguments)
                      : call_kernel(thread, number, copies.arguments);
    if (replaces_program)
        cluster_signal_show_mask(thread, false);
    if (result == -EINTR && copies.has_mask)
        cluster_signal_suspended(thread, copies.mask);
    return cluster_copies_return(&copies, result);
}

static bool is_long_file_transfer(long number, const long arguments[OS_RAW_ARGUMENTS])
{
    struct stat status = {0};
    return (number == SYS_read || number == SYS_write || number == SYS_pread64 || number == SYS_pwrite64) &&
           arguments[2] > 16 * CLUSTER_SCRATCH_SIZE && OS_RAW(SYS_fstat, arguments[0], &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* In pieces, so that reading a large file does not take twice its size. No signal cuts such a call short. */
static long transfer_in_pieces(struct cluster_thread *thread, long number,
                               const long arguments[OS_RAW_ARGUMENTS])
{
    bool reads = number == SYS_read || number == SYS_pread64;
    long done = 0;
    while (done < arguments[2]) {
        char *place = (char *)arguments[1] + done;
        long size = BASE_MIN(arguments[2] - done, CLUSTER_SCRATCH_SIZE), moved = -EFAULT;
        if (reads || !os_copy_checked(thread->scratch, place, (size_t)size))
            moved = OS_RAW(number, arguments[0], thread->scratch, size, arguments[3] + done);
        if (reads && moved > 0 && os_copy_checked(place, thread->scratch, (size_t)moved))
            moved = -EFAULT;
        if (moved < 0)
            return done ? done : moved;
        done += moved;
        if (moved < size)
            break;
    }
    return done;
}

static long call_in_place(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    bool paused = false;
    dsm_space_begin(&thread->dsm);
    for (int i = 0; i < OS_RAW_ARGUMENTS; i++) {
        uint64_t start = BASE_ROUND_DOWN((uint64_t)arguments[i], dsm_page_size);
        const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, start);
        if (mapping && mapping->kind == DSM_TRACKED) {
            dsm_space_gather(start, start + dsm_page_size + UNKNOWN_REACH, DSM_WRITE, true);
            paused = true;
        }
    }
    if (!paused)
        dsm_space_end();
    long result = call_kernel(thread, number, arguments);
    if (paused)
        dsm_space_end();
    if (result == -EFAULT)
        base_bare_fatal(
            "the program's system call %ld (with 0x%lx, 0x%lx) reaches memory in a way that does not "
            "work across nodes; use one node",
            number, arguments[0], arguments[1]);
    return result;
}

long cluster_bounce(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    if (is_long_file_transfer(number, arguments))
        return transfer_in_pieces(thread, number, arguments);
    struct cluster_signature signature = cluster_calls_signature(number, arguments);
    return signature.known ? call_with_copies(thread, number, &signature, arguments)
                           : call_in_place(thread, number, arguments);
}
