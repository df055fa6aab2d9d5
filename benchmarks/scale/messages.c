/* messages [TIMES OPERATION]...: for scale.py, which runs it as a job. Prints a line for each operation: the
 * share of its work that was done away from the origin, then the messages that each node sent for one.
 * A message is one write to one peer, however many pages and posts it holds. */
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/job/job.h"
#include "operations.h"

#pragma weak openpop_cluster_job

static const struct job *job;
static _Thread_local long work_done;

/* The nodes share a CPU. This lets all threads advance together, as they would on their own. */
void operations_work(void)
{
    work_done++;
    sched_yield();
}

static double take_share_away(void)
{
    long all = 0, away = 0;
#pragma omp parallel reduction(+ : all, away)
    {
        all = work_done;
        away = job->migration.node() != 0 ? work_done : 0;
        work_done = 0;
    }
    return (double)away / (double)all;
}

/* Adds each node's count so far, times `sign`. */
static void add_counts(double *sums, double sign)
{
    for (unsigned node = 0; node < job->node_count; node++) {
        struct job_counters counters;
        job->metrics.counters(node, &counters);
        sums[node] += sign * (double)counters.writes;
    }
}

static void add_run(double *sums, double sign, const char *name, int times)
{
    add_counts(sums, -sign);
    operations_run(name, times);
    add_counts(sums, sign);
}

/* The first run fetches the pages and lets the job learn, and the difference leaves out what a run does only
 * once. */
static void count(const char *name, int times)
{
    static _Alignas(4096) double sums[JOB_MAX_NODES];
    memset(sums, 0, sizeof sums);
    add_run(sums, 0, name, 4);
    add_run(sums, -1, name, 1);
    add_run(sums, 1, name, 1 + times);
    printf("%f", take_share_away());
    for (unsigned node = 0; node < job->node_count; node++)
        printf(" %f", sums[node] / times);
    putchar('\n');
}

int main(int argc, char **argv)
{
    job = openpop_cluster_job ? openpop_cluster_job() : NULL;
    if (argc % 2 == 0 || !job) {
        (void)fputs("usage: openpop run -n N messages [TIMES OPERATION]...\n", stderr);
        return EXIT_FAILURE;
    }
    /* The first regions move the threads, and what they need. */
    operations_run("parallel", 4);
    for (int word = 1; word < argc; word += 2)
        count(argv[word + 1], (int)strtol(argv[word], NULL, 10));
    return EXIT_SUCCESS;
}
