/* One view of the job's CPUs: masks, the current CPU and the counts of libc. */
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "cases.h"

static cpu_set_t all;
static pthread_t team[TEAM];

static cpu_set_t mask_of(pthread_t thread)
{
    cpu_set_t mask;
    CHECK_EQUAL(pthread_getaffinity_np(thread, sizeof mask, &mask), 0);
    return mask;
}

static cpu_set_t only(int cpu)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(cpu, &mask);
    return mask;
}

static void *check_mask(void *wanted)
{
    cpu_set_t mask = mask_of(pthread_self());
    unsigned cpu = CPU_SETSIZE;
    CHECK(CPU_EQUAL(&mask, (cpu_set_t *)wanted) && CPU_ISSET(sched_getcpu(), &mask));
    CHECK(syscall(SYS_getcpu, &cpu, NULL, NULL) == 0 && CPU_ISSET(cpu, &mask));
    return NULL;
}

static void counts(void)
{
    static int cpus[TEAM], homes[TEAM];
    int me = omp_get_thread_num();
    check_mask(&all);
    CHECK_EQUAL(CPU_COUNT(&all), omp_get_num_procs());
    CHECK(CPU_COUNT(&all) >= nodes && get_nprocs() >= CPU_COUNT(&all));
    CHECK(sysconf(_SC_NPROCESSORS_CONF) >= sysconf(_SC_NPROCESSORS_ONLN));
    cpus[me] = sched_getcpu();
    homes[me] = node_now();
    BARRIER();
    for (int other = 0; other < TEAM; other++)
        CHECK(homes[other] == homes[me] || cpus[other] != cpus[me]);
}

/* Each thread takes each CPU, its own node's or not, and so do the threads that it makes. */
static void pinning(void)
{
    for (int cpu = 0, tried = 0; cpu < CPU_SETSIZE && tried < 8; cpu++) {
        cpu_set_t mask = only(cpu);
        pthread_attr_t attributes;
        pthread_t child;
        if (!CPU_ISSET(cpu, &all))
            continue;
        tried++;
        CHECK(pthread_attr_init(&attributes) == 0 &&
              pthread_attr_setaffinity_np(&attributes, sizeof mask, &mask) == 0);
        CHECK(pthread_create(&child, &attributes, check_mask, &mask) == 0 && pthread_join(child, NULL) == 0);
        CHECK_EQUAL(sched_setaffinity(0, sizeof mask, &mask), 0);
        check_mask(&mask);
        CHECK(pthread_create(&child, NULL, check_mask, &mask) == 0 && pthread_join(child, NULL) == 0);
    }
    CHECK_EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
    check_mask(&all);
    check_node();
}

static int cpu_in_kernel(void)
{
    char line[256];
    int cpu = -1;
    FILE *status = fopen("/proc/thread-self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "Cpus_allowed_list:", strlen("Cpus_allowed_list:")) == 0)
            cpu = (int)strtol(strchr(line, ':') + 1, NULL, 10);
    CHECK_EQUAL(fclose(status), 0);
    return cpu;
}

/* With a CPU for each node, the job's numbers are this machine's. */
static void pinned_apart(void)
{
    AT_HOME for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    {
        cpu_set_t mask = only(cpu);
        if (!CPU_ISSET(cpu, &all))
            continue;
        CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0 && cpu_in_kernel() == cpu);
    }
    AT_HOME CHECK_EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
}

static void pinning_another(void)
{
    static cpu_set_t mask;
    team[omp_get_thread_num()] = pthread_self();
    AT_HOME mask = only(sched_getcpu());
    BETWEEN CHECK_EQUAL(pthread_setaffinity_np(team[LAST], sizeof mask, &mask), 0);
    AWAY check_mask(&mask), CHECK_EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
    AT_HOME mask = mask_of(team[LAST]), CHECK(CPU_EQUAL(&mask, &all));
}

static void errors(void)
{
    cpu_set_t none;
    CPU_ZERO(&none);
    CHECK_ERROR(sched_setaffinity(0, sizeof none, &none), EINVAL);
    CHECK_ERROR(sched_getaffinity(0, 4, &none), EINVAL);
    CHECK_ERROR(syscall(SYS_sched_getaffinity, 0, sizeof none, 8L), EFAULT);
    check_mask(&all);
}

/* Under OMP_PLACES=threads, as under libgomp, a thread sees its place. */
static void places(void)
{
    static int cpus[TEAM];
    cpu_set_t mask = only(cpus[omp_get_thread_num()] = sched_getcpu());
    check_mask(&mask);
    int listed = -1;
    CHECK_EQUAL(omp_get_place_num_procs(omp_get_place_num()), 1);
    omp_get_place_proc_ids(omp_get_place_num(), &listed);
    CHECK_EQUAL(listed, sched_getcpu());
    char text[16];
    omp_capture_affinity(text, sizeof text, "%A");
    CHECK_EQUAL(strtol(text, NULL, 10), listed);
    AT_HOME CHECK(nodes == 1 || cpus[0] != cpus[LAST]);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(counts), CASE(pinning),      CASE(pinning_another),
                                             CASE(errors), NAMED_CASE(places), NAMED_CASE(pinned_apart)};
    all = mask_of(pthread_self());
    return RUN_CASES(cases);
}
