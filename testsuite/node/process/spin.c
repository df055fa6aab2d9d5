/* Two threads on the origin's one CPU take turns by spinning. */
#include "support/nodes.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic long turn;

static void await_turn(long mine)
{
    while (turn != mine)
        continue;
}

static void take_turns(long turns)
{
    static long last;
    turn = 0;
    last = -1;
#pragma omp parallel num_threads(2)
    for (long mine = omp_get_thread_num(); mine < turns; mine += 2) {
        await_turn(mine);
        CHECK_EQUAL(last++, mine - 1);
        turn = mine + 1;
    }
}

/* The threads must share the CPU before a case tells anything. */
static void gather_at_origin(void)
{
    for (int away = 1; away;) {
        take_turns(100);
        away = 0;
#pragma omp parallel num_threads(2) reduction(+ : away)
        away += openpop_get_node_num() != 0;
    }
}

/* At a time slice for each turn, this would take minutes. */
static void turns(void)
{
    gather_at_origin();
    take_turns(50000);
}

/* No follow-up sample may interrupt a call that blocks. */
static void sleeping(void)
{
    gather_at_origin();
    turn = 0;
#pragma omp parallel num_threads(2)
    for (long mine = omp_get_thread_num(); mine < 400; mine += 2) {
        await_turn(mine);
        turn = mine + 1;
        if (mine % 20 < 2)
            CHECK_EQUAL(usleep(2000) ? errno : 0, 0);
    }
}

/* These loops work, but change no integer register. */
static void working(void)
{
    gather_at_origin();
#pragma omp parallel num_threads(2)
    {
        int left = 100000000;
        __asm__ volatile("1: subl $1, %0; cmpl $0, %0; jg 1b" : "+m"(left) : : "cc");
        double x = 0;
        __asm__ volatile("1: addsd %1, %0; comisd %0, %2; ja 1b" : "+x"(x) : "x"(1.0), "x"(1e8) : "cc");
        CHECK(left == 0 && x == 1e8);
    }
}

static void forking(void)
{
    gather_at_origin();
    take_turns(100);
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(2000) != 0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    take_turns(100);
}

int main(int count, char **arguments)
{
    static const struct nodes_case cases[] = {
        {"turns", turns}, {"sleeping", sleeping}, {"working", working}, {"forking", forking}, {0}};
    CHECK(count == 2);
    nodes_run(arguments[1], cases);
    return 0;
}
