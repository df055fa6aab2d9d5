#include "node/linux/numa.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

#include <linux/mempolicy.h>

enum {
    MASK_WORDS = 16,
    /* The kernel reads one bit fewer than it is told. */
    MASK_BITS = MASK_WORDS * 64 + 1,
    /* Homes are kept for chunks of this size. Those that lie 1 TiB apart share an entry. */
    CHUNK = 64 << 10,
    CHUNKS = 1 << 24
};

/* 1 + each chunk's home, or 0. NULL if pages are not placed. */
static _Atomic uint8_t *homes;

static bool has_default_policy(void)
{
    int mode = -1;
    ARCH_SYSCALL(SYS_get_mempolicy, &mode);
    return mode == MPOL_DEFAULT;
}

void linux_numa_open(void)
{
    uint64_t allowed[MASK_WORDS] = {0};
    ARCH_SYSCALL(SYS_get_mempolicy, NULL, allowed, MASK_BITS, NULL, MPOL_F_MEMS_ALLOWED);
    unsigned count = 0;
    for (unsigned node = 0; node < MASK_WORDS * 64; node++)
        count += allowed[node / 64] >> node % 64 & 1;
    if (count > 1 && has_default_policy())
        homes = freestanding_map(CHUNKS);
}

static int own_node(void)
{
    unsigned node = UINT8_MAX;
    ARCH_SYSCALL(SYS_getcpu, NULL, &node);
    return node < UINT8_MAX ? (int)node : LINUX_NUMA_ANY;
}

static int home_of(uintptr_t address)
{
    return atomic_load_explicit(&homes[address / CHUNK % CHUNKS], memory_order_relaxed) - 1;
}

void linux_numa_claim(struct linux_range range)
{
    if (!homes)
        return;
    int node = own_node();
    uintptr_t end = range.start + BASE_MIN(range.size, (size_t)CHUNK * CHUNKS);
    for (uintptr_t at = BASE_ROUND_DOWN(range.start, CHUNK); at < end; at += CHUNK)
        if (home_of(at) != node)
            atomic_store_explicit(&homes[at / CHUNK % CHUNKS], (uint8_t)(node + 1), memory_order_relaxed);
}

int linux_numa_home(struct linux_range *range)
{
    if (!homes)
        return LINUX_NUMA_ANY;
    int home = home_of(range->start);
    size_t size = CHUNK - range->start % CHUNK;
    while (size < range->size && home_of(range->start + size) == home)
        size += CHUNK;
    range->size = BASE_MIN(range->size, size);
    return home;
}

int linux_numa_node_of(uintptr_t address)
{
    int node = LINUX_NUMA_ANY;
    if (homes)
        ARCH_SYSCALL(SYS_get_mempolicy, &node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR);
    return node;
}

bool linux_numa_prefer(int node)
{
    /* The thread may be one of the program's, which may have set a policy itself. */
    if (node == LINUX_NUMA_ANY || node == own_node() || !has_default_policy())
        return false;
    uint64_t mask[MASK_WORDS] = {0};
    mask[node / 64] = UINT64_C(1) << node % 64;
    return ARCH_SYSCALL(SYS_set_mempolicy, MPOL_PREFERRED, mask, MASK_BITS) == 0;
}

void linux_numa_reset(void)
{
    ARCH_SYSCALL(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
}
