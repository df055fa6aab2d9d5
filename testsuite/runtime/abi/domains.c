/* openpop.h, on three domains of 4, 2 and 2 CPUs with the speeds 3, 1.5 and 1. */
#include "support/check.h"

#include <errno.h>
#include <omp.h>
#include <openpop.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static void describes(void)
{
    static const int cpus[] = {0, 4, 2, 2, 0};
    static const double speeds[] = {0, 3, 1.5, 1, 0};
    CHECK_EQUAL(openpop_get_num_domains(), 3);
    CHECK_EQUAL(openpop_get_num_nodes(), 1);
    CHECK_EQUAL(openpop_get_node_num(), 0);
    for (int domain = -1; domain <= 3; domain++) {
        CHECK_EQUAL(openpop_get_domain_num_procs(domain), cpus[domain + 1]);
        CHECK_EQUAL(openpop_get_domain_node(domain), cpus[domain + 1] ? 0 : -1);
        CHECK(openpop_get_domain_speed(domain) == speeds[domain + 1]);
    }
}

static void moves(void)
{
    static const int before[] = {0, 0, 0, 0, 1, 1, 2, 2};
    static const int after[] = {0, 2, 0, 0, 1, 1, 2, 2};
#pragma omp parallel num_threads(8)
    {
        int thread = omp_get_thread_num();
        CHECK_EQUAL(openpop_move_to_domain(3) + openpop_move_to_domain(-1), -2);
        if (thread == 1)
            CHECK_EQUAL(openpop_move_to_domain(2), 0);
        CHECK_EQUAL(openpop_get_domain_num(), before[thread]);
#pragma omp barrier
        CHECK_EQUAL(openpop_get_domain_num(), after[thread]);
    }
    CHECK_EQUAL(openpop_move_to_domain(1), 0);
    CHECK_EQUAL(openpop_get_domain_num(), 1);
}

static uintptr_t page_of(const void *block)
{
    return (uintptr_t)block / (uintptr_t)sysconf(_SC_PAGESIZE);
}

static void allocates(void)
{
    char *first = openpop_alloc(16, 0);
    char *second = openpop_alloc(16, 1);
    CHECK(first && second && page_of(first) != page_of(second));
    memcpy(first, "kept", 5);
    CHECK(!openpop_realloc(first, 16, 3) && errno == EINVAL);
    CHECK(!openpop_realloc(first, SIZE_MAX / 2, 1) && errno == ENOMEM);
    CHECK(!openpop_alloc(16, -1) && errno == EINVAL);
    uintptr_t old_page = page_of(first);
    first = openpop_realloc(first, 16, 1);
    CHECK(first && page_of(first) != old_page && strcmp(first, "kept") == 0);
    openpop_free(first);
    openpop_free(second);
    openpop_free(NULL);
}

int main(void)
{
    describes();
    moves();
    allocates();
    return 0;
}
