/* The routines in a job, which team/fake_job.c plays inside this process. */
#include "support/check.h"
#include "support/fake_job.h"

#include <omp.h>
#include <openpop.h>

/* Two on each node, which its domains share. */
#define DISTINCT_CPUS 6

int main(void)
{
    CHECK_EQUAL(openpop_get_num_nodes(), FAKE_NODES);
    CHECK_EQUAL(openpop_get_num_domains(), FAKE_DOMAINS);
    CHECK_EQUAL(openpop_get_domain_node(4), 1);
    CHECK_EQUAL(omp_get_num_procs(), DISTINCT_CPUS);
    CHECK_EQUAL(omp_get_max_threads(), DISTINCT_CPUS);

    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    CHECK_EQUAL(kind, omp_sched_auto);
    omp_set_schedule(omp_sched_guided, 7);
    omp_set_schedule(kind, chunk);
    omp_get_schedule(&kind, &chunk);
    /* HetProbe's; a plain auto would have kept the 7. */
    CHECK_EQUAL(chunk, 0);

#pragma omp parallel num_threads(FAKE_NODES)
    {
        int thread = omp_get_thread_num();
        CHECK_EQUAL(openpop_get_node_num(), thread);
        CHECK_EQUAL(openpop_get_domain_node(openpop_get_domain_num()), thread);
        CHECK_EQUAL(openpop_move_to_domain(FAKE_DOMAINS - 1), thread == 0 ? -1 : 0);
#pragma omp barrier
        CHECK_EQUAL(openpop_get_node_num(), thread == 0 ? 0 : FAKE_NODES - 1);
    }
    return 0;
}
