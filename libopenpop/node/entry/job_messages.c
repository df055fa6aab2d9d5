#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/collective/turns.h"
#include "node/entry/job.h"
#include "node/entry/libc.h"
#include "node/entry/run.h"
#include "node/process/forced.h"
#include "node/process/signal.h"

struct post {
    struct job_target target;
    size_t size;
    uint64_t words[JOB_MAX_POST / sizeof(uint64_t)];
};

static void post_inside(void *argument)
{
    struct post post = *(const struct post *)argument;
    transport_progress_lock();
    collective_node_local_post(post.target, post.words, post.size);
    transport_progress_unlock();
    coherence_release_holds(&thread_self()->coherence);
}

static void post(void *to, const void *from, size_t size, _Atomic uint32_t *event)
{
    struct post call = {.target = {to, event}, .size = BASE_MIN(size, sizeof call.words)};
    /* `from` may be node-local, and a thread cannot migrate to it once it is on the private stack. */
    for (size_t i = 0; i < call.size / sizeof *call.words; i++)
        call.words[i] = ((const volatile uint64_t *)from)[i];
    entry_run(post_inside, &call);
}

struct broadcast {
    void *const *blocks;
    unsigned count;
    struct job_notice notice;
};

static void broadcast_inside(void *argument)
{
    struct broadcast call = *(const struct broadcast *)argument;
    collective_node_local_broadcast(thread_self(), call.blocks, call.count, call.notice);
    coherence_release_holds(&thread_self()->coherence);
}

static void broadcast(void *const *blocks, unsigned count, struct job_notice notice)
{
    /* As in `post`, this takes the thread to the list if that cannot be shared. */
    for (unsigned i = 0; i < count; i++)
        (void)((void *const volatile *)blocks)[i];
    entry_run(broadcast_inside, &(struct broadcast){blocks, count, notice});
}

struct claim {
    struct job_chunk_counter *counter;
    uint64_t loop, count, first;
    int forced_node; /* -1 if the thread may stay */
};

static void claim_inside(void *argument)
{
    struct claim *claim = argument;
    claim->first = collective_node_local_claim(thread_self(), claim->counter, claim->loop, claim->count);
    /* A thread that does little but claim chunks is seldom in the program's code at a tick. */
    unsigned node = process_forced_target(thread_self());
    claim->forced_node = node == transport_node ? -1 : (int)node;
}

static uint64_t claim(struct job_chunk_counter *counter, uint64_t loop, uint64_t count)
{
    struct claim request = {.counter = counter, .loop = loop, .count = count};
    entry_run(claim_inside, &request);
    if (request.forced_node >= 0)
        arch_trap(ARCH_TRAP_NUMBER, request.forced_node, 0, 0);
    return request.first;
}

/* A word is node-local, or shared, or the origin's alone, like a lock in a MAP_SHARED mapping. Only the last
 * kind needs a real system call. */
struct futex {
    _Atomic uint32_t *word;
    uint32_t value; /* that a waiter has seen, or the number to wake */
    bool timed;
    uint64_t ns;
    bool unserved; /* from this node, without a system call */
};

static int node_of(const _Atomic uint32_t *word)
{
    return collective_node_local_node((uintptr_t)word);
}

static void wait_inside(void *argument)
{
    struct futex futex = *(const struct futex *)argument;
    struct thread *thread = thread_self();
    struct timespec deadline = futex.timed ? arch_timespec(arch_now_ns() + futex.ns) : (struct timespec){0};
    struct transport_wait_limits patience = {.interrupted = &thread->interrupted,
                                             .deadline = futex.timed ? &deadline : NULL};
    process_signal_catch_fatal(thread);
    if (!futex.timed)
        spin_detector_pause(&thread->spin);
    collective_turns_before_wait(thread, futex.timed);
    if (node_of(futex.word) == (int)transport_node) {
        coherence_release_holds(&thread->coherence);
        transport_progress_wait(futex.word, futex.value, &patience);
    } else if (collective_futex_is_shared((uintptr_t)futex.word)) {
        collective_futex_wait(thread, (uintptr_t)futex.word, futex.value, FUTEX_BITSET_MATCH_ANY, patience);
    } else if (node_of(futex.word) < 0) {
        ((struct futex *)argument)->unserved = true;
    }
    collective_turns_after_wait(thread);
}

static void wait_on(struct futex futex)
{
    /* This load takes the thread to a node-local word's node. */
    if (atomic_load_explicit(futex.word, memory_order_relaxed) != futex.value)
        return;
    entry_run(wait_inside, &futex);
    if (futex.unserved)
        arch_trap(SYS_futex, (long)futex.word, FUTEX_WAIT_PRIVATE, futex.value);
}

static void wait(_Atomic uint32_t *word, uint32_t seen)
{
    wait_on((struct futex){.word = word, .value = seen});
}

static void wait_for(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
    wait_on((struct futex){.word = word, .value = seen, .timed = true, .ns = ns});
}

static void wake_inside(void *argument)
{
    struct futex futex = *(const struct futex *)argument;
    if (node_of(futex.word) == (int)transport_node)
        transport_progress_wake(futex.word, (int)futex.value);
    else if (collective_futex_is_shared((uintptr_t)futex.word))
        collective_futex_wake(thread_self(), (uintptr_t)futex.word, futex.value, FUTEX_BITSET_MATCH_ANY,
                              false);
    else
        ((struct futex *)argument)->unserved = true;
}

static void wake(_Atomic uint32_t *word, int count)
{
    for (;;) {
        struct futex futex = {.word = word, .value = (uint32_t)count};
        entry_run(wake_inside, &futex);
        if (!futex.unserved)
            return;
        if (node_of(word) < 0)
            break;
        /* This load takes the thread to the word's node. */
        (void)*(volatile uint32_t *)word;
    }
    arch_trap(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, (uint32_t)count);
}

static void yield(void)
{
    entry_libc_call(SYS_sched_yield, 0, 0, 0);
}

static _Alignas(ARCH_CACHE_LINE) char scratch[JOB_SCRATCH_SIZE];

const struct job_messages entry_job_messages = {
    .post = post,
    .broadcast = broadcast,
    .claim = claim,
    .wait = wait,
    .wait_for = wait_for,
    .wake = wake,
    .is_oversubscribed = transport_progress_is_crowded,
    .yield = yield,
    .scratch = scratch,
};
