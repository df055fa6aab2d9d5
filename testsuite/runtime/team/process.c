/* The pool as part of a process: forks, idleness, binding, reuse, limits and stacks. One case a run, named by
 * the argument. */
#include <dirent.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"
#include "support/nodes.h"

#define HANDLED 42

static int team_size(int wanted)
{
    int size = 0;
#pragma omp parallel num_threads(wanted) reduction(+ : size)
    size++;
    return size;
}

static int cpus_allowed(void)
{
    cpu_set_t set;
    CHECK_EQUAL(sched_getaffinity(0, sizeof set, &set), 0);
    return CPU_COUNT(&set);
}

/* Of the process's threads, those whose state is one of the letters in `states`. */
static int count_threads(const char *states)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(folder));) {
        char path[300];
        char state = '?';
        (void)snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
        FILE *file = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (!file)
            continue;
        count += fscanf(file, "%*s %*s %c", &state) == 1 && strchr(states, state);
        (void)fclose(file);
    }
    closedir(folder);
    return count;
}

/* A thread is listed for a moment after it has been joined. If it stays, the test times out. */
static void await_threads(const char *states, int most)
{
    while (count_threads(states) > most)
        usleep(1000);
}

static void in_child(void (*check)(void))
{
    pid_t child = fork();
    if (child == 0) {
        check();
        _Exit(0);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

static void use_teams(void)
{
    CHECK_EQUAL(team_size(4), 4);
    CHECK_EQUAL(team_size(2), 2);
    omp_set_max_active_levels(omp_get_active_level() + 2);
#pragma omp parallel num_threads(2)
    CHECK_EQUAL(team_size(3), 3);
}

static void use_teams_and_fork(void)
{
    use_teams();
    in_child(use_teams);
}

static void case_fork(void)
{
    use_teams();
    in_child(use_teams_and_fork);
#pragma omp parallel num_threads(2)
    in_child(use_teams);
    use_teams();
}

/* The child finishes the region alone, outside the job that its team spanned. */
static void case_fork_in_job(void)
{
    pid_t child = -1;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0)
        child = fork();
    else
        CHECK_EQUAL(openpop_get_node_num(), 1);
    if (child == 0)
        _Exit(team_size(3));
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

static void is_bound_in_a_region(void)
{
#pragma omp parallel num_threads(2)
    CHECK_EQUAL(cpus_allowed(), omp_get_num_places() > 0 ? 1 : omp_get_num_procs());
}

static void is_unbound_until_a_region(void)
{
    CHECK_EQUAL(cpus_allowed(), omp_get_num_procs());
    is_bound_in_a_region();
}

static void case_binding(void)
{
    is_bound_in_a_region();
    in_child(is_unbound_until_a_region);
}

static void case_idle(void)
{
    CHECK_EQUAL(team_size(4), 4);
    await_threads("R", 1);
}

/* For the estimate of the wake-up latency. */
static void case_naps(void)
{
    for (int nap = 0; nap < 40; nap++) {
        CHECK_EQUAL(team_size(2), 2);
        await_threads("R", 1);
    }
}

static void case_one_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
#pragma omp parallel num_threads(2)
    CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    for (int region = 0; region < 500; region++)
        CHECK_EQUAL(team_size(2), 2);
}

static long resident_pages(void)
{
    char text[100];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fgets(text, sizeof text, file));
    (void)fclose(file);
    return strtol(strchr(text, ' '), NULL, 10);
}

static void *short_life(void *unused)
{
    use_teams();
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 3; i++)
        continue;
    return unused;
}

static void churn(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        pthread_t thread;
        CHECK_EQUAL(pthread_create(&thread, NULL, short_life, NULL), 0);
        CHECK_EQUAL(pthread_join(thread, NULL), 0);
    }
}

static void case_reuse(void)
{
    int others = count_threads("RSD");
    churn(50);
    long pages = resident_pages();
    churn(300);
    await_threads("RSD", others + 8);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    /* Under qemu-user they would be the emulator's pages too. */
    CHECK(getenv("QEMU_LD_PREFIX") || resident_pages() - pages < 150);
#endif
    (void)pages;

    use_teams();
    CHECK_EQUAL(omp_pause_resource_all(omp_pause_soft), 0);
    await_threads("RSD", others + 1); /* a sanitizer may have added its own */
    use_teams();
}

static void case_limit(void)
{
    omp_set_max_active_levels(2);
    for (int round = 0; round < 3; round++) {
        CHECK_EQUAL(team_size(9), 5);
#pragma omp parallel num_threads(3)
#pragma omp single
#pragma omp parallel num_threads(4)
        {
            CHECK_EQUAL(omp_get_num_threads(), 3);
        }
    }
}

static void case_default_size(void)
{
    for (int round = 0; round < 3; round++) {
        int size = 0;
#pragma omp parallel reduction(+ : size)
        size++;
        CHECK(size > 1 && size < omp_get_max_threads());
    }
}

static void case_print_size(void)
{
    int size = 0;
#pragma omp parallel reduction(+ : size)
    size++;
    printf("%d\n", size);
}

static void case_asked_size(void)
{
    team_size(omp_get_max_threads());
}

static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[1000];
    frame[0] = (char)depth;
    return depth == 1 << 30 ? 0 : recurse(depth + 1) + frame[0];
}

static void case_overflow(void)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        recurse(0);
}

static void case_wild_store(void)
{
    static int *volatile nowhere;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void on_fault(int number)
{
    (void)number;
    _Exit(HANDLED);
}

static void case_own_handler(void)
{
    (void)signal(SIGSEGV, on_fault);
    case_wild_store();
}

static void *use_teams_while_cancelled(void *sizes)
{
    pthread_cancel(pthread_self());
    omp_set_dynamic(1);
#pragma omp parallel
    if (omp_get_thread_num() == 0)
        ++*(int *)sizes;
    omp_set_dynamic(0);
    *(int *)sizes += team_size(3) + team_size(2);
    pthread_testcancel();
    return NULL;
}

/* A region is no cancellation point, though the first one reads files. */
static void case_cancelled(void)
{
    /* An emulator has threads of its own. */
    int sizes = 0, threads = count_threads("RSD");
    pthread_t thread;
    void *result;
    CHECK_EQUAL(pthread_create(&thread, NULL, use_teams_while_cancelled, &sizes), 0);
    CHECK_EQUAL(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
    CHECK_EQUAL(sizes, 1 + 3 + 2);
    await_threads("RSD", threads);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"fork", case_fork},
        {"fork-in-job", case_fork_in_job},
        {"cancelled", case_cancelled},
        {"binding", case_binding},
        {"idle", case_idle},
        {"naps", case_naps},
        {"one-core", case_one_core},
        {"reuse", case_reuse},
        {"limit", case_limit},
        {"default-size", case_default_size},
        {"print-size", case_print_size},
        {"asked-size", case_asked_size},
        {"overflow", case_overflow},
        {"wild-store", case_wild_store},
        {"own-handler", case_own_handler},
    };
    CHECK_EQUAL(count, 2);
    size_t i = 0;
    while (strcmp(cases[i].name, arguments[1]) != 0)
        CHECK(++i < sizeof cases / sizeof *cases);
    cases[i].run();
    return 0;
}
