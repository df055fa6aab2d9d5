#include "node/process/spawn.h"

#include "common/freestanding/freestanding.h"
#include "node/process/affinity.h"
#include "node/process/signal.h"
#include "node/transport/progress.h"

#include <sys/prctl.h>

/* Marks a slot whose kernel thread is being made. */
#define RESERVED_TID (-1)

static void attach(struct thread *thread)
{
    arch_set_private_pointer(thread);
    atomic_store(&thread->tid, (int32_t)ARCH_SYSCALL(SYS_set_tid_address, &thread->tid));
    if (transport_node == 0)
        thread->home_tid = atomic_load(&thread->tid);
    thread->thread_pointer = arch_thread_pointer();
    stack_t stack = {.ss_sp = (char *)thread_stack_top(thread) - THREAD_STACK_SIZE,
                     .ss_size = THREAD_STACK_SIZE};
    freestanding_check(ARCH_SYSCALL(SYS_sigaltstack, &stack, NULL), "set a signal stack");
    thread->selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    freestanding_check(ARCH_SYSCALL(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                                    arch_syscall_begin, arch_syscall_end - arch_syscall_begin,
                                    &thread->selector),
                       "intercept system calls (Syscall User Dispatch needs Linux 5.11)");
}

void process_spawn_first(struct thread *thread)
{
    ARCH_SYSCALL(SYS_prctl, PR_GET_TID_ADDRESS, &thread->clear_tid);
    ARCH_SYSCALL(SYS_get_robust_list, 0, &thread->robust.head, &(size_t){0});
    attach(thread);
    thread->resident = true;
    transport_progress_count_awake(1);
}

static void begin(void *slot)
{
    struct thread *thread = slot;
    attach(thread);
    transport_progress_lock();
    process_affinity_begin(thread);
    transport_progress_unlock();
    /* A proxy thread may have inherited short time slices from the service thread. */
    if (transport_node != 0)
        transport_progress_use_short_slice(false);
    process_signal_block_programs();
    arch_trap(ARCH_TRAP_NUMBER, THREAD_TRAP_BEGIN, 0, 0);
}

long process_spawn(struct thread *thread, unsigned long flags, _Atomic int32_t *for_parent)
{
    /* The child counts as awake at once, or its creator might poll on the only CPU. A vfork child counts in
     * place of its suspended parent. */
    bool is_vfork = flags & CLONE_VFORK;
    transport_progress_count_awake(!is_vfork);
    atomic_store(&thread->tid, RESERVED_TID);
    /* The child must take no signal before it has a slot. But a fatal signal must still end a parent that
     * waits in vfork. */
    uint64_t mask = thread_sigmask(SIG_BLOCK, is_vfork ? process_signal_intercepted() : UINT64_MAX);
    long tid = arch_clone(flags, thread_stack_top(thread), for_parent, begin, thread);
    thread_sigmask(SIG_SETMASK, mask);
    if (tid < 0 && !is_vfork)
        transport_progress_count_awake(-1);
    if (tid < 0 || is_vfork)
        atomic_store(&thread->tid, 0);
    else
        atomic_compare_exchange_strong(&thread->tid, &(int32_t){RESERVED_TID}, (int32_t)tid);
    return tid;
}
