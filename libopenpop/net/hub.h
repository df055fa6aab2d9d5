/* A node's switchboard: one lock over all protocol state, a handler for each kind of message, and waiting.
 *
 * Messages are served by the service thread, or by a thread that waits and has a CPU to spare: that saves
 * a wake-up on each side of a round trip. Handlers run with the lock held.
 * Whoever holds the lock must not touch shared memory, for a fault needs the lock too. */
#ifndef OPENPOP_NET_HUB_H
#define OPENPOP_NET_HUB_H

#include "net/link.h"

#include <time.h>

/* The numbers are part of the wire format. */
enum net_kind {
    NET_PAGE,
    NET_SPACE,
    NET_SPACE_DONE,
    NET_MOVE,
    NET_RECALL,
    NET_REPLY,
    NET_GREET,
    NET_ECHO,
    NET_START,
    NET_POST,
    NET_CLAIM,
    NET_COUNTERS,
    NET_FUTEX,
    NET_FUTEX_WOKEN,
    NET_VDSO,
    NET_TIME,
    NET_USAGE,
    NET_ACTIVITY,
    NET_SUMMON,
    NET_RELEASE,
    NET_TRACE,
    NET_TRACE_RECORDS,
    NET_AFFINITY,
    NET_KINDS
};

typedef void net_handler(const struct net_message *message);

/* These never change once the hub is open. */
extern unsigned net_node, net_node_count;

void net_hub_open(const struct net_job *job);
/* Before net_hub_serve. A message shorter than `least_size` ends the job. */
void net_hub_handle(enum net_kind kind, size_t least_size, net_handler *handler);
/* Ends the job, naming the sender. */
_Noreturn void net_hub_refuse(const struct net_message *message);

static inline void net_hub_require(const struct net_message *message, bool valid)
{
    if (!valid)
        net_hub_refuse(message);
}

/* Makes the calling thread the service thread. */
_Noreturn void net_hub_serve(void);

void net_hub_lock(void);
void net_hub_unlock(void);

/* Lock held. net_hub_signal, for a sleeper that will soon want the lock: if it took this CPU at once, it
 * would only have to give it back. */
void net_hub_signal_at_unlock(_Atomic uint32_t *event);

/* Lock held. Has `alarm` called, with the lock, at `deadline` or before. UINT64_MAX is never. */
void net_hub_set_alarm(uint64_t deadline, void (*alarm)(void));

/* What may end a sleep early. Either may be NULL. */
struct net_patience {
    const _Atomic uint32_t *interrupted; /* as for os_raw_call_unless */
    const struct timespec *deadline;
    bool real_time; /* the deadline's clock, else monotonic */
};

/* The rest need the lock not to be held, but for net_hub_signal and net_hub_wake, which do not care. */

/* Serves messages for a while, then sleeps, if *word is still `seen`. Returns what futex(2) does. */
long net_hub_wait(_Atomic uint32_t *word, uint32_t seen, const struct net_patience *patience);
/* The same for an event word (see span.h). `seen` was read before the caller tested its condition. */
long net_hub_await(_Atomic uint32_t *event, uint32_t seen, const struct net_patience *patience);
/* Waits through any interruption for the event to be signalled after `seen` was read. */
void net_hub_await_signal(_Atomic uint32_t *event, uint32_t seen);
void net_hub_signal(_Atomic uint32_t *event);
void net_hub_wake(_Atomic uint32_t *word, int count);

/* Counts the program's threads that want a CPU here: +1 when one starts or wakes, -1 when it may block. */
void net_hub_count_awake(int change);
/* More of them want a CPU than there are to spare. */
bool net_hub_is_crowded(void);
/* For a thread that spins: sleeps until another spins or blocks, or for a moment. It still counts as awake.
 */
void net_hub_step_aside(void);
/* Lets the calling thread preempt a busy one when it wakes, or gives it the usual time slice again. */
void net_hub_be_prompt(bool prompt);

#endif
