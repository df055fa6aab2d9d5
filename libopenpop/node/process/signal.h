/* The program's signals, which all belong to the origin.
 *
 * The kernel cannot write a signal frame to a page that is on another node. So it only ever runs our
 * handlers, on the private stack, and we build the frame for the program's handler on the program's stack. A
 * signal that interrupts this library is sent again, blocked, and so arrives just as the library is left.
 * SIGBUS, SIGSEGV and SIGSYS are never really blocked or given away; the program is told what it expects.
 * Those that somebody sends, and real-time signals, wait in process/pending.h.
 *
 * Each call is for a thread's own slot. */
#ifndef OPENPOP_PROCESS_SIGNAL_H
#define OPENPOP_PROCESS_SIGNAL_H

#include "node/thread/thread.h"

/* Fetches a thread home. Used on the other nodes only, where the program has no signals. */
#define PROCESS_MIGRATE_HOME_SIGNAL ARCH_SIGNAL_MAX

typedef void process_handler(int signal, siginfo_t *info, void *context);

/* Notes the dispositions and the mask that the program inherited, and installs `handler` for faults. */
void process_signal_open(struct thread *first, process_handler *handler);
/* Any thread. */
bool process_signal_is_caught(int signal);
/* The signals for which the kernel may run our handler. */
uint64_t process_signal_intercepted(void);
/* Leaves the calling kernel thread only faults and traps: for its first and last moments. */
void process_signal_block_programs(void);

/* Handles a signal that is not ours: puts it off, fetches the thread home, or delivers it. */
void process_signal_arrived(struct thread *thread, siginfo_t *info, struct arch_context *context);
/* At home: a fault of the program's own. */
void process_signal_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context);
/* At home: the thread has come to repeat an instruction that raised `signal` on `node`. */
void process_signal_expect_fault(struct thread *thread, const struct arch_context *context, int signal,
                                 unsigned node);
/* At home: names the node of a thread that is about to end the program with a signal to itself. */
void process_signal_report_raise(const struct thread *thread, int signal);
/* The last step of the outermost handler. */
void process_signal_leave(struct thread *thread, struct arch_context *context);

/* The system calls, at home. */
long process_signal_action(struct thread *thread, const long arguments[ARCH_RAW_ARGUMENTS]);
long process_signal_mask(struct thread *thread, const long arguments[ARCH_RAW_ARGUMENTS]);
long process_signal_stack(struct thread *thread, const struct arch_context *context,
                          const long arguments[ARCH_RAW_ARGUMENTS]);
void process_signal_return(struct thread *thread, struct arch_context *context);
/* For a call that blocks under a mask of its own: edits the kernel's copy of it, and deals with its EINTR. */
uint64_t process_signal_kernel_mask(uint64_t mask);
void process_signal_suspended(struct thread *thread, uint64_t mask);

/* Gives the kernel the program's own mask, for exec, or ours again. */
void process_signal_show_mask(struct thread *thread, bool shown);
/* In a fork's child: gives the kernel all that the program has set. */
void process_signal_hand_back(struct thread *thread, struct arch_context *context);

#endif
