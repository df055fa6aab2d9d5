/* Prints "ready", then the name of each signal that arrives. SIGTERM ends it with status 42. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_EQUAL(sigprocmask(SIG_SETMASK, &all, NULL), 0);
    dprintf(STDOUT_FILENO, "ready");
    for (int number = 0; number != SIGTERM;) {
        number = sigwaitinfo(&all, NULL);
        if (number > 0)
            dprintf(STDOUT_FILENO, " %s", number >= SIGRTMIN ? "RT" : sigabbrev_np(number));
    }
    return 42;
}
