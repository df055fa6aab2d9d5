#include "node/entry/fault.h"

#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/collective/node_local.h"
#include "node/collective/turns.h"
#include "node/process/migrate.h"
#include "node/process/signal.h"
#include "node/space/share.h"
#include "node/space/space.h"
#include "node/transport/progress.h"

static bool fetch(struct thread *thread, uintptr_t address, const struct arch_context *context,
                  uint64_t digest)
{
    bool is_watched = collective_turns_are_watching() && !thread_is_in_library(thread, context);
    bool is_over = (is_watched && collective_turns_before_fault(thread, address, context)) ||
                   coherence_fault(&thread->coherence, address, arch_context_access(context), digest,
                                   arch_context_pc(context));
    if (is_watched)
        collective_turns_after_fault(thread);
    return is_over;
}

/* True if the instruction should simply run again. */
static bool resolve(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    if (info->si_signo != SIGBUS && info->si_signo != SIGSEGV)
        return false;
    uintptr_t address = (uintptr_t)info->si_addr;
    uint64_t digest = arch_context_digest(context) + arch_context_pc(context);
    if (coherence_pages_claims(info->si_signo, info->si_code) && fetch(thread, address, context, digest))
        return true;
    enum space_share_answer answer = space_share_ask_at_fault(&thread->coherence, address, digest);
    if (answer != SPACE_SHARE_DONE) {
        /* The memory cannot be shared now, so the program's code migrates home. So does a system call whose
         * checked copy fails. */
        if (!thread_is_in_library(thread, context))
            return false;
        if (!arch_context_abandon_copy(context) && answer == SPACE_SHARE_NEVER)
            freestanding_fatal("the program has opened a device that pins its memory, while a thread was on "
                               "node %u; use one node",
                               transport_node);
        return true;
    }
    /* The fault may have raced with a change of the mappings. If so, try again. */
    uint32_t seen = thread->space_generation;
    thread->space_generation = space_settle(&thread->coherence);
    return seen != thread->space_generation;
}

bool entry_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context)
{
    int owner = info->si_signo == SIGSEGV ? collective_node_local_node((uintptr_t)info->si_addr) : -1;
    bool elsewhere = owner >= 0 && (unsigned)owner != transport_node;
    if (!elsewhere && resolve(thread, info, context))
        return true;
    if (thread_is_in_library(thread, context)) {
        if (!arch_context_abandon_copy(context))
            freestanding_fatal("internal error on node %u: signal %d at 0x%lx, for address 0x%lx",
                               transport_node, info->si_signo, arch_context_pc(context),
                               (uintptr_t)info->si_addr);
    } else if (elsewhere) {
        process_migrate(thread, context, (unsigned)owner, THREAD_FOR_WORK, 0);
    } else if (transport_node != 0) {
        /* The memory or the instruction may exist at home. If not, the program must crash there. */
        if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
            arch_context_repeat_breakpoint(context);
        process_migrate(thread, context, 0, THREAD_FOR_FAULT, info->si_signo);
    } else {
        process_signal_fault(thread, info, context);
    }
    return false;
}
