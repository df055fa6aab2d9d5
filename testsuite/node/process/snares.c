/* Two threads on the origin's one CPU take turns by spinning, until the runtime has put a trap in their loop.
 */
#include "support/nodes.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPCODE 0x75

/* Returns once *word is `wanted`. */
void await_value(const _Atomic long *word, long wanted);
extern const volatile uint8_t closing_branch[];
__asm__(".pushsection .text\n"
        "await_value: cmp (%rdi), %rsi\n"
        "closing_branch: jne await_value\n"
        "ret\n"
        ".skip 16, 0xcc\n"
        ".popsection");

static _Atomic long turn;

static bool is_snared(void)
{
    return *closing_branch != OPCODE;
}

/* Each turn finds what the last has left, or the thread has passed the loop too early. */
static void take_turns(long turns)
{
    static long last;
    turn = 0;
    last = -1;
#pragma omp parallel num_threads(2)
    for (long mine = omp_get_thread_num(); mine < turns; mine += 2) {
        await_value(&turn, mine);
        CHECK_EQUAL(last++, mine - 1);
        turn = mine + 1;
    }
}

static void get_snared(void)
{
    while (!is_snared())
        take_turns(100);
}

static int protect_code(int protection)
{
    uintptr_t size = (uintptr_t)getpagesize();
    return mprotect((void *)((uintptr_t)closing_branch / size * size), size, protection);
}

static void turns(void)
{
    get_snared();
    take_turns(20000);
}

/* A loop that is passed without spinning gets its branch back, and a snare again when threads spin there. */
static void passing(void)
{
    get_snared();
    for (int pass = 0; pass < 1000; pass++)
        await_value(&turn, turn);
    CHECK(!is_snared());
    get_snared();
}

/* A thread that goes round and round is left to the timers. Thread 0 ends its wait once that has happened. */
static void waiting(void)
{
    get_snared();
    turn = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (volatile long i = 0; is_snared(); i++)
            continue;
        turn = 1;
    } else {
        await_value(&turn, 1);
    }
}

/* Loops that work, but change no integer register. With a trap in each turn they would take hours. */
static void working(void)
{
    get_snared();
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
    get_snared();
    pid_t child = fork();
    if (child == 0) {
        await_value(&turn, turn);
        _exit(is_snared());
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    take_turns(100);
}

static void protecting(void)
{
    get_snared();
    CHECK(protect_code(PROT_READ | PROT_WRITE | PROT_EXEC) == 0 && protect_code(PROT_READ | PROT_EXEC) == 0);
    CHECK(!is_snared());
    take_turns(1000);
    CHECK(!is_snared());
}

/* The same signal from the program's own instruction is still its crash. */
static void crashing(void)
{
    get_snared();
    __asm__ volatile("hlt");
}

int main(int count, char **arguments)
{
    if (count == 1)
        return protect_code(PROT_READ | PROT_WRITE | PROT_EXEC) != 0;
    static const struct nodes_case cases[] = {
        {"turns", turns},       {"passing", passing}, {"forking", forking}, {"protecting", protecting},
        {"crashing", crashing}, {"waiting", waiting}, {"working", working}, {0}};
    nodes_run(arguments[1], cases);
    return 0;
}
