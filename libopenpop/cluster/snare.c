#include "cluster/snare.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/driver.h"
#include "net/hub.h"
#include "os/loop.h"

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

static bool is_loaded_code(const struct dsm_mapping *mapping)
{
    return mapping->kind == DSM_LOADED && mapping->protection == CODE;
}

/* A thread that runs the loop meanwhile finds the old byte or the new, and either is right. */
static bool rewrite(const uint8_t *branch, uint8_t byte)
{
    uintptr_t page = BASE_ROUND_DOWN((uintptr_t)branch, dsm_page_size);
    if (OS_RAW(SYS_mprotect, page, dsm_page_size, CODE | PROT_WRITE) != 0)
        return false;
    *(volatile uint8_t *)branch = byte;
    OS_RAW(SYS_mprotect, page, dsm_page_size, CODE);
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
    const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, pc);
    if (forbidden || !mapping || !is_loaded_code(mapping))
        return NULL;
    const uint8_t *branch = os_loop_find_branch((const uint8_t *)pc, (const uint8_t *)mapping->start,
                                                (const uint8_t *)mapping->end);
    struct cluster_snare *snare = snare_at(branch);
    if (snare || !branch || count == MOST_SNARES)
        return snare;
    snares[count] = (struct cluster_snare){.branch = branch, .opcode = *branch};
    return &snares[count++];
}

void cluster_snare_lay(uintptr_t pc)
{
    if (net_node != 0)
        return;
    net_hub_lock();
    struct cluster_snare *snare = snare_for(pc);
    if (snare && snare->left_to_wait > 0)
        snare->left_to_wait--;
    else if (snare && rewrite(snare->branch, OS_LOOP_TRAP))
        snare->credit = MOST_CREDIT;
    else if (snare)
        forbidden = true;
    net_hub_unlock();
}

static void lift(struct cluster_snare *snare)
{
    if (!rewrite(snare->branch, snare->opcode))
        base_bare_fatal("cannot restore the program's code at 0x%lx: the system no longer lets it be written",
                        (uintptr_t)snare->branch);
    snare->credit = snare->catches = snare->fruitless = 0;
    snare->left_to_wait = snare->patience = BASE_MIN(4 * snare->patience + 4, MOST_PATIENCE);
}

static enum cluster_snare_outcome pass(struct cluster_snare *snare, struct os_context *context,
                                       bool stands_still)
{
    const uint8_t *next = os_loop_follow_branch(snare->branch, snare->opcode, os_context_flags(context));
    bool caught = (stands_still || snare->catches >= PROOF) && next <= snare->branch && net_hub_is_crowded();
    snare->catches += caught && snare->catches < PROOF;
    os_context_set_pc(context, (uintptr_t)next);
    if (snare->credit > 0) {
        snare->credit = caught ? BASE_MIN(snare->credit + CATCH_CREDIT, MOST_CREDIT) : snare->credit - 1;
        snare->fruitless = next > snare->branch ? 0 : snare->fruitless + caught;
        if (snare->credit == 0 || snare->fruitless == MOST_FRUITLESS)
            lift(snare);
    }
    return caught ? CLUSTER_SNARE_CAUGHT : CLUSTER_SNARE_PASSED;
}

enum cluster_snare_outcome cluster_snare_pass(const siginfo_t *info, struct os_context *context,
                                              bool stands_still)
{
    if (info->si_signo != SIGSEGV || info->si_code != SI_KERNEL || count == 0)
        return CLUSTER_SNARE_NONE;
    net_hub_lock();
    struct cluster_snare *snare = snare_at((const uint8_t *)os_context_pc(context));
    enum cluster_snare_outcome outcome = snare ? pass(snare, context, stands_still) : CLUSTER_SNARE_NONE;
    net_hub_unlock();
    return outcome;
}

void cluster_snare_lift_all(void)
{
    forbidden = true;
    for (unsigned i = 0; i < count; i++)
        if (snares[i].credit > 0)
            lift(&snares[i]);
}

void cluster_snare_make_way(uint64_t start, uint64_t size)
{
    net_hub_lock();
    for (const struct dsm_mapping *mapping = dsm_map_from(&dsm_mappings, start);
         mapping && mapping->start < start + size; mapping = dsm_map_from(&dsm_mappings, mapping->end))
        if (is_loaded_code(mapping))
            cluster_snare_lift_all();
    net_hub_unlock();
}
