/* System calls about the address space. */
#include "base/compiler.h"
#include "cluster/claims.h"
#include "cluster/locks.h"
#include "cluster/memory.h"
#include "cluster/trace.h"
#include "dsm/space.h"

#include <linux/mempolicy.h>

/* libc's headers may lack these. */
enum {
    CALL_PROCESS_MADVISE = 440,
    CALL_MSEAL = 462
};

/* The most that the kernel reads or writes of a mask of NUMA nodes. */
#define MASK_SIZE 4096

static struct dsm_run pages_at(long address, uint64_t size)
{
    uint64_t first = (uint64_t)address / dsm_page_size;
    return (struct dsm_run){
        first, size ? first + ((uint64_t)address % dsm_page_size + size - 1) / dsm_page_size + 1 : first};
}

/* A call about where pages lie, which only the origin's kernel can answer. */
static long call_pinned(const struct cluster_request *request, struct dsm_run subject, struct dsm_run buffer,
                        struct dsm_run other_buffer)
{
    const long *arguments = request->arguments;
    const struct dsm_run runs[] = {subject, buffer, other_buffer};
    struct dsm_pin pin = {.runs = runs, .count = BASE_COUNT(runs)};
    dsm_space_pin(&request->thread->dsm, &pin);
    long result = OS_RAW(request->number, arguments[0], arguments[1], arguments[2], arguments[3],
                         arguments[4], arguments[5]);
    dsm_space_unpin(&pin);
    return result;
}

static struct dsm_run mask_at(long address, long bits)
{
    return pages_at(address, BASE_MIN((uint64_t)bits / 8 + 8, MASK_SIZE));
}

bool cluster_claim_memory(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    long number = request->number, *arguments = request->arguments;
    const struct dsm_run none = {0};
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_shmat:
    case SYS_shmdt:
        return cluster_request_answer(
            request,
            cluster_trace_mapping(thread, number, arguments, cluster_memory_call(thread, number, arguments)));
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
        return cluster_request_answer(request, cluster_locks_call(thread, number, arguments));
    case SYS_mincore:
        return cluster_request_answer(
            request, call_pinned(request, pages_at(arguments[0], (uint64_t)arguments[1]),
                                 pages_at(arguments[2], (uint64_t)arguments[1] / dsm_page_size + 1), none));
    case SYS_mbind:
        return cluster_request_answer(request,
                                      call_pinned(request, pages_at(arguments[0], (uint64_t)arguments[1]),
                                                  mask_at(arguments[3], arguments[4]), none));
    case SYS_get_mempolicy:
        return (arguments[4] & MPOL_F_ADDR) &&
               cluster_request_answer(request, call_pinned(request, pages_at(arguments[3], 1),
                                                           pages_at(arguments[0], sizeof(int)),
                                                           mask_at(arguments[1], arguments[2])));
    case SYS_move_pages:
        return cluster_request_answer(request,
                                      call_pinned(request, (struct dsm_run){0, DSM_PAGE_LIMIT}, none, none));
    /* With these the kernel would change shared memory unseen, or forbid our changes. Their users fall back.
     */
    case SYS_userfaultfd:
    case CALL_PROCESS_MADVISE:
    case CALL_MSEAL:
    case SYS_pkey_alloc:
    case SYS_pkey_mprotect:
        return cluster_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
