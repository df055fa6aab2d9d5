/* Runs a HetProbe loop whose pages never settle, and prints the default team size that it began with. With a
 * file's name, checks that a forked child does not create that file as it exits. */
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

#define ROUNDS 8
#define COUNT 200

int main(int argc, char **argv)
{
    static _Atomic long total;
    int team_size = omp_get_max_threads();
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel for schedule(runtime)
        for (int i = 0; i < COUNT; i++)
            total++;
    }
    CHECK_EQUAL(total, ROUNDS * COUNT);
    if (argc > 1) {
        pid_t child = fork();
        if (child == 0)
            return 0;
        CHECK_EQUAL(waitpid(child, NULL, 0), child);
        CHECK(access(argv[1], F_OK) != 0);
    }
    printf("%d\n", team_size);
    return chdir("/");
}
