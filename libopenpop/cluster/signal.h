/* The program's signals, which all belong to the origin.
 *
 * The kernel cannot write a signal frame to a page that is on another node. So it only ever runs our
 * handlers, on the private stack, and we build the frame for the program's handler on the program's stack. A
 * signal that interrupts this library is sent again, blocked, and so arrives just as the library is left.
 * SIGBUS, SIGSEGV and SIGSYS are never really blocked or given away; the program is told what it expects.
 * Those that somebody sends, and real-time signals, wait in cluster/pending.h.
 *
 * Each call is for a thread's own slot. */
#ifndef OPENPOP_CLUSTER_SIGNAL_H
#define OPENPOP_CLUSTER_SIGNAL_H

#include "cluster/thread.h"

/* Fetches a thread home. Used on the other nodes only, where the program has no signals. */
#define CLUSTER_RECALL_SIGNAL OS_SIGNAL_MAX

typedef void cluster_handler(int signal, siginfo_t *info, void *context);

/* Notes the dispositions and the mask that the program inherited, and installs `handler` for faults. */
void cluster_signal_open(struct cluster_thread *first, cluster_handler *handler);
/* Any thread. */
bool cluster_signal_is_caught(int signal);
/* The signals for which the kernel may run our handler. */
uint64_t cluster_signal_intercepted(void);
/* Leaves the calling kernel thread only faults and traps: for its first and last moments. */
void cluster_signal_block_programs(void);

/* Handles a signal that is not ours: puts it off, fetches the thread home, or delivers it. */
void cluster_signal_arrived(struct cluster_thread *thread, siginfo_t *info, struct os_context *context);
/* At home: a fault of the program's own. */
void cluster_signal_fault(struct cluster_thread *thread, const siginfo_t *info, struct os_context *context);
/* At home: the thread has come to repeat an instruction that raised `signal` on `node`. */
void cluster_signal_expect_fault(struct cluster_thread *thread, const struct os_context *context, int signal,
                                 unsigned node);
/* At home: names the node of a thread that is about to end the program with a signal to itself. */
void cluster_signal_report_raise(const struct cluster_thread *thread, int signal);
/* The last step of the outermost handler. */
void cluster_signal_leave(struct cluster_thread *thread, struct os_context *context);
/* On the program's stack, after a call of the runtime's during which a signal was put off. */
void cluster_signal_take_deferred(void);

/* The system calls, at home. */
long cluster_signal_action(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS]);
long cluster_signal_mask(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS]);
long cluster_signal_stack(struct cluster_thread *thread, const struct os_context *context,
                          const long arguments[OS_RAW_ARGUMENTS]);
void cluster_signal_return(struct cluster_thread *thread, struct os_context *context);
/* For a call that blocks under a mask of its own: edits the kernel's copy of it, and deals with its EINTR. */
uint64_t cluster_signal_kernel_mask(uint64_t mask);
void cluster_signal_suspended(struct cluster_thread *thread, uint64_t mask);

/* Gives the kernel the program's own mask, for exec, or ours again. */
void cluster_signal_show_mask(struct cluster_thread *thread, bool shown);
/* In a fork's child: gives the kernel all that the program has set. */
void cluster_signal_hand_back(struct cluster_thread *thread, struct os_context *context);

#endif
