/* Each construct, with every node taking part in it. Needs OMP_CANCELLATION=true. */
#include "support/nodes.h"

#include <complex.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 10,
    COUNT = 60,
    SIDE = 12
};

static int threads;

static void locks(void)
{
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
    static int locked, nested;
#pragma omp parallel
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 || !omp_test_lock(&lock))
            omp_set_lock(&lock);
        int before = locked;
        nodes_note();
        locked = before + 1;
        omp_unset_lock(&lock);

        omp_set_nest_lock(&nest);
        CHECK_EQUAL(omp_test_nest_lock(&nest), 2);
        before = nested;
        omp_unset_nest_lock(&nest);
        nodes_note();
        nested = before + 1;
        omp_unset_nest_lock(&nest);
    }
    omp_destroy_lock(&lock);
    omp_destroy_nest_lock(&nest);
    CHECK(locked == ROUNDS * threads && nested == locked);
}

static void critical_and_atomic(void)
{
    int unnamed = 0, named = 0;
    long double wide = 0;
#pragma omp parallel
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp critical
        {
            int before = unnamed;
            nodes_note();
            unnamed = before + 1;
        }
#pragma omp critical(name)
        named++;
#pragma omp atomic
        wide += 1;
    }
    CHECK(unnamed == ROUNDS * threads && named == unnamed && wide == unnamed);
}

static const omp_sched_t kinds[] = {omp_sched_static, omp_sched_dynamic, omp_sched_guided};

static void ordered(void)
{
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        int next = 0;
        omp_set_schedule(kinds[kind], 2);
#pragma omp parallel for ordered schedule(runtime)
        for (int i = 0; i < COUNT; i++) {
            nodes_note();
#pragma omp ordered
            CHECK_EQUAL(next++, i);
        }
        CHECK_EQUAL(next, COUNT);
    }
}

/* Pascal's triangle: the corner is 22 choose 11. */
static void doacross(void)
{
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        int paths[SIDE][SIDE] = {0};
        omp_set_schedule(kinds[kind], 1);
#pragma omp parallel for ordered(2) schedule(runtime)
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
                paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1;
                nodes_note();
#pragma omp ordered depend(source)
            }
        CHECK_EQUAL(paths[SIDE - 1][SIDE - 1], 705432);
    }
}

static int own[3];
#pragma omp threadprivate(own)

static void single_and_copies(void)
{
    int singles = 0, sections = 0;
    own[2] = 42;
#pragma omp parallel copyin(own)
    {
        CHECK_EQUAL(own[2], 42);
        for (int round = 0; round < ROUNDS; round++) {
            int copied = -1;
#pragma omp single
            singles++;
#pragma omp single copyprivate(copied, own)
            own[0] = copied = round;
            CHECK(copied == round && own[0] == round);
#pragma omp sections reduction(+ : sections)
            {
                sections += 1;
#pragma omp section
                sections += 10;
            }
        }
        own[1] = omp_get_thread_num();
        nodes_note();
    }
#pragma omp parallel
    CHECK_EQUAL(own[1], omp_get_thread_num());
    CHECK(singles == ROUNDS && sections == 11 * ROUNDS);
}

struct extent {
    int low, high;
};

static struct extent widen(struct extent a, struct extent b)
{
    return (struct extent){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

#pragma omp declare reduction(widen                                                                          \
                              : struct extent                                                                \
                              : omp_out = widen(omp_out, omp_in)) initializer(omp_priv = omp_orig)

static void reductions(void)
{
    int sum = 0, most = 0, bits = 0, all = 1, counts[3] = {0}, last = 0, last_odd = 0;
    double product = 1;
    double complex turned = 0;
    struct extent extent = {COUNT, 0};
#pragma omp parallel for reduction(+ : sum) lastprivate(last) lastprivate(conditional : last_odd)
    for (int i = 0; i < COUNT; i++) {
        sum += last = i;
        if (i % 2 && i < COUNT / 2)
            last_odd = i;
    }
#pragma omp parallel for reduction(max : most) reduction(| : bits) reduction(&& : all) reduction(* : product) reduction(+ : turned, counts[:3]) reduction(widen : extent)
    for (int i = 0; i < COUNT; i++) {
        most = i > most ? i : most;
        bits |= i;
        all = all && i != COUNT - 1;
        product *= i % 10 ? 1 : 2;
        turned += I;
        counts[i % 3]++;
        extent = widen(extent, (struct extent){i, i});
        nodes_note();
    }
    CHECK(sum == COUNT * (COUNT - 1) / 2 && last == COUNT - 1 && last_odd == COUNT / 2 - 1);
    CHECK(most == COUNT - 1 && bits == 63 && !all && product == 64 && turned == COUNT * I);
    CHECK(counts[0] == COUNT / 3 && counts[2] == COUNT / 3 && extent.low == 0 && extent.high == COUNT - 1);
}

static void scans(void)
{
    int total = 0, upto[COUNT], before[COUNT];
#pragma omp parallel for reduction(inscan, + : total)
    for (int i = 0; i < COUNT; i++) {
        total += i;
#pragma omp scan inclusive(total)
        upto[i] = total;
    }
#pragma omp parallel for reduction(inscan, + : total)
    for (int i = 0; i < COUNT; i++) {
        before[i] = total;
        nodes_note();
#pragma omp scan exclusive(total)
        total += i;
    }
    for (int i = 0; i < COUNT; i++)
        CHECK(upto[i] == i * (i + 1) / 2 && before[i] == upto[COUNT - 1] + upto[i] - i);
}

static void task_reductions(void)
{
    int of_region = 0, of_loop = 0;
#pragma omp parallel reduction(task, + : of_region)
    {
        int of_group = 0;
#pragma omp taskgroup task_reduction(+ : of_group)
        for (int i = 0; i < ROUNDS; i++) {
#pragma omp task in_reduction(+ : of_group, of_region)
            of_group++, of_region++;
        }
        CHECK_EQUAL(of_group, ROUNDS);
#pragma omp for reduction(task, + : of_loop)
        for (int i = 0; i < COUNT; i++) {
            nodes_note();
#pragma omp task in_reduction(+ : of_loop)
            of_loop += i;
        }
    }
    CHECK(of_region == ROUNDS * threads && of_loop == COUNT * (COUNT - 1) / 2);
}

/* Only the last thread's cancellation, on the last node, can end these. */
static void cancellation(void)
{
    CHECK(omp_get_cancellation());
#pragma omp parallel
    {
        int me = omp_get_thread_num();
#pragma omp for schedule(static, 1)
        for (int i = 0; i < threads; i++) {
            nodes_note();
#pragma omp cancel for if (i == threads - 1)
            for (;;) {
#pragma omp cancellation point for
            }
        }
#pragma omp taskgroup
        {
#pragma omp task depend(out : me)
            {
#pragma omp cancel taskgroup
            }
#pragma omp task depend(in : me)
            CHECK(0);
        }
#pragma omp barrier
#pragma omp cancel parallel if (me == threads - 1)
        while (me % 2) { /* NOLINT(bugprone-infinite-loop): cancellation ends it */
#pragma omp cancellation point parallel
        }
#pragma omp barrier
        CHECK(0);
    }
}

static void nested_regions(void)
{
    int members = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel reduction(+ : members)
    for (int size = 2; size <= 3; size++) {
        int outer = omp_get_thread_num(), node = openpop_get_node_num();
#pragma omp parallel for num_threads(size) schedule(dynamic) reduction(+ : members)
        for (int i = 0; i < COUNT; i++) {
            CHECK(omp_get_num_threads() == size && omp_get_ancestor_thread_num(1) == outer);
            CHECK(openpop_get_node_num() == node);
            nodes_note();
            members++;
        }
    }
    CHECK_EQUAL(members, 2 * COUNT * threads);
}

/* The child has no other node to ask for chunks. */
static void fork_in_a_loop(void)
{
    pid_t parent = getpid();
#pragma omp parallel num_threads(openpop_get_num_nodes())
    {
        nodes_note();
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < COUNT; i++) {
            if (i != 0)
                continue;
            pid_t child = fork();
            int status = 0;
            CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
        }
        if (getpid() != parent)
            _exit(0);
    }
}

int main(void)
{
    static const struct nodes_case cases[] = {
        {"locks", locks},
        {"critical", critical_and_atomic},
        {"ordered", ordered},
        {"doacross", doacross},
        {"copies", single_and_copies},
        {"reductions", reductions},
        {"scans", scans},
        {"task reductions", task_reductions},
        {"cancellation", cancellation},
        {"nested", nested_regions},
        {"fork", fork_in_a_loop},
        {0},
    };
    threads = omp_get_max_threads();
    for (const struct nodes_case *each = cases; each->name; each++) {
        (void)fprintf(stderr, "%s\n", each->name);
        nodes_seen = 0;
        nodes_main(each->name, cases);
    }
    return 0;
}
