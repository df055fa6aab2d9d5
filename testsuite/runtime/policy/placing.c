/* Programs that thrash until placement `auto` has put all their threads on the node that the second
 * argument names. None ends otherwise. On a loaded machine the team may pass through other nodes first. */
#include "support/nodes.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* Several times what earns a region a placement of its own. */
#define LONG_REGION_S 0.3

enum {
    PAGES = 64,
    STRIDE = 512,
    MOST_THREADS = 64
};

static long counts[PAGES * STRIDE], rounds;
/* The runtime's own threads get a copy too, and must have room for it. */
__attribute__((used)) static _Thread_local char ballast[9 << 20];
static _Atomic int places[MOST_THREADS];
static _Atomic bool over;
static int wanted_node;

static void fight(void)
{
    for (int page = 0; page < PAGES; page++)
#pragma omp atomic
        counts[page * 37 % PAGES * STRIDE]++;
#pragma omp atomic
    rounds++;
    places[omp_get_thread_num()] = openpop_get_node_num() + 1;
}

static bool together(int threads)
{
    for (int i = 0; i < threads; i++)
        if (places[i] != wanted_node + 1)
            return false;
    return true;
}

static void check_counts(void)
{
    for (int page = 0; page < PAGES; page++)
        CHECK_EQUAL(counts[page * STRIDE], rounds);
    printf("%d\n", places[0] - 1);
}

static void between_regions(void)
{
    do {
#pragma omp parallel
        fight();
    } while (!together(omp_get_max_threads()));
    check_counts();
}

/* Every region begins with a loop, so its probe takes the hardware counters from the governor at once. */
static void after_probes(void)
{
    do {
#pragma omp parallel
        {
#pragma omp for schedule(runtime)
            for (int i = 0; i < 100; i++)
                fight();
            fight();
        }
    } while (!together(omp_get_max_threads()));
    check_counts();
}

static void at_barriers(void)
{
#pragma omp parallel
    while (!over) {
        fight();
#pragma omp barrier
#pragma omp single
        over = together(omp_get_num_threads());
    }
    check_counts();
}

static void without_barriers(void)
{
#pragma omp parallel
    while (!over) {
        fight();
        if (together(omp_get_num_threads()))
            over = true;
    }
    check_counts();
}

/* A thread that is migrated by force in a dynamic loop takes its further chunks from where it is. */
static void within_a_loop(void)
{
    enum {
        CHUNKS = 20000,
        STREAK = 100
    };
    static int runs[2][CHUNKS];
    fight();
#pragma omp parallel num_threads(2)
    for (int loop = 0, streak = 0; loop < 2; loop++) {
#pragma omp for schedule(monotonic : dynamic) nowait
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            streak = openpop_get_node_num() == 0 ? streak + 1 : 0;
            runs[loop][chunk]++;
            if (streak >= STREAK)
                over = true;
            while (!over && (omp_get_thread_num() == 0 || openpop_get_node_num() != 0))
                fight();
        }
    }
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        CHECK(runs[0][chunk] == 1 && runs[1][chunk] == 1);
    check_counts();
}

/* Ends once all but thread 0 have left the origin, where they were together. There is no barrier. */
static void forced_by_speed(void)
{
    between_regions();
    static _Atomic int away;
#pragma omp parallel
    {
        int size = omp_get_num_threads();
        while (away < size - 1 && (omp_get_thread_num() == 0 || openpop_get_node_num() == 0))
            continue;
        away += omp_get_thread_num() != 0;
    }
}

/* Once together, the threads compute apart, with no barrier, until they have been spread again. */
static void changing_phase(void)
{
    static _Atomic bool gathered;
#pragma omp parallel
    {
        while (!gathered) {
            fight();
            if (together(omp_get_num_threads()))
                gathered = true;
        }
        while (!over)
            if (openpop_get_node_num() != 0)
                over = true;
    }
    check_counts();
}

/* They share a CPU by now, and each would spin for a whole time slice at every turn: minutes in all. */
static void spinning(void)
{
    static _Atomic int turn;
    between_regions();
#pragma omp parallel
    for (int mine = omp_get_thread_num(), size = omp_get_num_threads(); mine < 40000; mine += size) {
        while (atomic_load_explicit(&turn, memory_order_acquire) != mine)
            continue;
        atomic_store_explicit(&turn, mine + 1, memory_order_release);
    }
}

/* From a faster node, ends once its system calls have taken it to the origin. */
static void calling(void)
{
    between_regions();
    while (openpop_get_node_num() != 0)
        CHECK(getppid() > 0);
}

/* Calls a region that thrashes and one that computes in turn, until each has had the nodes that suit it. */
static void two_regions(void)
{
    for (bool fought_together = false, computed_apart = false; !(fought_together && computed_apart);) {
        fought_together = true;
#pragma omp parallel reduction(&& : fought_together)
        for (double end = omp_get_wtime() + LONG_REGION_S; omp_get_wtime() < end;) {
            fight();
            fought_together = fought_together && openpop_get_node_num() == 0;
        }
        computed_apart = false; /* NOLINT(clang-analyzer-deadcode.DeadStores): the reduction reads it */
#pragma omp parallel reduction(|| : computed_apart)
        {
            for (double end = omp_get_wtime() + LONG_REGION_S; omp_get_wtime() < end;)
                for (volatile long i = 0; i < 1000000; i++)
                    continue;
            computed_apart = openpop_get_node_num() != 0;
        }
    }
    check_counts();
}

static void check_place(int wanted)
{
    int place = omp_get_place_num(), ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
    CHECK_EQUAL(place, wanted);
    cpu_set_t cpus;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    CHECK_EQUAL(CPU_COUNT(&cpus), count);
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; i++)
        CHECK(CPU_ISSET(ids[i], &cpus));
}

/* Threads that have left their places' nodes keep their places and CPUs. */
static void with_places(void)
{
    static int first[MOST_THREADS];
#pragma omp parallel
    check_place(first[omp_get_thread_num()] = omp_get_place_num());
    between_regions();
    omp_set_max_active_levels(2);
#pragma omp parallel
    {
        int place = first[omp_get_thread_num()];
        check_place(place);
#pragma omp parallel num_threads(2) proc_bind(master)
        check_place(place);
    }
}

/* The outer team meets no barrier, while each of its members leads a team that meets many. */
static void nested(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        int outer = omp_get_thread_num(), streak = 0;
        bool done = false;
#pragma omp parallel num_threads(2)
        while (!done) {
            for (int page = 0; page < PAGES; page++)
#pragma omp atomic
                counts[page * STRIDE + 1]++;
#pragma omp barrier
#pragma omp single
            {
                /* A team that was only migrated by force would be back on its old node after the barrier. */
                streak = openpop_get_node_num() == 0 ? streak + 1 : 0;
                if (outer == 1 && streak == 2000)
                    over = true;
                done = over;
            }
        }
    }
    puts("0");
}

/* Thread 0 waits at the join, so only the other thread's own calls can tell it of the forced migration. */
static void only_calls(void)
{
#pragma omp parallel num_threads(2)
    {
        fight();
        while (openpop_get_node_num() != 0)
            CHECK(getppid() > 0);
    }
    puts("0");
}

/* With several threads a node, a critical section goes through a queue on the thread's first node. */
static void in_critical(void)
{
    enum {
        STREAK = 100
    };
#pragma omp parallel num_threads(4)
    for (int streak = 0; streak < STREAK;) {
#pragma omp critical
        {
            fight();
            streak = openpop_get_node_num() == 0 && together(4) ? streak + 1 : 0;
            over = over || (streak == STREAK && omp_get_thread_num() == 3);
            streak = over ? STREAK : streak % STREAK;
        }
    }
    check_counts();
}

static void large_team(void)
{
    int away = 0;
#pragma omp parallel num_threads(2 * omp_get_num_procs() + 20) reduction(+ : away)
    away += openpop_get_node_num() != 0;
    printf("%d\n", away);
}

int main(int count, char **arguments)
{
    CHECK_EQUAL(count, 3);
    wanted_node = (int)strtol(arguments[2], NULL, 10);
    static const struct nodes_case cases[] = {{"between_regions", between_regions},
                                              {"after_probes", after_probes},
                                              {"at_barriers", at_barriers},
                                              {"without_barriers", without_barriers},
                                              {"changing_phase", changing_phase},
                                              {"spinning", spinning},
                                              {"calling", calling},
                                              {"within_a_loop", within_a_loop},
                                              {"forced_by_speed", forced_by_speed},
                                              {"two_regions", two_regions},
                                              {"with_places", with_places},
                                              {"nested", nested},
                                              {"in_critical", in_critical},
                                              {"only_calls", only_calls},
                                              {"large_team", large_team},
                                              {0}};
    nodes_run(arguments[1], cases);
    return 0;
}
