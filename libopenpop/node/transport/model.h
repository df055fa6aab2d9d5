/* Runs a node's threads on the model of a cluster (common/model/model.h), for `openpop predict`. Call the
 * transport_model_ functions, but for the first, only if transport_is_modelled. Any thread, on a private
 * stack.
 *
 * The turn only orders the threads: one that runs without it makes the prediction less exact, and nothing
 * else. So a thread may block anywhere, and `openpop predict` then takes the turn from it. */
#ifndef OPENPOP_TRANSPORT_MODEL_H
#define OPENPOP_TRANSPORT_MODEL_H

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "node/transport/stream.h"

/* Constant once the node has joined, but false in the child of a fork. */
extern bool transport_is_modelled;

void transport_model_open(const struct job_launch *job);
uint64_t transport_model_now_ns(void);

/* The clock of the protocol's holds and alarms. */
static inline uint64_t transport_now_ns(void)
{
    return BASE_UNLIKELY(transport_is_modelled) ? transport_model_now_ns() : arch_now_ns();
}

/* For a wait. Under the model it may pass too early, so the waiter must then read the clock again. */
static inline struct timespec transport_real_deadline(uint64_t deadline_ns, uint64_t now_ns)
{
    return arch_timespec(transport_is_modelled ? arch_now_ns() + deadline_ns - now_ns : deadline_ns);
}

/* TCP, with each byte held back until the modelled link would deliver it. */
extern const struct transport_stream transport_stream_modelled;

void transport_model_set_alarm(unsigned channel, uint64_t deadline);
/* As FUTEX_WAKE. */
void transport_model_wake(_Atomic uint32_t *word, int count);

/* The rest may wait for the turn, so call them without a channel's lock. */

/* For a service thread: returns when a message or an alarm is due. */
void transport_model_await_work(unsigned channel);
/* As FUTEX_WAIT_BITSET through arch_syscall_unless. The deadline is on the real clock. */
long transport_model_wait(const _Atomic uint32_t *interrupted, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

enum transport_model_entry {
    TRANSPORT_MODEL_CALL,
    TRANSPORT_MODEL_TRAP,
    TRANSPORT_MODEL_TICK, /* with a digest of the registers, which stays the same while the thread spins */
};

/* The thread has left the program's code. */
void transport_model_enter(enum transport_model_entry entry, uint64_t digest);
/* It is about to return there. When its slack has run out, it gets a SIGSEGV with the value SPIN_FOLLOW_UP.
 */
void transport_model_leave(void);
/* arch_syscall_unless for one of the program's calls, whose time is work. */
long transport_model_call(const _Atomic uint32_t *interrupted, long number,
                          const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* At the origin, as the program starts. */
void transport_model_start(void);
/* See model_enter_region. */
struct model_region *transport_model_enter_region(uint64_t code);
/* The body of a helper thread on every other node. It ends the node with the origin's program, since the end
 * of a connection is no event of the model. It also ends a job that outlives `openpop predict`, in which a
 * thread that blocked would keep the turn for ever. */
void transport_model_follow_origin(void *unused);

#endif
