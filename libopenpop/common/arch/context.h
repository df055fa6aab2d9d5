/* A thread's registers as a signal handler sees them, on x86-64. A handler may use its own context only. */
#ifndef OPENPOP_ARCH_CONTEXT_H
#define OPENPOP_ARCH_CONTEXT_H

#include "common/arch/raw.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ucontext.h>

/* Room for every XSAVE component, AMX included. */
#define ARCH_VECTOR_STATE_MAX 16384

#define ARCH_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define ARCH_SIGNAL_MAX 64
#define ARCH_SA_RESTORER 0x04000000

/* The kernel's ucontext. glibc's has a longer mask, which would overrun the frame. */
struct arch_context {
    uint64_t flags;
    uint64_t link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

/* The kernel's sigaction. */
struct arch_action {
    uintptr_t handler;
    uint64_t flags;
    uintptr_t restorer;
    uint64_t mask;
};

/* All that a thread is, apart from its memory. Only the first arch_state_size bytes matter. */
struct arch_state {
    uint64_t registers[NGREG];
    uint64_t thread_pointer;
    uint64_t vector_size;
    uint8_t vector[ARCH_VECTOR_STATE_MAX];
};

static inline size_t arch_state_size(const struct arch_state *state)
{
    return offsetof(struct arch_state, vector) + state->vector_size;
}

static inline uintptr_t arch_context_pc(const struct arch_context *context)
{
    return (uintptr_t)context->machine.gregs[REG_RIP];
}

static inline void arch_context_set_pc(struct arch_context *context, uintptr_t pc)
{
    context->machine.gregs[REG_RIP] = (greg_t)pc;
}

static inline uint64_t arch_context_flags(const struct arch_context *context)
{
    return (uint64_t)context->machine.gregs[REG_EFL];
}

static inline uintptr_t arch_context_sp(const struct arch_context *context)
{
    return (uintptr_t)context->machine.gregs[REG_RSP];
}

static inline void arch_context_set_sp(struct arch_context *context, uintptr_t sp)
{
    context->machine.gregs[REG_RSP] = (greg_t)sp;
}

/* The PROT_ bit that a page fault was for. */
static inline int arch_context_access(const struct arch_context *context)
{
    greg_t error = context->machine.gregs[REG_ERR];
    return error & 2 ? PROT_WRITE : error & 16 ? PROT_EXEC : PROT_READ;
}

static inline void arch_context_set_result(struct arch_context *context, long result)
{
    context->machine.gregs[REG_RAX] = result;
}

/* Returns the number of the intercepted system call. */
long arch_context_call(const struct arch_context *context, long arguments[ARCH_RAW_ARGUMENTS]);
/* Steps back, so that the intercepted call is made again. */
void arch_context_repeat_call(struct arch_context *context);
/* Undoes that, and gives the call a result. */
void arch_context_skip_call(struct arch_context *context, long result);
/* Steps back over a breakpoint, which unlike a fault is reported after its instruction. */
void arch_context_repeat_breakpoint(struct arch_context *context);
void arch_context_abandon_call(struct arch_context *context);
/* False if the context is not in arch_copy_checked. */
bool arch_context_abandon_copy(struct arch_context *context);
/* Of the general registers. With the program counter added, it is equal for two faults of an instruction that
 * got nowhere between them. */
uint64_t arch_context_digest(const struct arch_context *context);

/* Neither touches the thread pointer or the signal mask. Loading fails if the processors keep different
 * vector state. */
void arch_context_save(const struct arch_context *context, struct arch_state *state);
bool arch_context_load(struct arch_context *context, const struct arch_state *state);
/* Turns a parent's state at clone into its child's. A `stack` of 0 keeps the parent's. */
void arch_state_begin_child(struct arch_state *state, uintptr_t stack);
/* Equal on processors between which a state can move. */
uint64_t arch_state_format(void);

/* What a signal frame records besides the registers. */
struct arch_frame_extras {
    uint64_t mask;
    stack_t stack;
};

/* Do on the program's stack what the kernel does to enter and to leave a handler. False on a bad stack. */
bool arch_context_enter_handler(struct arch_context *context, uintptr_t stack_top,
                                const struct arch_action *action, const siginfo_t *info,
                                const struct arch_frame_extras *extras);
bool arch_context_leave_handler(struct arch_context *context, struct arch_frame_extras *extras);
/* The top of the free part of the interrupted stack. */
uintptr_t arch_context_free_stack(const struct arch_context *context);

/* A count that rises at a constant rate, and costs no system call. */
static inline uint64_t arch_cycle_count(void)
{
    return __builtin_ia32_rdtsc();
}

/* getcpu(2), without a system call: Linux keeps both numbers in the limit of a segment. */
static inline void arch_current_cpu(unsigned *cpu, unsigned *numa_node)
{
    unsigned limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7bU) : "cc");
    *cpu = limit & 0xfff;
    *numa_node = limit >> 12;
}

uintptr_t arch_thread_pointer(void);
void arch_set_thread_pointer(uintptr_t pointer);

/* One pointer for each kernel thread that needs no TLS. `anchor` must begin with a pointer to itself. */
void arch_set_private_pointer(void *anchor);

static inline void *arch_private_pointer(void)
{
    void *pointer;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(pointer));
    return pointer;
}

#endif
