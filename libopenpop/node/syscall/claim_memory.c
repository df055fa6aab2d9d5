/* System calls about the address space. */
#include "common/base/compiler.h"
#include "node/process/trace.h"
#include "node/space/memory.h"
#include "node/space/mlock.h"
#include "node/space/space.h"
#include "node/syscall/claims.h"

#include <linux/mempolicy.h>

/* libc's headers may lack these. */
enum {
    CALL_PROCESS_MADVISE = 440,
    CALL_MSEAL = 462
};

/* The most that the kernel reads or writes of a mask of NUMA nodes. */
#define MASK_SIZE 4096

static struct coherence_run pages_at(long address, uint64_t size)
{
    uint64_t first = (uint64_t)address / coherence_page_size;
    return (struct coherence_run){
        first, size ? first + ((uint64_t)address % coherence_page_size + size - 1) / coherence_page_size + 1
                    : first};
}

/* A call about where pages lie, which only the origin's kernel can answer. */
static long call_pinned(const struct syscall_request *request, struct coherence_run subject,
                        struct coherence_run buffer, struct coherence_run other_buffer)
{
    const long *arguments = request->arguments;
    const struct coherence_run runs[] = {subject, buffer, other_buffer};
    struct space_pinned_range pin = {.runs = runs, .count = BASE_COUNT(runs)};
    space_pin(&request->thread->dsm, &pin);
    long result = ARCH_RAW(request->number, arguments[0], arguments[1], arguments[2], arguments[3],
                           arguments[4], arguments[5]);
    space_unpin(&pin);
    return result;
}

static struct coherence_run mask_at(long address, long bits)
{
    return pages_at(address, BASE_MIN((uint64_t)bits / 8 + 8, MASK_SIZE));
}

bool syscall_claim_memory(struct syscall_request *request)
{
    struct thread *thread = request->thread;
    long number = request->number, *arguments = request->arguments;
    const struct coherence_run none = {0};
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_shmat:
    case SYS_shmdt:
        return syscall_request_answer(
            request,
            process_trace_mapping(thread, number, arguments, space_memory_call(thread, number, arguments)));
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
        return syscall_request_answer(request, space_mlock_call(thread, number, arguments));
    case SYS_mincore:
        return syscall_request_answer(
            request,
            call_pinned(request, pages_at(arguments[0], (uint64_t)arguments[1]),
                        pages_at(arguments[2], (uint64_t)arguments[1] / coherence_page_size + 1), none));
    case SYS_mbind:
        return syscall_request_answer(request,
                                      call_pinned(request, pages_at(arguments[0], (uint64_t)arguments[1]),
                                                  mask_at(arguments[3], arguments[4]), none));
    case SYS_get_mempolicy:
        return (arguments[4] & MPOL_F_ADDR) &&
               syscall_request_answer(request, call_pinned(request, pages_at(arguments[3], 1),
                                                           pages_at(arguments[0], sizeof(int)),
                                                           mask_at(arguments[1], arguments[2])));
    case SYS_move_pages:
        return syscall_request_answer(
            request, call_pinned(request, (struct coherence_run){0, COHERENCE_PAGE_LIMIT}, none, none));
    /* With these the kernel would change shared memory unseen, or forbid our changes. Their users fall back.
     */
    case SYS_userfaultfd:
    case CALL_PROCESS_MADVISE:
    case CALL_MSEAL:
    case SYS_pkey_alloc:
    case SYS_pkey_mprotect:
        return syscall_request_answer(request, -ENOSYS);
    default:
        return false;
    }
}
