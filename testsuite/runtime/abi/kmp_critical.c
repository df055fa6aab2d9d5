/* Built once by GCC and once by clang, into one program: sections of one name exclude each other, sections of
 * different names do not, and a lock serves both. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/check.h"

#define ROUNDS 200

typedef void guard(void (*body)(void));

struct half {
    guard *unnamed;
    guard *named;
    guard *locked;
    guard *apart;
};

extern const struct half by_gcc, by_clang;
extern omp_nest_lock_t lock;

static void unnamed(void (*body)(void))
{
#pragma omp critical
    body();
}

static void named(void (*body)(void))
{
#pragma omp critical(ledger)
    body();
}

static void locked(void (*body)(void))
{
    omp_set_nest_lock(&lock);
    body();
    omp_unset_nest_lock(&lock);
}

#ifndef __clang__
static void apart(void (*body)(void))
{
#pragma omp critical(left)
    body();
}

const struct half by_gcc = {unnamed, named, locked, apart};
#else
static void apart(void (*body)(void))
{
#pragma omp critical(right)
    body();
}

const struct half by_clang = {unnamed, named, locked, apart};
omp_nest_lock_t lock;

static volatile int count;
static atomic_int inside;

static void add_slowly(void)
{
    int before = count;
    sched_yield();
    count = before + 1;
}

/* `first` has its section to itself before `second` is ever used. */
static void exclude(guard *first, guard *second)
{
    first(add_slowly);
#pragma omp parallel num_threads(4)
    for (int round = 0; round < ROUNDS; round++)
        (omp_get_thread_num() % 2 ? first : second)(add_slowly);
    CHECK_EQUAL(count, 1 + 4 * ROUNDS);
    count = 0;
}

static void meet(void)
{
    for (inside++; inside % 2;)
        sched_yield();
}

static void overlap(guard *first, guard *second)
{
#pragma omp parallel num_threads(2)
    (omp_get_thread_num() ? first : second)(meet);
}

static void call_gccs_unnamed(void)
{
    by_gcc.unnamed(add_slowly);
}

static guard *inner;

static void enter_in_a_team(void)
{
#pragma omp parallel num_threads(3)
    inner(add_slowly);
}

static void around_a_team(guard *outer, guard *in_team)
{
    inner = in_team;
    outer(enter_in_a_team);
    CHECK_EQUAL(count, 3);
    count = 0;
}

static void enter_another_and_a_team(void)
{
    by_gcc.apart(enter_in_a_team);
}

/* The first argument names the compiler whose sections are used first. A second says that symbols are
 * missing. */
int main(int argc, char **argv)
{
    const struct half *first = argv[1][0] == 'g' ? &by_gcc : &by_clang;
    const struct half *second = argv[1][0] == 'g' ? &by_clang : &by_gcc;
    omp_init_nest_lock(&lock);
    exclude(first->unnamed, second->unnamed);
    exclude(first->locked, second->locked);
    if (argc == 2)
        exclude(first->named, second->named);
    around_a_team(first->unnamed, second->unnamed);
    first->unnamed(enter_another_and_a_team);
    CHECK_EQUAL(count, 3);
    count = 0;
    around_a_team(by_clang.named, by_clang.apart);
    overlap(by_gcc.unnamed, by_clang.apart);
    overlap(by_clang.named, by_clang.apart);
    exclude(first->unnamed, second->unnamed);
    overlap(by_gcc.apart, by_clang.apart);
    by_clang.unnamed(call_gccs_unnamed);
    CHECK_EQUAL(count, 1);
    return 0;
}
#endif
