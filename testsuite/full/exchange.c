/* Every node fetches from another at the same time, far more than an RDMA ring holds. Then the program forks.
 */
#include <errno.h>
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>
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

int main(void)
{
    size_t parts = (size_t)omp_get_max_threads();
    words = malloc(parts * WORDS * sizeof *words);
    /* The relay is no child of ours. */
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    exchange(1);
    pid_t child = fork();
    if (child == 0) {
        check(parts - 1, 1);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    exchange(2);
    return 0;
}
