/* Runs a HetProbe loop whose pages never settle, and sees no sign of a child process. */
#include <errno.h>
#include <omp.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/await.h"
#include "support/check.h"

#define ROUNDS 8
#define COUNT 200

static volatile sig_atomic_t signalled;

static void note(int number)
{
    signalled = number;
}

int main(void)
{
    static _Atomic long total;
    CHECK(signal(SIGCHLD, note) != SIG_ERR);
    for (int round = 0; round < ROUNDS; round++) {
        atomic_int begun = 0;
        int has_begun = 0;
#pragma omp parallel for schedule(runtime) firstprivate(has_begun)
        for (int i = 0; i < COUNT; i++) {
            /* So that no thread takes a late one's probe. */
            if (!has_begun++ && round == 0) {
                begun++;
                await_count(&begun, omp_get_num_threads());
            }
            total++;
        }
    }
    CHECK_EQUAL(total, ROUNDS * COUNT);
    CHECK_EQUAL(signalled, 0);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    return 0;
}
