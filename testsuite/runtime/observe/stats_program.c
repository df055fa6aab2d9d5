/* Two regions for the statistics to report, among things that could mislead them. */
#include <locale.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

static void run_region(int threads)
{
    int members = 0;
#pragma omp parallel num_threads(threads) reduction(+ : members)
    members++;
    CHECK_EQUAL(members, threads);
}

/* With an argument, checks that a child's exit does not create that file. */
int main(int argc, char **argv)
{
    (void)setlocale(LC_ALL, "");
    run_region(2);
    run_region(3);
    long sum = 0;
#pragma omp parallel for schedule(runtime) num_threads(2) reduction(+ : sum)
    for (int i = 0; i < 1000; i++)
        sum += i;
    CHECK_EQUAL(sum, 499500);

    if (argc > 1) {
        pid_t child = fork();
        if (child == 0) {
            run_region(1);
            return 0;
        }
        int status;
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK_EQUAL(status, 0);
        CHECK(access(argv[1], F_OK) != 0);
    }
    printf("done\n");
    return chdir("/");
}
