/* Prints what the runtime says, for scripts that compare it: icvs, cpus, bindings [fresh], display or a
 * format.
 */
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define MAX_OUTER 7
#define MAX_INNER 5

static void print_icvs(void)
{
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    /* Restoring a schedule must change nothing. */
    omp_set_schedule(kind, chunk);
    omp_get_schedule(&kind, &chunk);
    printf("threads %d dynamic %d schedule %x,%d limit %d levels %d bind %d places %d procs %d cancel %d\n",
           omp_get_max_threads(), omp_get_dynamic(), kind, chunk, omp_get_thread_limit(),
           omp_get_max_active_levels(), omp_get_proc_bind(), omp_get_num_places(), omp_get_num_procs(),
           omp_get_cancellation());
}

static void print_cpus(FILE *out)
{
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    for (int cpu = 0, count = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask))
            (void)fprintf(out, count++ ? " %d" : "%d", cpu);
}

static void describe_binding(char *line, size_t size)
{
    static _Thread_local int partition[CPU_SETSIZE];
    partition[0] = -1;
    omp_get_partition_place_nums(partition);
    FILE *out = fmemopen(line, size, "w");
    (void)fprintf(out, "place %d in %d+%d, bind %d, CPUs ", omp_get_place_num(), partition[0],
                  omp_get_partition_num_places(), omp_get_proc_bind());
    print_cpus(out);
    static _Thread_local int ids[CPU_SETSIZE];
    omp_get_place_proc_ids(omp_get_place_num(), ids);
    for (int i = 0; i < omp_get_place_num_procs(omp_get_place_num()); i++)
        (void)fprintf(out, i ? " %d" : " of %d", ids[i]);
    (void)fclose(out);
}

static void print_binding(int outer, int inner)
{
    char lines[MAX_OUTER][MAX_INNER][200] = {0};
#pragma omp parallel num_threads(outer)
#pragma omp parallel num_threads(inner)
    describe_binding(lines[omp_get_ancestor_thread_num(1)][omp_get_thread_num()], sizeof lines[0][0] - 1);
    for (int i = 0; i < outer; i++)
        for (int j = 0; j < inner; j++)
            printf("%d of %d, %d of %d: %s\n", i, outer, j, inner, lines[i][j]);
}

static void print_all_binding(int with_new_threads)
{
    omp_set_max_active_levels(2);
    for (int outer = 1; outer <= MAX_OUTER; outer++) {
        for (int inner = 1; inner <= MAX_INNER; inner++) {
            print_binding(outer, inner);
            if (with_new_threads)
                omp_pause_resource_all(omp_pause_hard);
        }
    }
}

static void display(void)
{
    static const int sizes[] = {1, 2, 2, 3};
    static volatile int regions;
    for (int i = 0; i < 4; i++) {
#pragma omp parallel num_threads(sizes[i])
#pragma omp master
        regions++;
    }
    omp_display_affinity("given %L");
    omp_display_affinity(NULL);
    omp_display_env(0);
}

int main(int count, char **arguments)
{
    const char *what = count > 1 ? arguments[1] : "";
    if (strcmp(what, "icvs") == 0) {
        print_icvs();
    } else if (strcmp(what, "cpus") == 0) {
        print_cpus(stdout);
    } else if (strcmp(what, "bindings") == 0) {
        print_all_binding(count > 2);
    } else if (strcmp(what, "display") == 0) {
        display();
    } else {
        omp_display_affinity(what);
    }
    return 0;
}
