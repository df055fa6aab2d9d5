/* Prints how many nodes ran its team, then its arguments. With one of the arguments below, it first replaces
 * itself in that way. */
#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <openpop.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

#pragma weak openpop_get_node_num

#define SELF "/proc/self/exe"
#define TEAM 4

enum {
    KEPT = 20,
    CLOSED = 21,
    FILE_LIMIT = 100
};

static int count_nodes(void)
{
    unsigned long nodes = 0;
#pragma omp parallel num_threads(TEAM) reduction(| : nodes)
    nodes |= 1UL << (openpop_get_node_num ? openpop_get_node_num() : 0);
    return __builtin_popcountl(nodes);
}

static void change_everything(void)
{
    char id[32];
    CHECK(snprintf(id, sizeof id, "ID=%d", getpid()) > 0);
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    CHECK(dup2(null, KEPT) == KEPT && dup3(null, CLOSED, O_CLOEXEC) == CLOSED && close(STDIN_FILENO) == 0);
    CHECK(chdir("/") == 0 && signal(SIGUSR1, SIG_IGN) != SIG_ERR);
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILE_LIMIT, FILE_LIMIT}), 0);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGUSR2);
    CHECK(pthread_sigmask(SIG_SETMASK, &blocked, NULL) == 0 && raise(SIGUSR2) == 0);
    umask(027);
    execve(SELF, (char *[]){"another name", "changed", NULL}, (char *[]){id, "LD_NOTHING=1", NULL});
}

static void check_changes(const char *name)
{
    char folder[2];
    struct rlimit files;
    sigset_t pending;
    const char *id = getenv("ID");
    CHECK(strcmp(name, "another name") == 0 && id && strtol(id, NULL, 10) == getpid());
    CHECK(getenv("LD_NOTHING") && !getenv("PATH") && !getenv("LD_LIBRARY_PATH"));
    CHECK(fcntl(KEPT, F_GETFD) == 0 && fcntl(CLOSED, F_GETFD) < 0 && fcntl(STDIN_FILENO, F_GETFD) < 0);
    for (int other = STDERR_FILENO + 1; other < KEPT; other++)
        CHECK(fcntl(other, F_GETFD) <= 0);
    CHECK(getcwd(folder, sizeof folder) && signal(SIGUSR1, SIG_DFL) == SIG_IGN && umask(0) == 027);
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max == FILE_LIMIT);
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR2) && !sigismember(&pending, SIGCHLD));
}

/* From the last thread, while the others are busy. */
static void count_down(char *name, long count)
{
    static _Atomic long turns;
    char next[32];
    CHECK(snprintf(next, sizeof next, "%ld", count - 1) > 0);
#pragma omp parallel num_threads(TEAM)
    {
        while (omp_get_thread_num() != TEAM - 1)
            turns += usleep(100) == 0;
        execl(name, name, "again", next, NULL);
        abort();
    }
}

static void expect_error(char *path, char *argument, int error)
{
    CHECK_EQUAL(execl(path, path, argument, NULL), -1);
    CHECK_EQUAL(errno, error);
}

static void fail_to_execute(char *name)
{
    static char too_long[1 << 18];
    memset(too_long, 'x', sizeof too_long - 1);
    expect_error(name, too_long, E2BIG);
    expect_error(name, (char *)8, EFAULT);
    expect_error("missing", "", ENOENT);
    expect_error("/", "", EACCES);
    expect_error("text", "", ENOEXEC);
    expect_error("no-interpreter", "", ENOENT);
    expect_error("no-loader", "", ENOENT);
    expect_error("circle", "", ELOOP);
}

static int copy_to_memory(void)
{
    int copy = memfd_create("copy", MFD_CLOEXEC), file = open(SELF, O_RDONLY | O_CLOEXEC);
    CHECK(sendfile(copy, file, NULL, 1 << 30) > 0);
    return copy;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    char *plain[] = {"successor", NULL};
    if (strcmp(way, "change") == 0 && count_nodes())
        change_everything();
    else if (strcmp(way, "changed") == 0)
        check_changes(argv[0]);
    else if (strcmp(way, "again") == 0 && strtol(argv[2], NULL, 10) > 0)
        count_down(argv[0], strtol(argv[2], NULL, 10));
    else if (strcmp(way, "fail") == 0)
        fail_to_execute(argv[0]);
    else if (strcmp(way, "descriptor") == 0)
        fexecve(open(SELF, O_RDONLY | O_CLOEXEC), plain, environ);
    else if (strcmp(way, "memory") == 0)
        fexecve(copy_to_memory(), plain, environ);
    printf("%d", count_nodes());
    for (int i = 1; i < argc; i++)
        printf(" %s", argv[i]);
    return 0;
}
