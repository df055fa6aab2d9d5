/* Prints "ready" from inside a region, and stays there until it reads a number, which becomes its exit
 * status. SIGUSR1 prints " USR1". */
#include <signal.h>
#include <unistd.h>

#include "support/check.h"

static void note_signal(int number)
{
    (void)number;
    if (write(STDOUT_FILENO, " USR1", 5) != 5)
        _exit(EXIT_FAILURE);
}

int main(void)
{
    CHECK_EQUAL(
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL), 0);
    char line[16] = "";
#pragma omp parallel num_threads(3)
    {
#pragma omp barrier
#pragma omp master
        {
            CHECK_EQUAL(write(STDOUT_FILENO, "ready", 5), 5);
            CHECK(fgets(line, sizeof line, stdin));
        }
    }
    return (int)strtol(line, NULL, 10);
}
