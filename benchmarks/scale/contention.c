/* Linked into a copy of the node library, to count what passes through each of its locks and threads. A node
 * keeps its counts in the file `contention.NODE` of the working folder, which contention.py reads. */
#include <fcntl.h>
#include <sys/mman.h>

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"
#include "common/spin/detector.h"
#include "node/coherence/protocol.h"

enum {
    ROWS = 1024,
    MOST_HELD = 32
};

struct row {
    _Atomic uint64_t key; /* a lock's address, or a thread's id */
    _Atomic uint64_t events, bytes;
};

/* A lock's events are the faults that took it, and a thread's the page messages that it received. */
static struct counts {
    _Atomic uint64_t faults, ticks, unused;
    struct row locks[ROWS], threads[ROWS];
} * counts;

struct set {
    unsigned count;
    struct row *rows[MOST_HELD];
};

static struct own {
    bool in_fault;
    struct set held, taken_in_fault;
} owns[ROWS];

#define WRAP(result, name, parameters)                                                                       \
    result real_##name parameters __asm__("__real_" #name);                                                  \
    result counted_##name parameters __asm__("__wrap_" #name);                                               \
    result counted_##name parameters

static struct row *row_of(struct row *rows, uint64_t key)
{
    for (uint64_t i = 0; i < ROWS; i++) {
        struct row *row = &rows[(key + i) % ROWS];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&row->key, &found, key) || found == key)
            return row;
    }
    __builtin_trap();
}

static struct row *own_row(void)
{
    return row_of(counts->threads, (uint64_t)ARCH_SYSCALL(SYS_gettid));
}

static struct own *own(void)
{
    return &owns[own_row() - counts->threads];
}

static unsigned find(const struct set *set, const struct row *row)
{
    unsigned index = 0;
    while (index < set->count && set->rows[index] != row)
        index++;
    return index;
}

/* False if it was there already. */
static bool add(struct set *set, struct row *row)
{
    if (find(set, row) < set->count || set->count == MOST_HELD)
        return false;
    set->rows[set->count++] = row;
    return true;
}

WRAP(void, freestanding_start, (unsigned node, int failure_status))
{
    real_freestanding_start(node, failure_status);
    char name[32];
    freestanding_text_put_number(freestanding_text_put(name, "contention."), node, 10, 1);
    long file = freestanding_check(ARCH_SYSCALL(SYS_openat, AT_FDCWD, name, O_RDWR | O_CREAT | O_TRUNC, 0600),
                                   "make a file of counts");
    freestanding_check(ARCH_SYSCALL(SYS_ftruncate, file, sizeof *counts), "make a file of counts");
    counts =
        (void *)freestanding_check(ARCH_SYSCALL(SYS_mmap, freestanding_map(sizeof *counts), sizeof *counts,
                                                PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
                                   "map a file of counts");
    ARCH_SYSCALL(SYS_close, file);
}

WRAP(void, freestanding_lock, (struct freestanding_lock * lock))
{
    real_freestanding_lock(lock);
    struct own *self = own();
    struct row *row = row_of(counts->locks, (uintptr_t)lock);
    add(&self->held, row);
    if (self->in_fault && add(&self->taken_in_fault, row))
        row->events++;
}

WRAP(void, freestanding_unlock, (struct freestanding_lock * lock))
{
    struct set *held = &own()->held;
    unsigned index = find(held, row_of(counts->locks, (uintptr_t)lock));
    if (index < held->count)
        held->rows[index] = held->rows[--held->count];
    real_freestanding_unlock(lock);
}

WRAP(long, arch_syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    long result = real_arch_syscall(number, a, b, c, d, e, f);
    if (result > 0 && (number == SYS_sendto || number == SYS_sendmsg || number == SYS_recvfrom)) {
        own_row()->bytes += (uint64_t)result;
        const struct set *held = &own()->held;
        for (unsigned i = 0; i < held->count; i++)
            held->rows[i]->bytes += (uint64_t)result;
    }
    return result;
}

WRAP(bool, coherence_protocol_receive,
     (struct coherence_protocol * node, unsigned from, const struct coherence_message *message,
      const void *data, uint64_t now))
{
    own_row()->events++;
    return real_coherence_protocol_receive(node, from, message, data, now);
}

WRAP(void, entry_trap, (int signal, siginfo_t *info, void *interrupted))
{
    struct own *self = own();
    counts->ticks += spin_signal_of(info) == SPIN_TICK;
    bool is_fault = (signal == SIGBUS || signal == SIGSEGV) && info->si_code > 0 && !self->in_fault;
    if (is_fault) {
        counts->faults++;
        self->taken_in_fault.count = 0;
        self->in_fault = true;
    }
    real_entry_trap(signal, info, interrupted);
    if (is_fault)
        self->in_fault = false;
}
