/* A thread's signal context, as the node library reads and changes it: to emulate a system call, to migrate
 * the thread, and to run the program's signal handlers. A handler may use its own context only. */
#ifndef OPENPOP_ARCH_CONTEXT_H
#define OPENPOP_ARCH_CONTEXT_H

#include "common/arch/registers.h"
#include "common/arch/syscall.h"

#include <signal.h>
#include <sys/mman.h>

/* A count that rises at a constant rate, and costs no system call. */
static inline uint64_t arch_cycle_count(void);
/* getcpu(2), without a system call. */
static inline void arch_current_cpu(unsigned *cpu, unsigned *numa_node);
/* A pointer for each kernel thread that needs no TLS. Its target must begin with a pointer to itself. */
static inline void *arch_private_pointer(void);
void arch_set_private_pointer(void *pointer);
/* Whether the program's call ARCH_SYS_THREAD_REGISTERS would change that pointer. */
bool arch_call_sets_private_pointer(const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* The base of TLS. */
uintptr_t arch_thread_pointer(void);
void arch_set_thread_pointer(uintptr_t pointer);
/* Both at once, without a system call. Only if AT_HWCAP2 has ARCH_HWCAP2_THREAD_POINTER. */
static inline uintptr_t arch_exchange_thread_pointer(uintptr_t pointer);

/* Each architecture also defines:
 *   struct arch_context        the kernel's ucontext, with the members `stack`, `machine` and `mask`
 *   struct arch_state          the registers of a migrating thread, with a variable amount of vector state
 *   ARCH_ELF_MACHINE           e_machine of the programs that it runs
 *   ARCH_SYS_THREAD_REGISTERS  the system call with which a program can set the two pointers above
 *   ARCH_PRIVATE_REGISTER      where the private pointer is kept, for messages
 *   ARCH_CLONE_CHILD_TID, _TLS the positions of those arguments of clone(2)
 *   ARCH_JUMP_SIZE             see arch_write_jump */
#if defined(__x86_64__)
#include "common/arch/x86_64/machine.h"
#else
#error "the node library supports only x86-64"
#endif

#define ARCH_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define ARCH_SIGNAL_MAX 64
#define ARCH_SA_RESTORER 0x04000000

/* The kernel's sigaction. */
struct arch_action {
    uintptr_t handler;
    uint64_t flags;
    uintptr_t restorer;
    uint64_t mask;
};

/* Writes ARCH_JUMP_SIZE bytes of code that jump to `target` with one instruction. */
void arch_write_jump(void *code, void (*target)(void));

/* ---- Faults ---- */

static inline uintptr_t arch_context_pc(const struct arch_context *context)
{
    return arch_registers_pc(&context->machine);
}

static inline uintptr_t arch_context_sp(const struct arch_context *context)
{
    return arch_registers_sp(&context->machine);
}

void arch_context_set_sp(struct arch_context *context, uintptr_t sp);
/* The PROT_ bit that a page fault was for. */
int arch_context_access(const struct arch_context *context);
/* Whether the instruction is an atomic read-modify-write, as far as its first bytes show. */
bool arch_context_is_atomic(const struct arch_context *context);
/* A digest of the integer registers. If it and the program counter are equal at two faults, the instruction
 * has made no progress between them. */
uint64_t arch_context_digest(const struct arch_context *context);
/* Steps back over a breakpoint, which unlike a fault is reported after its instruction. */
void arch_context_repeat_breakpoint(struct arch_context *context);
/* Makes arch_copy_checked return early. False if the context is not in that function. */
bool arch_context_abandon_copy(struct arch_context *context);

/* ---- Intercepted system calls ---- */

/* Returns the call's number. */
long arch_context_call(const struct arch_context *context, long arguments[ARCH_SYSCALL_ARGUMENTS]);
void arch_context_set_result(struct arch_context *context, long result);
/* Steps back, so that the call is made again. */
void arch_context_repeat_call(struct arch_context *context);
/* Undoes that, and gives the call a result. */
void arch_context_skip_call(struct arch_context *context, long result);
/* Makes an arch_syscall_unless that the kernel has not finished return ARCH_SYSCALL_RESTART. */
void arch_context_abandon_call(struct arch_context *context);

/* ---- Migration ---- */

/* How many bytes of the state are in use. */
static inline size_t arch_state_size(const struct arch_state *state)
{
    return offsetof(struct arch_state, vector) + state->vector_size;
}

/* Neither touches the thread pointer or the signal mask. Loading fails if the processors keep different
 * vector state. */
void arch_context_save(const struct arch_context *context, struct arch_state *state);
bool arch_context_load(struct arch_context *context, const struct arch_state *state);
/* Turns a parent's state at clone into its child's. A `stack` of 0 keeps the parent's. */
void arch_state_begin_child(struct arch_state *state, uintptr_t stack);
/* Equal on processors between which a state can move. */
uint64_t arch_state_format(void);

/* ---- The program's signal handlers ---- */

/* What a signal frame records besides the registers. */
struct arch_frame_extras {
    uint64_t mask;
    stack_t stack;
};

/* These do on the program's stack what the kernel does to enter and to leave a handler. False on a bad stack.
 */
bool arch_context_enter_handler(struct arch_context *context, uintptr_t stack_top,
                                const struct arch_action *action, const siginfo_t *info,
                                const struct arch_frame_extras *extras);
bool arch_context_leave_handler(struct arch_context *context, struct arch_frame_extras *extras);

/* The top of the free part of the interrupted stack. */
static inline uintptr_t arch_context_free_stack(const struct arch_context *context)
{
    return arch_context_sp(context) - ARCH_RED_ZONE;
}

#endif
