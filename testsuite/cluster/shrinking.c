/* A program that thrashes until placement has put it on one node, and meanwhile does what its argument names.
 * Prints whether its team has shrunk. It counts its members in a way that the runtime cannot see. */
#include "cluster/nodes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#pragma weak openpop_get_domain_num_procs

enum {
    PAGES = 64,
    STRIDE = 512,
    ITERATIONS = 4096,
    ROUNDS_TOGETHER = 4
};

void *__kmpc_threadprivate_cached(void *, int32_t, void *, size_t, void **) __attribute__((weak));

void __kmpc_for_static_init_4(const void *, int32_t, int32_t, int32_t *, int32_t *, int32_t *, int32_t *,
                              int32_t, int32_t) __attribute__((weak));

#ifdef THREADPRIVATE
int kept;
#pragma omp threadprivate(kept)
#endif

static long counts[PAGES * STRIDE], rounds;
static _Atomic uint64_t nodes;
static _Atomic int members, answer;
static int (*question)(void);
static int full_size, least_size = ITERATIONS;

static void step(int iteration)
{
#pragma omp atomic
    counts[iteration * 37 % PAGES * STRIDE]++;
}

static void join_in(void)
{
    members++;
    nodes |= UINT64_C(1) << openpop_get_node_num();
    if (question)
        answer = question();
}

static void static_region(void)
{
#pragma omp parallel
    {
        join_in();
#pragma omp for
        for (int i = 0; i < ITERATIONS; i++)
            step(i);
    }
}

static void guided_region(void)
{
#pragma omp parallel
    {
        join_in();
#pragma omp for schedule(guided)
        for (int i = 0; i < ITERATIONS; i++)
            step(i);
    }
}

static int job_cpus(void)
{
    int cpus = 0;
    for (int domain = 0; domain < openpop_get_num_domains(); domain++)
        cpus += openpop_get_domain_num_procs(domain);
    return cpus;
}

static void clause_region(void)
{
#pragma omp parallel num_threads(job_cpus())
    {
        join_in();
#pragma omp for schedule(guided)
        for (int i = 0; i < ITERATIONS; i++)
            step(i);
    }
}

/* Returns the team's size. */
static int run(void (*region)(void))
{
    nodes = 0;
    members = 0;
    region();
    rounds++;
    for (int page = 0; page < PAGES; page++)
        CHECK_EQUAL(counts[page * STRIDE], rounds * ITERATIONS / PAGES);
    full_size = full_size ? full_size : members;
    least_size = members < least_size ? members : least_size;
    return members;
}

static void fall_back(void (*region)(void))
{
    for (int together = 0; together < ROUNDS_TOGETHER;) {
        run(region);
        together = __builtin_popcountll(nodes) == 1 ? together + 1 : 0;
    }
}

static void plain(void)
{
    fall_back(guided_region);
}

static void static_loop(void)
{
    fall_back(static_region);
}

static void clause(void)
{
    fall_back(clause_region);
}

static int count_threads(void)
{
    int count = 0;
#pragma omp parallel reduction(+ : count)
    count++;
    return count;
}

static void counting(void)
{
    full_size = count_threads();
    plain();
}

static void max_threads(void)
{
    full_size = omp_get_max_threads();
    plain();
}

static void num_procs(void)
{
    full_size = omp_get_num_procs();
    plain();
}

static void set_threads(void)
{
    omp_set_num_threads(job_cpus());
    plain();
}

static void *fork_elsewhere(void *unused)
{
    guided_region();
    return unused;
}

static void other_thread(void)
{
    pthread_t thread;
    run(guided_region);
    CHECK_EQUAL(pthread_create(&thread, NULL, fork_elsewhere, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    rounds++;
    plain();
}

static void clang_threadprivate(void)
{
    static int variable;
    static void *cache;
    CHECK(__kmpc_threadprivate_cached(NULL, 0, &variable, sizeof variable, &cache));
    plain();
}

/* As clang begins two sections. */
static void clang_sections(void)
{
    static const int32_t location[6] = {0, 0x402};
#pragma omp parallel
    {
        int32_t has_last = 0, first = 0, last = 1, stride = 1;
        __kmpc_for_static_init_4(location, 0, 34, &has_last, &first, &last, &stride, 1, 1);
    }
    plain();
}

#define ASKING(name, expression)                                                                             \
    static int ask_##name(void)                                                                              \
    {                                                                                                        \
        volatile int result = (expression);                                                                  \
        return result;                                                                                       \
    }                                                                                                        \
    static void name(void)                                                                                   \
    {                                                                                                        \
        question = ask_##name;                                                                               \
        plain();                                                                                             \
    }

ASKING(num_threads, omp_get_num_threads())
ASKING(thread_num, omp_get_thread_num())
ASKING(own_split, ITERATIONS / omp_get_num_threads() * omp_get_thread_num())
ASKING(team_size, omp_get_team_size(1))
ASKING(ancestor, omp_get_ancestor_thread_num(1))
ASKING(in_parallel, omp_in_parallel())
ASKING(active_level, omp_get_active_level())
ASKING(affinity, (int)omp_capture_affinity(NULL, 0, "%N"))
ASKING(nested, count_threads())

static void grows_again(void)
{
    plain();
    while (run(guided_region) < full_size || __builtin_popcountll(nodes) == 1)
        continue;
}

/* The program has not seen the small team, so it gets the whole one back. */
static void asks_between(void)
{
    plain();
    CHECK_EQUAL(omp_get_max_threads(), full_size);
    for (int round = 0; round < ROUNDS_TOGETHER; round++)
        CHECK_EQUAL(run(guided_region), full_size);
}

/* Whichever size it is told then stays, even for a region that is new. */
static void asks_within(void)
{
    plain();
    question = ask_num_threads;
    int size = run(guided_region);
    CHECK_EQUAL(answer, size);
    CHECK_EQUAL(omp_get_max_threads(), size);
    CHECK_EQUAL(count_threads(), size);
}

static void new_region(void)
{
    plain();
    CHECK_EQUAL(count_threads(), full_size);
}

#define CASE(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {
        CASE(plain),          CASE(static_loop),  CASE(clause),
        CASE(counting),       CASE(max_threads),  CASE(num_procs),
        CASE(set_threads),    CASE(other_thread), CASE(clang_threadprivate),
        CASE(clang_sections), CASE(num_threads),  CASE(thread_num),
        CASE(own_split),      CASE(team_size),    CASE(ancestor),
        CASE(in_parallel),    CASE(active_level), CASE(affinity),
        CASE(nested),         CASE(grows_again),  CASE(asks_between),
        CASE(asks_within),    CASE(new_region),   {0}};
    nodes_run(arguments[1], cases);
    puts(least_size < full_size ? "shrunk" : "kept");
    return 0;
}
