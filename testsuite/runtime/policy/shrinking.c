/* A program that thrashes until placement has put it on one node, in the way that its argument names. Prints
 * whether its team has shrunk. It asks the runtime nothing about its team. */
#include "support/nodes.h"

#include <stdatomic.h>

enum {
    PAGES = 64,
    STRIDE = 512,
    ITERATIONS = 4096,
    ROUNDS_TOGETHER = 4
};

static long counts[PAGES * STRIDE], rounds;
static _Atomic uint64_t nodes;
static int full_size, least_size = ITERATIONS;

/* Returns the team's size. */
static int run(void)
{
    int members = 0;
    nodes = 0;
#pragma omp parallel reduction(+ : members)
    {
        members++;
        nodes |= UINT64_C(1) << openpop_get_node_num();
#pragma omp for schedule(guided)
        for (int i = 0; i < ITERATIONS; i++)
#pragma omp atomic
            counts[i * 37 % PAGES * STRIDE]++;
    }
    rounds++;
    for (int page = 0; page < PAGES; page++)
        CHECK_EQUAL(counts[page * STRIDE], rounds * ITERATIONS / PAGES);
    full_size = full_size ? full_size : members;
    least_size = members < least_size ? members : least_size;
    return members;
}

static void plain(void)
{
    for (int together = 0; together < ROUNDS_TOGETHER;) {
        run();
        together = __builtin_popcountll(nodes) == 1 ? together + 1 : 0;
    }
}

static void grows_again(void)
{
    plain();
    while (run() < full_size || __builtin_popcountll(nodes) == 1)
        continue;
}

static void turned_off(void)
{
    plain();
    omp_set_dynamic(0);
    for (int round = 0; round < ROUNDS_TOGETHER; round++)
        CHECK_EQUAL(run(), full_size);
}

static void new_region(void)
{
    plain();
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    CHECK_EQUAL(members, full_size);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {{"plain", plain},
                                              {"grows_again", grows_again},
                                              {"turned_off", turned_off},
                                              {"new_region", new_region},
                                              {0}};
    nodes_run(arguments[1], cases);
    puts(least_size < full_size ? "shrunk" : "kept");
    return 0;
}
