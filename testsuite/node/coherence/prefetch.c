/* Prefetching by plans, and by the hints of openpop.h. For two threads. */
#include "support/nodes.h"

#include <sys/mman.h>

#pragma weak openpop_prefetch
#pragma weak openpop_prefetch_write
#pragma weak openpop_release

enum {
    PAGE = 4096,
    WORDS = PAGE / sizeof(long),
    PAGES = 64,
    ROUNDS = 200
};

static _Alignas(PAGE) long arrays[2][PAGES][WORDS];

/* Every other page. Each thread reads what the other wrote before. */
static void exchange(int round)
{
    int half = PAGES / 2, own = omp_get_thread_num() * half, other = half - own;
    for (int page = 0; page < half; page += 2) {
        CHECK_EQUAL(arrays[round % 2][other + page][0], round);
        arrays[1 - round % 2][own + page][0] = round + 1;
    }
}

static void regions(void)
{
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel
        exchange(round);
    }
#pragma omp parallel
    nodes_note();
}

static void barriers(void)
{
#pragma omp parallel
    {
        for (int round = 0; round < ROUNDS; round++) {
            exchange(round);
#pragma omp barrier
        }
        nodes_note();
    }
}

/* The threads divide a grid by planes and then by rows, so half of it moves twice in each step. */
static void sweep(int steps)
{
    enum {
        PLANES = 32,
        ROWS = 32
    };
    static _Alignas(PAGE) long grid[PLANES][ROWS][WORDS];
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int plane = 0; plane < PLANES; plane++)
            for (int row = 0; row < ROWS; row++)
                CHECK_EQUAL(grid[plane][row][0]++, 2 * step);
#pragma omp parallel for
        for (int row = 0; row < ROWS; row++)
            for (int plane = 0; plane < PLANES; plane++)
                CHECK_EQUAL(grid[plane][row][0]++, 2 * step + 1);
    }
#pragma omp parallel
    nodes_note();
}

static void few_sweeps(void)
{
    sweep(10);
}

static void many_sweeps(void)
{
    sweep(50);
}

/* Each comes back only when the other node has dealt with all that was sent before. */
static void meet_thrice(void)
{
    for (int i = 0; i < 3; i++) {
#pragma omp barrier
    }
}

static void add_to_every_other_page(long (*pages)[WORDS], int count, long before, long more)
{
    for (int page = 0; page < count; page += 2) {
        CHECK_EQUAL(pages[page][0], before);
        if (more)
            pages[page][0] += more;
    }
}

/* Without its hint, each of the three passes would fault 200 times. */
static void hints(void)
{
    static _Alignas(PAGE) long pages[400][WORDS];
    memset(pages, 0, sizeof pages);
#pragma omp parallel
    {
        int away = omp_get_thread_num() == 1;
        if (away)
            openpop_prefetch(pages, sizeof pages);
        meet_thrice();
        add_to_every_other_page(pages, 400 * away, 0, 0);
        if (away)
            openpop_prefetch_write(pages, sizeof pages);
        meet_thrice();
        add_to_every_other_page(pages, 400 * away, 0, 1);
        openpop_release(pages, sizeof pages);
        meet_thrice();
        nodes_note();
    }
    add_to_every_other_page(pages, 400, 1, 1);
}

/* Holes, guard pages, the whole address space, and a mapping that goes while its pages are on their way. */
static void wild_hints(void)
{
    size_t size = (size_t)2000 * PAGE;
#pragma omp parallel
    {
        char *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(block != MAP_FAILED);
        memset(block, 7, size);
        CHECK(mprotect(block + PAGE, PAGE, PROT_NONE) == 0 && munmap(block + 3L * PAGE, PAGE) == 0);
        openpop_release(block, size);
        openpop_prefetch(block, size);
        openpop_prefetch_write(NULL, SIZE_MAX);
        openpop_prefetch(block, SIZE_MAX);
        openpop_release(NULL, SIZE_MAX);
        openpop_prefetch((void *)UINTPTR_MAX, 2);
        openpop_release((void *)UINTPTR_MAX, 2);
        openpop_prefetch(NULL, 0);
        CHECK(block[0] == 7 && block[size - 1] == 7);
        CHECK(munmap(block, 3L * PAGE) == 0 && munmap(block + 4L * PAGE, size - 4L * PAGE) == 0);
        nodes_note();
    }
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {{"regions", regions},
                                              {"barriers", barriers},
                                              {"few_sweeps", few_sweeps},
                                              {"many_sweeps", many_sweeps},
                                              {"hints", hints},
                                              {"wild_hints", wild_hints},
                                              {0}};
    return nodes_main(arguments[1], cases);
}
