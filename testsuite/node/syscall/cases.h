/* The frame of these programs: PROGRAM NODES [CASE]. NODES is 1 on libgomp, which shows that the expectations
 * are the real system's. A case runs in a team whose threads are checked to be on the nodes meant for them.
 * For C and C++. */
#ifndef OPENPOP_NODE_SYSCALL_CASES_H
#define OPENPOP_NODE_SYSCALL_CASES_H

#include <errno.h>
#include <omp.h>
#include <openpop.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/check.h"

#pragma weak openpop_get_node_num
#pragma weak openpop_get_num_domains
#pragma weak openpop_get_domain_node
#pragma weak openpop_move_to_domain

enum {
    TEAM = 3,
    LAST = TEAM - 1,
    PAGE = 4096,
    MIB = 1 << 20
};

static int nodes;
static char *program;

#define CHECK_ERROR(call, error) (CHECK_EQUAL(call, -1), CHECK_EQUAL(errno, error))
#define CHECK_TEXT(found, wanted) CHECK_EQUAL(strcmp(found, wanted), 0)
#define BARRIER() _Pragma("omp barrier")

static inline int node_now(void)
{
    return nodes > 1 ? openpop_get_node_num() : 0;
}

static inline void check_away(void)
{
    CHECK(nodes == 1 || node_now() != 0);
}

static inline void check_node(void)
{
    int me = omp_get_thread_num();
    CHECK_EQUAL(omp_get_num_threads(), TEAM);
    if (me == LAST)
        CHECK_EQUAL(node_now(), nodes - 1);
    else if (me == 0 || nodes == TEAM)
        CHECK_EQUAL(node_now(), me);
}

/* For the whole team: a barrier, after which the calling thread alone goes on if it is `thread`. */
static inline bool turn_of(int thread)
{
    BARRIER();
    if (omp_get_thread_num() != thread)
        return false;
    check_node();
    return true;
}

/* Each ends the step before it. */
#define AWAY if (turn_of(LAST))
#define BETWEEN if (turn_of(1))
#define AT_HOME if (turn_of(0))
#define IN_TURN                                                                                              \
    for (int turn = 0; turn < TEAM; turn++)                                                                  \
        if (turn_of(turn))

static inline void nap_ms(long ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&time, &time) != 0)
        CHECK_EQUAL(errno, EINTR);
}

static inline struct timespec after_ms(clockid_t clock, long ms)
{
    struct timespec time;
    CHECK_EQUAL(clock_gettime(clock, &time), 0);
    time.tv_nsec += ms * 1000000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static inline char pattern(size_t index, int seed)
{
    return (char)(index * 7 + index / PAGE + (size_t)seed);
}

static inline void fill(char *bytes, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern(i, seed);
}

static inline bool is_filled(const char *bytes, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != pattern(i, seed))
            return false;
    return true;
}

static inline bool is_zero(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static inline char *map_with(size_t size, int protection, int flags, int file)
{
    void *start = mmap(NULL, size, protection, flags, file, 0);
    CHECK(start != MAP_FAILED);
    return (char *)start;
}

static inline char *map_fresh(size_t size)
{
    return map_with(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

/* An unnamed file in the current folder. */
static inline int filled_file(size_t size, int seed)
{
    char name[] = "fileXXXXXX", *bytes = map_fresh(size + 1);
    int file = mkstemp(name);
    fill(bytes, size, seed);
    CHECK_EQUAL(pwrite(file, bytes, size, 0), size);
    CHECK_EQUAL(unlink(name) | munmap(bytes, size + 1), 0);
    return file;
}

static inline int status_of(pid_t child)
{
    int status = -1;
    CHECK(child > 0);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    return status;
}

struct test_case {
    const char *name;
    void (*run)(void); /* by every thread of the team */
    bool by_name_only; /* it ends the program, or the script checks it */
};

/* clang-format off */
#define CASE(function) {#function, function, false}
#define NAMED_CASE(function) {#function, function, true}
/* clang-format on */
#define RUN_CASES(cases) run_cases(cases, sizeof(cases) / sizeof *(cases), argc, argv)

static inline int run_cases(const struct test_case *cases, size_t count, int argc, char **argv)
{
    CHECK(argc > 1);
    program = argv[0];
    nodes = (int)strtol(argv[1], NULL, 10);
    CHECK(nodes == 1 || openpop_get_node_num);
    size_t ran = 0;
    for (const struct test_case *each = cases; each < cases + count; each++) {
        if (argc > 2 ? strcmp(argv[2], each->name) != 0 : each->by_name_only)
            continue;
        if (argc == 2)
            (void)fprintf(stderr, "  %s\n", each->name);
#pragma omp parallel num_threads(TEAM)
        {
            check_node();
            each->run();
        }
        ran++;
    }
    CHECK(ran > 0);
    return 0;
}

#endif
