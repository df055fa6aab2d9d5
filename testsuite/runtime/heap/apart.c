/* On two domains and with libopenpop-malloc.so, threads that swap blocks still get pages of their own domain.
 */
#include "runtime/abi/newer.h"
#include "support/check.h"

#include <omp.h>
#include <stdint.h>
#include <unistd.h>

NEWER(int, openpop_get_domain_num, void);
NEWER(void *, openpop_alloc, size_t, int);

enum {
    THREADS = 4,
    BLOCKS = 300,
    ROUNDS = 5
};

static void *blocks[THREADS][BLOCKS];
static int domains[THREADS];

static void check_apart(int one, int other)
{
    uintptr_t page = (uintptr_t)getpagesize();
    for (int i = 0; i < BLOCKS; i++)
        for (int j = 0; j < BLOCKS; j++)
            CHECK((uintptr_t)blocks[one][i] / page != (uintptr_t)blocks[other][j] / page);
}

int main(void)
{
#pragma omp parallel num_threads(THREADS)
    for (int round = 0; round < ROUNDS; round++) {
        int self = omp_get_thread_num();
        int other = THREADS - 1 - self;
        domains[self] = newer_openpop_get_domain_num();
        for (int i = 0; i < BLOCKS; i++)
            blocks[self][i] = i % 2 ? malloc(40) : newer_openpop_alloc(40, domains[self]);
#pragma omp barrier
        CHECK(domains[self] != domains[other]);
        check_apart(self, other);
#pragma omp barrier
        /* There is one heap, so free takes both kinds. */
        for (int i = 0; i < BLOCKS; i++)
            free(blocks[other][i]);
#pragma omp barrier
    }
    return EXIT_SUCCESS;
}
