/* transfers TIMES OPERATION: prints the number of domains, and the transfers between them for one operation.
 * For scale.py, which runs it on the counted runtime. */
#include <omp.h>
#include <openpop.h>
#include <stdio.h>
#include <stdlib.h>

#include "caches.h"
#include "operations.h"

#pragma weak openpop_get_domain_num
#pragma weak openpop_get_num_domains

#define MOST_WORK_NS 1000

void operations_work(void)
{
    caches_work(MOST_WORK_NS);
}

static double count(const char *name, int times)
{
    uint64_t before = caches_transfers();
    operations_run(name, times);
    return (double)(caches_transfers() - before);
}

int main(int argc, char **argv)
{
    int times = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (times < 1 || !openpop_get_domain_num) {
        (void)fputs("usage: transfers TIMES OPERATION, through scale.py\n", stderr);
        return EXIT_FAILURE;
    }
#pragma omp parallel
    caches_join(omp_get_thread_num(), omp_get_num_threads(), openpop_get_domain_num());

    /* The first run fills the caches and has a loop's trial. The difference leaves out what a run does only
     * once. */
    count(argv[2], 1);
    double once = count(argv[2], 0);
    printf("%d %f\n", openpop_get_num_domains(), (count(argv[2], times) - once) / times);
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
