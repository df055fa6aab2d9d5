/* Which shared memory gets huge pages, as the origin's kernel reports it. */
#include "support/nodes.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096L
#define BLOCK (2L << 20)
#define SIZE (8 * BLOCK)

static long huge_size(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    long size = -1;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, "AnonHugePages:", 14) == 0)
            size = strtol(line + 14, NULL, 10) * 1024;
    CHECK(fclose(file) == 0 && size >= 0);
    return size;
}

/* The other node writes the first `size` bytes. That shares the mapping. */
static void write_away(char *area, long size, int value)
{
#pragma omp parallel num_threads(2)
    {
        if (openpop_get_node_num() == 1)
            memset(area, value, (size_t)size);
        nodes_note();
    }
}

static char *map(int advice)
{
    char *area = mmap(NULL, SIZE + BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && madvise(area, SIZE + BLOCK, advice) == 0);
    area += -(uintptr_t)area % BLOCK;
    for (long at = 0; at < SIZE; at += SIZE - PAGE)
        write_away(area + at, 1, 0);
    return area;
}

static void count_up(char *area)
{
    for (long at = 0; at < SIZE; at += PAGE)
        __atomic_fetch_add(&area[at], 1, __ATOMIC_RELAXED);
}

static void sweep(void)
{
    char *refused = map(MADV_NOHUGEPAGE), *plain = map(MADV_NORMAL);
    long before = huge_size();
    count_up(refused);
    CHECK(huge_size() - before < SIZE / 2);
    before = huge_size();
    count_up(plain);
    CHECK(huge_size() - before >= SIZE / 2);
}

static void scattered(void)
{
    char *advised = map(MADV_HUGEPAGE);
    long before = huge_size();
    for (long block = 0; block < 8; block++)
        advised[block * 3 % 8 * BLOCK + (block * block * 7 + 5) * PAGE] = 1;
    CHECK(huge_size() - before >= SIZE / 2);
}

static void settled(void)
{
    char *area = map(MADV_NORMAL);
    write_away(area, SIZE, 1);
    long before = huge_size();
    count_up(area);
    for (int tries = 0; huge_size() - before < SIZE / 2; tries++)
        CHECK(tries < 600 && usleep(100000) == 0);
    /* Single pages leave the huge ones, and come back. */
    for (long at = 5 * PAGE; at < SIZE; at += BLOCK)
        write_away(area + at, 1, 7);
    for (long at = 0; at < SIZE; at += PAGE)
        CHECK(area[at] == (at % BLOCK == 5 * PAGE ? 7 : 2) && area[at + 1] == 1);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {
        {"sweep", sweep}, {"scattered", scattered}, {"settled", settled}, {0}};
    return nodes_main(arguments[1], cases);
}
