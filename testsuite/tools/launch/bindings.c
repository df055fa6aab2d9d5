/* Prints a line for each thread of a team: its number, node and domain, then the CPUs of its place, or else
 * those that it may run on. */
#include <omp.h>
#include <openpop.h>
#include <sched.h>
#include <stdio.h>

#pragma weak openpop_get_domain_num
#pragma weak openpop_get_node_num

static void print_cpus(void)
{
    static int ids[CPU_SETSIZE];
    int place = omp_get_place_num(), count = 0;
    cpu_set_t mask;
    if (place >= 0) {
        count = omp_get_place_num_procs(place);
        omp_get_place_proc_ids(place, ids);
    } else if (sched_getaffinity(0, sizeof mask, &mask) == 0) {
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &mask))
                ids[count++] = cpu;
    }
    for (int i = 0; i < count; i++)
        printf(" %d", ids[i]);
}

int main(void)
{
#pragma omp parallel
    {
        int node = openpop_get_node_num();
#pragma omp critical
        {
            printf("%d %d %d", omp_get_thread_num(), node, openpop_get_domain_num());
            print_cpus();
            putchar('\n');
        }
    }
    return 0;
}
