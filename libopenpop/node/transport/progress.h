/* The progress engine: it delivers a node's messages to their handlers, and lets threads wait for them.
 *
 * Each channel (link.h) has a lock and a service thread. Messages are served by that thread, or by one that
 * waits and has a CPU to spare, which saves a wake-up on each side of a round trip. Handlers run with their
 * channel's lock, which also covers that shard of the page protocol. Channel 0's is the progress lock, and
 * covers the state of every other protocol too.
 *
 * The node library's locks are taken in this order. No thread holds two of one level, but see 5.
 *   1. The locks of emulated calls: syscall/exec.c, syscall/proc.c, process/cpu_timer.c and
 *      collective/pi_futex.c. Their holders may fault on the program's memory.
 *   2. space_begin, at the origin. Its holder may fault too; any other thread that faults may wait for it.
 *   3. The locks that allow one request at a time: space/share.c and process/usage.c.
 *   4. The progress lock. Its holder never waits for another node, and never faults.
 *   5. The other channels' locks, likewise. Only the holder of the progress lock may have several.
 *   6. Leaves, which guard a few variables: alarms, transport/activity.c, coherence/shard.c,
 *      transport/rdma.c, process/clock.c, process/signal.c and syscall/aio.c.
 *   7. The lock of the failure message, in freestanding.c. */
#ifndef OPENPOP_TRANSPORT_PROGRESS_H
#define OPENPOP_TRANSPORT_PROGRESS_H

#include "node/transport/link.h"

#include <time.h>

/* The numbers are part of the wire format. */
enum transport_kind {
    TRANSPORT_PAGE,
    TRANSPORT_SPACE,
    TRANSPORT_SPACE_DONE,
    TRANSPORT_SHARE,
    TRANSPORT_SHARE_DONE,
    TRANSPORT_MOVE,
    TRANSPORT_MIGRATE_HOME,
    TRANSPORT_REPLY,
    TRANSPORT_GREET,
    TRANSPORT_START,
    TRANSPORT_POST,
    TRANSPORT_CLAIM,
    TRANSPORT_COUNTERS,
    TRANSPORT_FUTEX,
    TRANSPORT_FUTEX_WOKEN,
    TRANSPORT_VDSO,
    TRANSPORT_TIME,
    TRANSPORT_USAGE,
    TRANSPORT_FORCE_MIGRATION,
    TRANSPORT_RELEASE,
    TRANSPORT_TRACE,
    TRANSPORT_TRACE_RECORDS,
    TRANSPORT_AFFINITY,
    TRANSPORT_BROADCAST,
    TRANSPORT_TURN,
    TRANSPORT_KINDS
};

typedef void transport_handler(const struct transport_message *message);

/* These never change after transport_progress_open. */
extern unsigned transport_node, transport_node_count, transport_channel_count;

void transport_progress_open(const struct job_launch *job);
/* Before transport_progress_serve. A message shorter than `least_size` ends the job. */
void transport_progress_handle(enum transport_kind kind, size_t least_size, transport_handler *handler);
/* Ends the job, naming the sender. */
_Noreturn void transport_progress_refuse(const struct transport_message *message);

static inline void transport_progress_require(const struct transport_message *message, bool valid)
{
    if (!valid)
        transport_progress_refuse(message);
}

/* Makes the calling thread the channel's service thread. */
_Noreturn void transport_progress_serve(unsigned channel);

void transport_progress_lock_channel(unsigned channel);
void transport_progress_unlock_channel(unsigned channel);

static inline void transport_progress_lock(void)
{
    transport_progress_lock_channel(0);
}

static inline void transport_progress_unlock(void)
{
    transport_progress_unlock_channel(0);
}

/* Progress lock held. Until that is dropped, it includes the channel's lock, or those of all channels. */
void transport_progress_include(unsigned channel);
void transport_progress_include_all(void);

/* Progress lock held. Like transport_progress_signal, but wakes the sleeper when the lock is dropped.
 * Otherwise it might preempt this thread, only to wait for the lock. */
void transport_progress_signal_at_unlock(_Atomic uint32_t *event);

/* Before transport_progress_serve. */
void transport_progress_handle_alarms(void (*handler)(unsigned channel));
/* With any lock or none. Has that handler called, with the channel's lock, at `deadline` or before.
 * UINT64_MAX is never. */
void transport_progress_set_alarm(unsigned channel, uint64_t deadline);

/* What may end a sleep early. Either may be NULL. */
struct transport_wait_limits {
    const _Atomic uint32_t *interrupted; /* as for arch_syscall_unless */
    const struct timespec *deadline;
    bool real_time;   /* the deadline's clock, else monotonic */
    bool polls;       /* even so, and may overrun the deadline by a few milliseconds */
    unsigned channel; /* on which the wake-up will come */
};

/* Call the rest without a channel's lock. Only transport_progress_signal and transport_progress_wake allow
 * both. */

/* Serves messages for a while, then sleeps, if *word is still `seen`. Returns what futex(2) does. */
long transport_progress_wait(_Atomic uint32_t *word, uint32_t seen,
                             const struct transport_wait_limits *limits);
/* The same for an event word (see job/messages.h). `seen` was read before the caller tested its condition. */
long transport_progress_await(_Atomic uint32_t *event, uint32_t seen,
                              const struct transport_wait_limits *limits);
/* Waits through any interruption for the event to be signalled after `seen` was read. */
void transport_progress_await_signal_on(unsigned channel, _Atomic uint32_t *event, uint32_t seen);

static inline void transport_progress_await_signal(_Atomic uint32_t *event, uint32_t seen)
{
    transport_progress_await_signal_on(0, event, seen);
}

void transport_progress_signal(_Atomic uint32_t *event);
void transport_progress_wake(_Atomic uint32_t *word, int count);

/* Counts the program's threads that want a CPU here: +1 when one starts or wakes, -1 when it may block. */
void transport_progress_count_awake(int change);
/* Whether more of them want a CPU than there are to spare. */
bool transport_progress_is_crowded(void);
/* For a thread that spins: sleeps until another yields or blocks, for 1 ms at most. It counts as awake. */
void transport_progress_yield(void);
/* Gives the calling thread a short time slice, so that it preempts a busy one when it wakes, or the usual. */
void transport_progress_use_short_slice(bool short_slice);

#endif
