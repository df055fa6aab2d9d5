/* Every node fetches from another at the same time, several MiB in all. With an argument, the program
 * then forks, spawns a child, and executes itself again. */
#include <errno.h>
#include <omp.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

/* For each thread: 3 MiB. */
#define WORDS (3 << 17)

static uint64_t *words;

static void fill(size_t part, uint64_t round)
{
    for (size_t i = part * WORDS; i < (part + 1) * WORDS; i++)
        words[i] = i * UINT64_C(0x9e3779b97f4a7c15) + round;
}

static void check(size_t part, uint64_t round)
{
    for (size_t i = part * WORDS; i < (part + 1) * WORDS; i++)
        CHECK(words[i] == i * UINT64_C(0x9e3779b97f4a7c15) + round);
}

static void exchange(uint64_t round)
{
#pragma omp parallel
    {
        size_t own = (size_t)omp_get_thread_num();
        fill(own, round);
#pragma omp barrier
        check((own + 1) % (size_t)omp_get_num_threads(), round);
    }
}

static void expect_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The child shares the origin's memory, and must fetch its path from another node. */
static void spawn(void)
{
    static _Alignas(4096) char path[4096];
#pragma omp parallel
    if (omp_get_thread_num() == 1)
        strcpy(path, "/bin/true");
    pid_t child;
    CHECK(posix_spawn(&child, path, NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    expect_success(child);
}

int main(int argc, char **argv)
{
    size_t parts = (size_t)omp_get_max_threads();
    words = malloc(parts * WORDS * sizeof *words);
    /* The transport has no process, and none of the descriptors that a program gets first. */
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    CHECK(dup(STDERR_FILENO) < 8);
    exchange(1);
    if (argc > 1) {
        pid_t child = fork();
        if (child == 0) {
            check(parts - 1, 1);
            _exit(0);
        }
        expect_success(child);
        spawn();
    }
    exchange(2);
    if (argc > 1)
        CHECK(execl(argv[0], argv[0], NULL) == 0);
    return 0;
}
