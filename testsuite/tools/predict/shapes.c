/* shapes SHAPE: a program whose speed-up one known thing limits. */
#include <omp.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

#define BARRIERS 50
#define BYTES (16 << 20)
#define TURNS 10

static void work(long steps)
{
    for (volatile long step = 0; step < steps; step++)
        continue;
}

static void even(void)
{
#pragma omp parallel
    work(80000000 / omp_get_num_threads());
}

static void serial(void)
{
    work(40000000);
#pragma omp parallel
    work(1000);
}

static void uneven(void)
{
#pragma omp parallel
    work(omp_get_thread_num() == 1 ? 40000000 : 1000);
}

static void barriers(void)
{
#pragma omp parallel
    for (int i = 0; i < BARRIERS; i++) {
#pragma omp barrier
    }
}

static void transfer(void)
{
    static char bytes[BYTES];
    memset(bytes, 1, sizeof bytes);
    long sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (long i = 0; i < BYTES && omp_get_thread_num() == 1; i += 1024)
        sum += bytes[i];
    CHECK_EQUAL(sum, BYTES / 1024);
}

static void sleeps(void)
{
#pragma omp parallel
    usleep(200000);
}

/* Threads wait for one another behind the runtime's back: on a flag, and in the kernel. */
static void waits(void)
{
    static atomic_int turn;
    int ends[2];
    CHECK(pipe(ends) == 0);
#pragma omp parallel
    {
        int self = omp_get_thread_num(), size = omp_get_num_threads();
        for (int mine = self; mine < TURNS * size; mine += size) {
            while (turn != mine)
                continue;
            turn++;
        }
        if (self == 1)
            CHECK(read(ends[0], &(char){0}, 1) == 1);
        if (self == size - 1)
            CHECK(write(ends[1], "", 1) == 1);
    }
}

static void endless(void)
{
    printf("%d\n", (int)getpid());
    CHECK(fflush(stdout) == 0);
    for (;;)
        sleeps();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"even", even},         {"serial", serial}, {"uneven", uneven}, {"barriers", barriers},
                  {"transfer", transfer}, {"sleeps", sleeps}, {"waits", waits},   {"endless", endless}};
    CHECK_EQUAL(count, 2);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(words[1], shapes[i].name) == 0) {
            shapes[i].run();
            printf("%d threads\n", omp_get_max_threads());
            return 0;
        }
    }
    return 1;
}
