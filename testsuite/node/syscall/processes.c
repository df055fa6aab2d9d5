/* Children, made from another node. None joins the job. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>

#include "cases.h"

#pragma weak openpop_get_num_nodes

static char bytes[TEAM][64 * PAGE];

/* As `PROGRAM child`, and after a fork. */
static int be_child(void)
{
    return openpop_get_num_nodes && openpop_get_num_nodes() != 1 ? 1 : 7;
}

static void forked(void)
{
    static char *shared;
    fill(bytes[omp_get_thread_num()], sizeof *bytes, omp_get_thread_num());
    AWAY
    {
        shared = map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        pid_t child = fork();
        if (child == 0) {
            for (int i = 0; i < TEAM; i++)
                CHECK(is_filled(bytes[i], sizeof *bytes, i));
            memset(bytes, 0, sizeof bytes);
            CHECK(memset(malloc(MIB), 1, MIB) && system("exit 0") == 0);
            *shared = 1;
            exit(be_child());
        }
        CHECK_EQUAL(status_of(child), W_EXITCODE(7, 0));
    }
    IN_TURN CHECK(is_filled(bytes[LAST - turn], sizeof *bytes, LAST - turn) && *shared == 1);
}

static void all_fork_at_once(void)
{
    char *own = bytes[omp_get_thread_num()];
    for (int round = 0; round < 3; round++) {
        fill(own, sizeof *bytes, round);
        pid_t child = fork();
        if (child == 0)
            _exit(!is_filled(own, sizeof *bytes, round));
        CHECK_EQUAL(status_of(child), 0);
    }
}

static void vforked(void)
{
    static volatile int written;
    AWAY
    {
        pid_t child = vfork();
        if (child == 0) {
            written = 1;
            execl(program, program, "child", NULL);
            _exit(1);
        }
        CHECK(written == 1 && status_of(child) == W_EXITCODE(7, 0));
        check_away();
    }
}

static void shell(void)
{
    char line[16];
    BETWEEN CHECK_EQUAL(setenv("GREETING", "hello", 1), 0);
    BARRIER();
    CHECK_EQUAL(system("exit 3"), W_EXITCODE(3, 0));
    FILE *output = popen("echo $GREETING", "r");
    CHECK(output && fgets(line, sizeof line, output) && pclose(output) == 0);
    CHECK_TEXT(line, "hello\n");
    AWAY CHECK_EQUAL(system("kill -SEGV $$"), SIGSEGV);
}

static void spawned(void)
{
    AWAY
    {
        pid_t child;
        posix_spawn_file_actions_t actions;
        CHECK(posix_spawn_file_actions_init(&actions) == 0 &&
              posix_spawn_file_actions_addclosefrom_np(&actions, 3) == 0);
        CHECK_EQUAL(posix_spawn(&child, program, &actions, NULL, (char *[]){program, "child", NULL}, environ),
                    0);
        CHECK_EQUAL(status_of(child), W_EXITCODE(7, 0));
        CHECK_EQUAL(posix_spawn(&child, "missing", NULL, NULL, (char *[]){"missing", NULL}, environ), ENOENT);
        CHECK_ERROR(execl("missing", "missing", NULL), ENOENT);
        CHECK_ERROR(wait(NULL), ECHILD);
    }
}

/* What only the job needs is gone before the program can pass it on. */
static void environment(void)
{
    AWAY
    {
        const char *preloads = getenv("LD_PRELOAD"), *tunables = getenv("GLIBC_TUNABLES");
        CHECK(!getenv("OPENPOP_JOB") &&
              !(preloads && (strstr(preloads, "-cluster.so") || strstr(preloads, "-malloc.so"))));
        CHECK(nodes == 1 || (preloads && strstr(preloads, "libopenpop.so")));
        CHECK(puts(tunables ? tunables : "unset") >= 0);
    }
}

static void inherited(void)
{
    AWAY
    {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGSYS);
        CHECK(pthread_sigmask(SIG_SETMASK, &set, NULL) == 0);
        CHECK_EQUAL(system("ls /proc/self/fd"), 0);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        execlp("env", "env", "--list-signal-handling", "true", NULL);
    }
}

static void replaced(void)
{
    AWAY execl(program, program, "successor", NULL);
}

/* The child runs a region, and ends after the job has. */
static void survivor(void)
{
    AWAY if (fork() == 0) execl(program, program, "survivor", NULL);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(forked),          CASE(all_fork_at_once), CASE(vforked),
        CASE(shell),           CASE(spawned),          NAMED_CASE(environment),
        NAMED_CASE(inherited), NAMED_CASE(replaced),   NAMED_CASE(survivor),
    };
    if (argc == 2 && strcmp(argv[1], "successor") == 0)
        return openpop_get_num_nodes ? openpop_get_num_nodes() : 1;
    if (argc != 2 || (strcmp(argv[1], "child") != 0 && strcmp(argv[1], "survivor") != 0))
        return RUN_CASES(cases);
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    while (strcmp(argv[1], "survivor") == 0 && getchar() != EOF)
        continue;
    return threads == 2 ? be_child() : 1;
}
