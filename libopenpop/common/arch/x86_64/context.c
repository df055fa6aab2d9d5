#include "common/arch/context.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <string.h>

enum {
    SYSCALL_LENGTH = 2,
    LEGACY_VECTOR_SIZE = 512,
    VECTOR_ALIGNMENT = 64,
    TRAP_FLAG = 0x100,
    DIRECTION_FLAG = 0x400,
    XSAVE_LEAF = 0xd,
    /* In the error code of a page fault. */
    FAULT_WRITE = 2,
    FAULT_FETCH = 16,
};

/* The kernel's struct rt_sigframe. */
struct frame {
    uintptr_t return_address;
    struct arch_context context;
    siginfo_t info;
};

static size_t vector_size(const struct arch_context *context)
{
    const struct _fpx_sw_bytes *software =
        (const void *)((const char *)context->machine.fpregs + LEGACY_VECTOR_SIZE - sizeof *software);
    return software->magic1 == FP_XSTATE_MAGIC1 ? software->extended_size : LEGACY_VECTOR_SIZE;
}

void arch_write_jump(void *code, void (*target)(void))
{
    /* jmp *0(%rip), and then the address. The vDSO's functions start at least 16 bytes apart. */
    static const unsigned char jump[ARCH_JUMP_SIZE - sizeof target] = {0xff, 0x25};
    memcpy(code, jump, sizeof jump);
    memcpy((char *)code + sizeof jump, (const void *)&target, sizeof target);
}

void arch_context_set_sp(struct arch_context *context, uintptr_t sp)
{
    context->machine.gregs[REG_RSP] = (greg_t)sp;
}

int arch_context_access(const struct arch_context *context)
{
    greg_t error = context->machine.gregs[REG_ERR];
    return error & FAULT_WRITE ? PROT_WRITE : error & FAULT_FETCH ? PROT_EXEC : PROT_READ;
}

void arch_context_set_result(struct arch_context *context, long result)
{
    context->machine.gregs[REG_RAX] = result;
}

long arch_context_call(const struct arch_context *context, long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    static const int places[ARCH_SYSCALL_ARGUMENTS] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    for (int i = 0; i < ARCH_SYSCALL_ARGUMENTS; i++)
        arguments[i] = context->machine.gregs[places[i]];
    return (int)context->machine.gregs[REG_RAX];
}

void arch_context_repeat_call(struct arch_context *context)
{
    context->machine.gregs[REG_RIP] -= SYSCALL_LENGTH;
}

void arch_context_skip_call(struct arch_context *context, long result)
{
    context->machine.gregs[REG_RIP] += SYSCALL_LENGTH;
    arch_context_set_result(context, result);
}

void arch_context_repeat_breakpoint(struct arch_context *context)
{
    context->machine.gregs[REG_RIP] -= 1;
}

void arch_context_abandon_call(struct arch_context *context)
{
    /* To restart a call the kernel steps back onto its instruction, which is inside the window. */
    uintptr_t pc = arch_context_pc(context);
    if (pc >= (uintptr_t)arch_syscall_window_begin && pc < (uintptr_t)arch_syscall_window_end)
        context->machine.gregs[REG_RIP] = (greg_t)arch_syscall_abandoned;
}

bool arch_context_abandon_copy(struct arch_context *context)
{
    if (arch_context_pc(context) != (uintptr_t)arch_copy_instruction)
        return false;
    context->machine.gregs[REG_RIP] = (greg_t)arch_copy_abandoned;
    return true;
}

bool arch_context_is_atomic(const struct arch_context *context)
{
    enum {
        LOCK = 0xf0,
        OPERAND_SIZE = 0x66
    };
    uint8_t code[2] = {0};
    arch_copy_checked(code, (const void *)arch_context_pc(context), sizeof code);
    return code[code[0] == OPERAND_SIZE] == LOCK;
}

uint64_t arch_context_digest(const struct arch_context *context)
{
    uint64_t digest = 0;
    for (int i = 0; i < REG_RIP; i++)
        digest = (digest ^ (uint64_t)context->machine.gregs[i]) * UINT64_C(0x100000001b3);
    return digest;
}

void arch_context_save(const struct arch_context *context, struct arch_state *state)
{
    memcpy(state->registers, context->machine.gregs, sizeof state->registers);
    state->vector_size = vector_size(context);
    memcpy(state->vector, context->machine.fpregs, state->vector_size);
}

bool arch_context_load(struct arch_context *context, const struct arch_state *state)
{
    if (state->vector_size != vector_size(context))
        return false;
    memcpy(context->machine.gregs, state->registers, sizeof state->registers);
    memcpy(context->machine.fpregs, state->vector, state->vector_size);
    return true;
}

void arch_state_begin_child(struct arch_state *state, uintptr_t stack)
{
    state->registers[REG_RAX] = 0;
    if (stack)
        state->registers[REG_RSP] = stack;
}

uint64_t arch_state_format(void)
{
    unsigned features = 0, size = 0, largest = 0, high_features = 0;
    __get_cpuid_count(XSAVE_LEAF, 0, &features, &size, &largest, &high_features);
    return (uint64_t)size << 32 | features;
}

bool arch_context_enter_handler(struct arch_context *context, uintptr_t stack_top,
                                const struct arch_action *action, const siginfo_t *info,
                                const struct arch_frame_extras *extras)
{
    /* A handler that is yet to begin has no vector state. */
    size_t size = context->machine.fpregs ? vector_size(context) : 0;
    uintptr_t vector = (stack_top - size) & ~(uintptr_t)(VECTOR_ALIGNMENT - 1);
    /* As after a call: 8 bytes short of a multiple of 16. */
    uintptr_t address = ((vector - sizeof(struct frame)) & ~(uintptr_t)15) - 8;
    struct frame frame = {.return_address = action->restorer, .context = *context, .info = *info};
    frame.context.mask = extras->mask;
    frame.context.stack = extras->stack;
    frame.context.machine.fpregs = size ? (fpregset_t)vector : NULL;
    if (arch_copy_checked((void *)vector, context->machine.fpregs, size) ||
        arch_copy_checked((void *)address, &frame, sizeof frame))
        return false;

    const struct frame *placed = (const struct frame *)address;
    greg_t *registers = context->machine.gregs;
    registers[REG_RIP] = (greg_t)action->handler;
    registers[REG_RSP] = (greg_t)placed;
    registers[REG_RDI] = info->si_signo;
    registers[REG_RSI] = (greg_t)&placed->info;
    registers[REG_RDX] = (greg_t)&placed->context;
    registers[REG_RAX] = 0;
    registers[REG_EFL] &= ~(TRAP_FLAG | DIRECTION_FLAG);
    /* Without saved state, sigreturn resets the floating-point unit, as a handler expects. */
    context->machine.fpregs = NULL;
    return true;
}

bool arch_context_leave_handler(struct arch_context *context, struct arch_frame_extras *extras)
{
    struct arch_context saved;
    if (arch_copy_checked(&saved, (const void *)arch_context_sp(context), sizeof saved))
        return false;
    if (saved.machine.fpregs &&
        arch_copy_checked(context->machine.fpregs, saved.machine.fpregs, vector_size(context)))
        return false;
    memcpy(context->machine.gregs, saved.machine.gregs, sizeof saved.machine.gregs);
    *extras = (struct arch_frame_extras){.mask = saved.mask, .stack = saved.stack};
    return true;
}

uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer = 0;
    ARCH_SYSCALL(SYS_arch_prctl, ARCH_GET_FS, &pointer);
    return pointer;
}

void arch_set_thread_pointer(uintptr_t pointer)
{
    ARCH_SYSCALL(SYS_arch_prctl, ARCH_SET_FS, pointer);
}

void arch_set_private_pointer(void *pointer)
{
    ARCH_SYSCALL(SYS_arch_prctl, ARCH_SET_GS, pointer);
}

bool arch_call_sets_private_pointer(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    return arguments[0] == ARCH_SET_GS;
}
