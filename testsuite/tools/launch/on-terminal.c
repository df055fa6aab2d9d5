/* on-terminal COMMAND...: runs the command as the leader of a session with a new terminal. Standard input is
 * typed on that terminal, and its end hangs up. Prints how the command ended. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    CHECK(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(setsid() > 0);
        CHECK(open(ptsname(master), O_RDWR) >= 0);
        execvp(argv[1], argv + 1);
        _exit(EXIT_FAILURE);
    }
    for (char key; read(STDIN_FILENO, &key, 1) == 1;)
        CHECK_EQUAL(write(master, &key, 1), 1);
    close(master);
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status))
        printf("signal %d%s\n", WTERMSIG(status), WCOREDUMP(status) ? " with core" : "");
    else
        printf("status %d\n", WEXITSTATUS(status));
    return EXIT_SUCCESS;
}
