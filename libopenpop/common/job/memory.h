/* Where a job's memory is. The program is still one process image, with memory of two kinds:
 *   shared      Everything by default: data, heaps, stacks, TLS, libc's own state. A page moves to the thread
 *               that touches it, so loads, stores, atomics and futexes work anywhere, at the cost of a fault.
 *   node-local  Memory from `allocate_local`, which stays on its node. A thread that touches it from another
 *               node is moved there, which is slow. job/messages.h reaches it with a message instead. */
#ifndef OPENPOP_JOB_MEMORY_H
#define OPENPOP_JOB_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct job_memory {
    /* Zeroed, page-aligned and never freed. The call itself does not move the thread. */
    void *(*allocate_local)(unsigned node, size_t size);

    /* A hint: the caller begins the phase that `key` names, and waits for the pages that it has needed there
     * before. `number` rises from phase to phase, and is the same for the whole team. */
    void (*phase)(uint64_t key, uint32_t number, uint32_t team_size);
    /* How many phases have begun on the caller's node. */
    const _Atomic uint32_t *phases;
    /* Hints about the bytes from `first` to `last`: fetch them to this node, or return them to the origin. */
    void (*prefetch)(uintptr_t first, uintptr_t last, bool to_write);
    void (*release)(uintptr_t first, uintptr_t last);
    /* A hint: return every writable page that this node holds to the origin. */
    void (*give_back)(void);
};

#endif
