#include "node/process/snare.h"

#include "common/arch/loop.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/driver.h"
#include "node/transport/progress.h"

#define MOST_SNARES 16
#define CODE (PROT_READ | PROT_EXEC)

/* In traps. To catch a spinning thread saves about as much time as so many take. */
#define CATCH_CREDIT 12
#define MOST_CREDIT 256
/* After so many catches, a thread that goes round once is taken to spin. */
#define PROOF 16
/* A loop that no thread leaves in so many catches may be at work. If it only waits long, timers will do. */
#define MOST_FRUITLESS 64
/* In spinning threads that timers find, before a lifted snare is laid again. */
#define MOST_PATIENCE 1024U

/* All under the hub's lock. An entry stays after its snare is lifted, for threads that have just trapped. */
static struct cluster_snare {
    const uint8_t *branch;
    uint8_t opcode;
    unsigned credit; /* 0 if it is lifted */
    unsigned catches, fruitless;
    unsigned patience, left_to_wait;
} snares[MOST_SNARES];
static _Atomic unsigned count;
static bool forbidden;

static bool is_loaded_code(const struct coherence_mapping *mapping)
{
    return mapping->kind == COHERENCE_LOADED && mapping->protection == CODE;
}

/* A thread that runs the loop meanwhile finds the old byte or the new, and either is right. */
static bool rewrite(const uint8_t *branch, uint8_t byte)
{
    uintptr_t page = BASE_ROUND_DOWN((uintptr_t)branch, coherence_page_size);
    if (ARCH_RAW(SYS_mprotect, page, coherence_page_size, CODE | PROT_WRITE) != 0)
        return false;
    *(volatile uint8_t *)branch = byte;
    ARCH_RAW(SYS_mprotect, page, coherence_page_size, CODE);
    return true;
}

static struct cluster_snare *snare_at(const uint8_t *branch)
{
    for (unsigned i = 0; i < count; i++)
        if (snares[i].branch == branch)
            return &snares[i];
    return NULL;
}

static struct cluster_snare *snare_for(uintptr_t pc)
{
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, pc);
    if (forbidden || !mapping || !is_loaded_code(mapping))
        return NULL;
    const uint8_t *branch = arch_loop_find_branch((const uint8_t *)pc, (const uint8_t *)mapping->start,
                                                  (const uint8_t *)mapping->end);
    struct cluster_snare *snare = snare_at(branch);
    if (snare || !branch || count == MOST_SNARES)
        return snare;
    snares[count] = (struct cluster_snare){.branch = branch, .opcode = *branch};
    return &snares[count++];
}

void process_snare_lay(uintptr_t pc)
{
    if (transport_node != 0)
        return;
    transport_progress_lock();
    struct cluster_snare *snare = snare_for(pc);
    if (snare && snare->left_to_wait > 0)
        snare->left_to_wait--;
    else if (snare && rewrite(snare->branch, ARCH_LOOP_TRAP))
        snare->credit = MOST_CREDIT;
    else if (snare)
        forbidden = true;
    transport_progress_unlock();
}

static void lift(struct cluster_snare *snare)
{
    if (!rewrite(snare->branch, snare->opcode))
        freestanding_fatal(
            "cannot restore the program's code at 0x%lx: the system no longer lets it be written",
            (uintptr_t)snare->branch);
    snare->credit = snare->catches = snare->fruitless = 0;
    snare->left_to_wait = snare->patience = BASE_MIN(4 * snare->patience + 4, MOST_PATIENCE);
}

static enum process_snare_outcome pass(struct cluster_snare *snare, struct arch_context *context,
                                       bool stands_still)
{
    const uint8_t *next = arch_loop_follow_branch(snare->branch, snare->opcode, arch_context_flags(context));
    bool caught =
        (stands_still || snare->catches >= PROOF) && next <= snare->branch && transport_progress_is_crowded();
    snare->catches += caught && snare->catches < PROOF;
    arch_context_set_pc(context, (uintptr_t)next);
    if (snare->credit > 0) {
        snare->credit = caught ? BASE_MIN(snare->credit + CATCH_CREDIT, MOST_CREDIT) : snare->credit - 1;
        snare->fruitless = next > snare->branch ? 0 : snare->fruitless + caught;
        if (snare->credit == 0 || snare->fruitless == MOST_FRUITLESS)
            lift(snare);
    }
    return caught ? PROCESS_SNARE_CAUGHT : PROCESS_SNARE_PASSED;
}

enum process_snare_outcome process_snare_pass(const siginfo_t *info, struct arch_context *context,
                                              bool stands_still)
{
    if (info->si_signo != SIGSEGV || info->si_code != SI_KERNEL || count == 0)
        return PROCESS_SNARE_NONE;
    transport_progress_lock();
    struct cluster_snare *snare = snare_at((const uint8_t *)arch_context_pc(context));
    enum process_snare_outcome outcome = snare ? pass(snare, context, stands_still) : PROCESS_SNARE_NONE;
    transport_progress_unlock();
    return outcome;
}

void process_snare_lift_all(void)
{
    forbidden = true;
    for (unsigned i = 0; i < count; i++)
        if (snares[i].credit > 0)
            lift(&snares[i]);
}

void process_snare_make_way(uint64_t start, uint64_t size)
{
    transport_progress_lock();
    for (const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, start);
         mapping && mapping->start < start + size;
         mapping = coherence_map_from(&coherence_mappings, mapping->end))
        if (is_loaded_code(mapping))
            process_snare_lift_all();
    transport_progress_unlock();
}
