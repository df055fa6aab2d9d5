/* Prints what a program that clang built can see of its settings. Ours must print what libomp prints. */
#include <fenv.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(value) printf("%s %ld\n", #value, (long)(value))
#define COUNT 12

static void show_schedule(void)
{
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    printf("schedule %x,%d\n", kind, chunk);
}

static void icvs(void)
{
    show_schedule();
    SHOW(omp_get_max_threads());
    SHOW(omp_get_thread_limit());
    SHOW(omp_get_max_active_levels());
    SHOW(omp_get_supported_active_levels());
    SHOW(omp_get_proc_bind());
    SHOW(omp_get_num_places());
    SHOW(omp_get_place_num());
    SHOW(omp_get_partition_num_places());
    SHOW(omp_get_place_num_procs(0));
    SHOW(omp_get_num_procs());
    SHOW(omp_get_default_device());
    SHOW(kmp_get_blocktime());
    SHOW(kmp_get_library());
    SHOW(kmp_get_stacksize_s());
}

static void team(void)
{
    char line[200];
    omp_get_affinity_format(line, sizeof line);
    puts(line);
#pragma omp parallel for ordered schedule(static, 1) private(line)
    for (int i = 0; i < 2; i++) {
        omp_capture_affinity(line, sizeof line, "%n of %N on %A, %z");
#pragma omp ordered
        omp_display_affinity(line);
    }
}

static void default_schedule(void)
{
    int owners[COUNT];
#pragma omp parallel for schedule(runtime) num_threads(3)
    for (int i = 0; i < COUNT; i++)
        owners[i] = omp_get_thread_num();
    for (int i = 0; i < COUNT; i++)
        SHOW(owners[i]);
}

static void rounding(void)
{
    int upward = 0;
    fesetround(FE_UPWARD);
#pragma omp parallel num_threads(2) reduction(+ : upward)
    {
        upward += fegetround() == FE_UPWARD;
        fesetround(FE_DOWNWARD);
    }
    SHOW(upward);
    SHOW(fegetround() == FE_UPWARD);
}

/* Each order of adding rounds differently. */
static void sums(void)
{
    for (int round = 1; round < 20; round++) {
        double sum = 0;
#pragma omp parallel num_threads(11) reduction(+ : sum)
        sum += (omp_get_thread_num() % 3 ? -1.0 : 1e5) / (round + omp_get_thread_num());
        printf("%a\n", sum);
    }
}

static void league(int teams)
{
    int threads = 0;
#pragma omp teams num_teams(teams) reduction(+ : threads)
#pragma omp parallel reduction(+ : threads)
    threads++;
    SHOW(threads);
}

static void setters(void)
{
    for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto + 1; kind++) {
        omp_set_schedule(kind, 7);
        show_schedule();
    }
    omp_set_max_active_levels(1000);
    SHOW(omp_get_max_active_levels());
    omp_set_num_teams(3);
    omp_set_num_teams(0);
    SHOW(omp_get_max_teams());
}

/* With an argument, also what a schedule or a limit in the environment would leave open. */
int main(int argc, char **argv)
{
    (void)argv;
    icvs();
    team();
    rounding();
    if (argc > 1) {
        default_schedule();
        league(1);
        league(omp_get_num_procs());
    }
    if (getenv("KMP_DETERMINISTIC_REDUCTION"))
        sums();
    setters();
    return 0;
}
