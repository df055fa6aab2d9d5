/* Tasks go to idle nodes. Thieves back off after a bad theft, so each case repeats until every node has had
 * its turn: the harness ends one in which that never happens. */
#include "support/nodes.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    TASKS = 24,
    CHAINS = 8,
    STEPS = 1500000 /* a few milliseconds */
};

static uint64_t churn(uint64_t value)
{
    for (int i = 0; i < STEPS; i++)
        value = (value ^ value >> 29) * 6364136223846793005U + 1;
    nodes_note();
    return value;
}

static bool all_have_worked(void)
{
    uint64_t seen;
#pragma omp atomic read
    seen = nodes_seen;
    return __builtin_popcountll(seen) == openpop_get_num_nodes();
}

/* What each round must give. */
static uint64_t sum_serially(void)
{
    uint64_t sum = 0;
    for (int i = 0; i < TASKS; i++)
        sum += churn((uint64_t)i);
    return sum;
}

static void make_independent(uint64_t results[TASKS])
{
    for (int i = 0; i < TASKS; i++) {
#pragma omp task priority(i % 8 == 0)
        results[i] = churn((uint64_t)i);
    }
}

static void check_results(uint64_t results[TASKS], uint64_t wanted)
{
    for (int i = 0; i < TASKS; i++) {
        wanted -= results[i];
        results[i] = 0;
    }
    CHECK_EQUAL(wanted, 0);
}

static void at_a_barrier(void)
{
    uint64_t wanted = sum_serially(), results[TASKS];
#pragma omp parallel
#pragma omp single
    do {
        make_independent(results);
#pragma omp taskwait
        check_results(results, wanted);
    } while (!all_have_worked());
}

/* The last thread is on the last node. */
static void at_the_end_of_a_region(void)
{
    uint64_t wanted = sum_serially(), results[TASKS];
    nodes_seen = 0;
    do {
#pragma omp parallel
        if (omp_get_thread_num() == omp_get_num_threads() - 1)
            make_independent(results);
        check_results(results, wanted);
    } while (!all_have_worked());
}

static void advance_chains(uint64_t chains[CHAINS], uint64_t *total)
{
    for (int i = 0; i < TASKS; i++) {
        int own = i % CHAINS, other = own ^ 1;
#pragma omp task depend(inout : chains[own]) depend(in : chains[other])
        chains[own] = churn(chains[own] + chains[other] + (uint64_t)i);
    }
    for (int i = 0; i < CHAINS; i++) {
#pragma omp task depend(in : chains[i]) depend(mutexinoutset : *total)
        *total += chains[i];
    }
}

static void with_dependences(void)
{
    uint64_t wanted = 0;
    advance_chains((uint64_t[CHAINS]){0}, &wanted);
#pragma omp parallel
#pragma omp single
    do {
        uint64_t chains[CHAINS] = {0}, total = 0;
        advance_chains(chains, &total);
#pragma omp taskwait depend(in : total)
        CHECK_EQUAL(total, wanted);
#pragma omp taskwait
    } while (!all_have_worked());
}

static uint64_t sum_halves(int first, int count)
{
    if (count == 1)
        return churn((uint64_t)first);
    uint64_t low, high;
#pragma omp task shared(low)
    low = sum_halves(first, count / 2);
#pragma omp task shared(high)
    high = sum_halves(first + count / 2, count - count / 2);
#pragma omp taskwait
    return low + high;
}

static void in_a_recursion(void)
{
    uint64_t wanted = sum_serially();
#pragma omp parallel
#pragma omp single
    do
        CHECK_EQUAL(sum_halves(0, TASKS), wanted);
    while (!all_have_worked());
}

static void with_a_reduction(void)
{
    uint64_t wanted = sum_serially();
#pragma omp parallel
#pragma omp single
    do {
        uint64_t sum = 0;
#pragma omp taskloop grainsize(1) reduction(+ : sum)
        for (int i = 0; i < TASKS; i++)
            sum += churn((uint64_t)i);
        CHECK_EQUAL(sum, wanted);
    } while (!all_have_worked());
}

static void work_between_moves(int round, uint64_t results[TASKS], int *count)
{
    int me = omp_get_thread_num();
    if (me != 0)
        CHECK_EQUAL(openpop_move_to_domain(nodes_first_domain((me + round) % openpop_get_num_nodes())), 0);
#pragma omp single nowait
    make_independent(results);
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < TASKS; i++) {
#pragma omp task
#pragma omp critical
        ++*count;
    }
}

/* Each barrier both ends tasks that have changed nodes and places the team anew. Its size changes too. */
static void among_moves(void)
{
    uint64_t wanted = sum_serially(), results[TASKS];
    for (int region = 0; region < 2 || !all_have_worked(); region++) {
        int count = 0;
#pragma omp parallel num_threads(omp_get_max_threads() + region % 2)
        for (int round = 1; round <= 2; round++) {
            work_between_moves(round, results, &count);
#pragma omp barrier
#pragma omp single
            {
                check_results(results, wanted);
                CHECK_EQUAL(count, round * TASKS);
            }
        }
    }
}

/* As under libgomp, another thread runs a task whose maker meets no scheduling point, however small it is. */
static void while_the_maker_spins(void)
{
    static _Atomic int done;
#pragma omp parallel
    {
        nodes_note();
        for (int round = 1; round <= 3; round++) {
#pragma omp single
            {
#pragma omp task
                done = round;
                while (done != round)
                    continue;
            }
        }
    }
}

/* The other nodes see the one task's call, find nothing, and then leave the maker's pages alone. */
static void with_nothing_to_take(void)
{
    static int runs;
#pragma omp parallel
    {
        nodes_note();
#pragma omp masked
        {
#pragma omp task
            runs++;
#pragma omp taskwait
            for (volatile long step = 0; step < 100000000; step++)
                continue;
        }
    }
    CHECK_EQUAL(runs, 1);
}

int main(int argc, char **argv)
{
    static const struct nodes_case cases[] = {
        {"barrier", at_a_barrier},     {"end", at_the_end_of_a_region},   {"dependences", with_dependences},
        {"recursion", in_a_recursion}, {"reduction", with_a_reduction},   {"spin", while_the_maker_spins},
        {"moves", among_moves},        {"nothing", with_nothing_to_take}, {0},
    };
    CHECK_EQUAL(argc, 2);
    return nodes_main(argv[1], cases);
}
