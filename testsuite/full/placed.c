/* Where threads and pages are, as the kernel sees it, in the machine of support/guest.sh. One case a run,
 * named by the argument. */
#include <linux/mempolicy.h>
#include <omp.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/abi/newer.h"
#include "support/check.h"

#define CPUS 8
#define CPUS_PER_NUMA_NODE 4
#define PAGE 4096

NEWER(void *, openpop_alloc, size_t, int);
NEWER(int, openpop_get_domain_num, void);
NEWER(int, openpop_get_node_num, void);
NEWER(void, openpop_prefetch, const void *, size_t);

static const size_t sizes[] = {48, 5000, 300000, 40 << 20};

static unsigned own_mask(void)
{
    cpu_set_t set;
    CHECK_EQUAL(sched_getaffinity(0, sizeof set, &set), 0);
    unsigned mask = 0;
    for (int cpu = 0; cpu < CPUS; cpu++)
        mask |= CPU_ISSET(cpu, &set) ? 1U << cpu : 0;
    return mask;
}

static void print_masks(void)
{
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
    for (int i = 0; i < omp_get_num_threads(); i++) {
#pragma omp ordered
        printf(i ? " %02x" : "%02x", own_mask());
    }
}

/* Prints the NUMA nodes on which the threads of each of two nodes ran, as masks. */
static void print_cpus_of_nodes(void)
{
    unsigned masks[2] = {0};
#pragma omp parallel reduction(| : masks)
    for (int i = 0; i < 20; i++) {
        usleep(1000);
        masks[newer_openpop_get_node_num()] |= 1U << sched_getcpu() / CPUS_PER_NUMA_NODE;
    }
    printf("%02x %02x", masks[0], masks[1]);
}

static int numa_node_of(char *address)
{
    int node = -1;
    *(volatile char *)address = 1;
    CHECK_EQUAL(syscall(SYS_get_mempolicy, &node, NULL, 0L, address, MPOL_F_NODE | MPOL_F_ADDR), 0);
    return node;
}

/* The primary thread touches every block first, so first touch would put them all on its NUMA node. */
static void check_blocks(size_t size, int from_malloc)
{
    char *blocks[CPUS];
    int domains[CPUS];
    int homes[CPUS];
#pragma omp parallel num_threads(CPUS)
    {
        int self = omp_get_thread_num();
        blocks[self] = from_malloc ? malloc(size) : NULL;
        domains[self] = newer_openpop_get_domain_num();
        homes[self] = sched_getcpu() / CPUS_PER_NUMA_NODE;
    }
    CHECK(homes[0] != homes[CPUS - 1]);
    for (int i = 0; i < CPUS; i++) {
        char *block = from_malloc ? blocks[i] : newer_openpop_alloc(size, domains[i]);
        CHECK(block);
        for (size_t offset = 0; offset < size; offset += size / 4 + 1)
            CHECK_EQUAL(numa_node_of(block + offset), homes[i]);
    }
}

/* Nothing is bound before the first region, so an arena may begin its life on the wrong NUMA node. */
static void allocate_astray(void)
{
    cpu_set_t all, last;
    CHECK_EQUAL(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&last);
    CPU_SET(CPUS - 1, &last);
    CHECK_EQUAL(sched_setaffinity(0, sizeof last, &last), 0);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char *block = malloc(sizes[i]);
        CHECK(block && numa_node_of(block) >= 0);
        free(block);
    }
    CHECK_EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
}

static void check_memory(int from_malloc)
{
    allocate_astray();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        check_blocks(sizes[i], from_malloc);
}

static void run_on(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    CHECK_EQUAL(sched_setaffinity(0, sizeof set, &set), 0);
}

/* The origin has both NUMA nodes. Its service threads install what is prefetched, on whichever they run. */
static void check_arrivals(void)
{
    enum {
        BLOCKS = 8,
        SIZE = 128 * PAGE
    };
    /* With gaps, which keep read-ahead out of the next block. */
    static _Alignas(PAGE) volatile char blocks[BLOCKS][3 * SIZE];
    int writers = 0;
#pragma omp parallel num_threads(2) reduction(+ : writers)
    for (int i = 0; i < BLOCKS && newer_openpop_get_node_num() == 1; i++, writers++)
        memset((char *)blocks[i], 1, SIZE);
    CHECK_EQUAL(writers, BLOCKS);
    for (int i = 0; i < BLOCKS; i++) {
        run_on(i % 2 * CPUS_PER_NUMA_NODE);
        if (i < BLOCKS / 2)
            newer_openpop_prefetch((char *)blocks[i], SIZE);
        for (int at = 0; at < SIZE; at += PAGE) {
            usleep(1000);
            CHECK_EQUAL(blocks[i][at], 1);
        }
    }
    for (int i = 0; i < BLOCKS; i++)
        for (int at = 0; at < SIZE; at += 8 * PAGE)
            CHECK_EQUAL(numa_node_of((char *)&blocks[i][at]), i % 2);
}

/* Every round reads what threads all over the team wrote in the round before. */
static void print_sum(void)
{
    enum {
        COUNT = 16 * PAGE,
        ROUNDS = 4
    };
    static unsigned values[2][COUNT];
    unsigned long sum = 0;
#pragma omp parallel
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp for reduction(+ : sum)
        for (unsigned i = 0; i < COUNT; i++) {
            values[round % 2][i] = values[1 - round % 2][COUNT - 1 - i] * 31 + i;
            sum += values[round % 2][i];
        }
    }
    printf("%lu", sum);
}

int main(int count, char **arguments)
{
    CHECK_EQUAL(count, 2);
    if (strcmp(arguments[1], "masks") == 0)
        print_masks();
    else if (strcmp(arguments[1], "cpus") == 0)
        print_cpus_of_nodes();
    else if (strcmp(arguments[1], "sum") == 0)
        print_sum();
    else if (strcmp(arguments[1], "arrivals") == 0)
        check_arrivals();
    else
        check_memory(strcmp(arguments[1], "malloc") == 0);
    return 0;
}
