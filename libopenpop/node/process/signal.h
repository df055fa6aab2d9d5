/* The program's signals, which all belong to the origin.
 *
 * The kernel cannot write a signal frame to a page that is on another node. So it only ever runs our handler,
 * on the private stack, and we build the frame for the program's handler on the program's stack. A signal
 * that interrupts the node library is deferred: it is sent again while blocked, and so arrives as the library
 * is left. A signal for a thread that is away makes it migrate home.
 *
 * SIGBUS, SIGSEGV and SIGSYS are reserved: the program's mask and handlers for them are only emulated.
 * Signals that cannot be left with the kernel wait in process/pending.h.
 *
 * A thread passes its own descriptor to these calls. */
#ifndef OPENPOP_PROCESS_SIGNAL_H
#define OPENPOP_PROCESS_SIGNAL_H

#include "node/thread/thread.h"

/* Makes a thread migrate home. Used on the other nodes only, where the program has no signals. */
#define PROCESS_MIGRATE_HOME_SIGNAL ARCH_SIGNAL_MAX

typedef void process_handler(int signal, siginfo_t *info, void *context);

/* Notes the dispositions and the mask that the program inherited, and installs `handler` for faults. */
void process_signal_open(struct thread *first, process_handler *handler);
/* Any thread. */
bool process_signal_is_caught(int signal);
/* The signals for which the kernel may run our handler. */
uint64_t process_signal_intercepted(void);
/* Blocks all but the reserved signals, while a kernel thread starts or ends. */
void process_signal_block_programs(void);

/* A signal that ends the program must wait for process_robust_gather. So once the program has memory that
 * other processes share, we catch the faults that it does not. Once it has been seen to hold a robust mutex
 * there, we catch the other fatal signals too. Call this at each system call, sleep and tick. */
void process_signal_catch_fatal(struct thread *thread);
/* Makes a call by which the program sends itself a signal that it does not catch, after
 * process_robust_gather. The kernel takes the default action, so that the sender does not run on. */
long process_signal_kill_self(struct thread *thread, int signal, long number,
                              const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* Defers or delivers a signal that somebody has sent. Returns true if the thread must migrate home to take
 * it. */
bool process_signal_arrived(struct thread *thread, siginfo_t *info, struct arch_context *context);
/* At home: delivers a fault that the program itself has caused. */
void process_signal_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context);
/* At home: the thread has come to repeat an instruction that raised `signal` on `node`. */
void process_signal_expect_fault(struct thread *thread, const struct arch_context *context, int signal,
                                 unsigned node);
/* At home: names the node of a thread that is about to end the program with a signal to itself. */
void process_signal_report_raise(const struct thread *thread, int signal);
/* The last step of the outermost handler. */
void process_signal_leave(struct thread *thread, struct arch_context *context);

/* The system calls, at home. */
long process_signal_action(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
long process_signal_mask(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
long process_signal_stack(struct thread *thread, const struct arch_context *context,
                          const long arguments[ARCH_SYSCALL_ARGUMENTS]);
void process_signal_return(struct thread *thread, struct arch_context *context);
/* For a call such as sigsuspend, which blocks under a mask of its own. The first returns the mask to give the
 * kernel, and the second is called if the result is EINTR. */
uint64_t process_signal_kernel_mask(uint64_t mask);
void process_signal_suspended(struct thread *thread, uint64_t mask);

/* Gives the kernel the program's own mask, for exec, or ours again. No fault may happen in between. */
void process_signal_show_mask(struct thread *thread, bool shown);
/* In a fork's child: gives the kernel the program's own handlers, signal stack and mask. */
void process_signal_hand_back(struct thread *thread, struct arch_context *context);

#endif
