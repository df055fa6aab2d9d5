/* The target and teams constructs on the host. An argument names a case that needs its own process. */
#include "runtime/abi/newer.h"
#include "support/check.h"

#include <limits.h>
#include <omp.h>
#include <stdint.h>
#include <string.h>

typedef void body(void *);

NEWER(void, GOMP_target, int, body *, const void *, size_t, void **, size_t *, unsigned char *);
NEWER(void, GOMP_target_data, int, const void *, size_t, void **, size_t *, unsigned char *);
NEWER(void, GOMP_target_update, int, const void *, size_t, void **, size_t *, unsigned char *);
NEWER(void, GOMP_target_ext, int, body *, size_t, void **, size_t *, unsigned short *, unsigned, void **,
      void **);
NEWER(void, GOMP_target_end_data, void);
NEWER(void, GOMP_teams, unsigned, unsigned);
NEWER(void *, GOMP_target_map_indirect_ptr, void *);
NEWER(void, GOMP_offload_register, const void *, int, const void *);
NEWER(void, GOMP_offload_unregister, const void *, int, const void *);
NEWER(void, GOMP_offload_register_ver, unsigned, const void *, int, const void *);
NEWER(void, GOMP_offload_unregister_ver, unsigned, const void *, int, const void *);
NEWER(void, GOMP_warning, const char *, size_t);
NEWER(void, GOMP_error, const char *, size_t);

static void check_data(void)
{
    struct {
        _Alignas(256) int values[3];
    } wide = {{1, 2, 3}};
    char odd[3] = {4, 5, 6};
    int sum = 0;
    volatile uintptr_t address = 1;
#pragma omp target data map(sum)
#pragma omp target firstprivate(odd, wide) map(sum, address)
    {
        sum = wide.values[2]++ + odd[2]++;
        address = (uintptr_t)&wide;
    }
    CHECK_EQUAL(sum, 9);
    CHECK_EQUAL(address % 256, 0);
    CHECK_EQUAL(wide.values[2] + odd[2], 9);
}

static void check_fresh_initial_thread(void)
{
    int initial_size = omp_get_max_threads();
    omp_set_num_threads(initial_size + 5);
#pragma omp parallel num_threads(2)
    {
        int outer_number = omp_get_thread_num();
        int seen[4] = {-1, -1, -1, 0};
#pragma omp target map(seen)
        {
            seen[0] = omp_get_level() + omp_get_thread_num();
            seen[1] = omp_get_max_threads();
#pragma omp parallel num_threads(3)
#pragma omp single
            seen[2] = omp_get_num_threads();
#pragma omp task shared(seen)
            seen[3] = 1;
        }
        CHECK_EQUAL(seen[0], 0);
        CHECK_EQUAL(seen[1], initial_size);
        CHECK_EQUAL(seen[2], 3);
        CHECK_EQUAL(seen[3], 1);
        CHECK_EQUAL(omp_get_thread_num(), outer_number);
    }
    CHECK_EQUAL(omp_get_max_threads(), initial_size + 5);
}

/* Nothing in the chain can start before the event, which the thread that makes the chain fulfils last. */
static void check_tasks(void)
{
    int digits = 0;
    int links[4];
    int digit[1] = {2};
#pragma omp parallel num_threads(2) shared(digits, links, digit)
#pragma omp single
    {
        omp_event_handle_t event;
#pragma omp task depend(out : links[0]) detach(event)
        digits = 1;
#pragma omp target enter data map(to : digits) depend(in : links[0]) depend(out : links[1]) nowait
#pragma omp target map(digits) firstprivate(digit) depend(in : links[1]) depend(out : links[2]) nowait
        digits = digits * 10 + digit[0];
        digit[0] = 3;
#pragma omp target update from(digits) depend(in : links[2]) depend(out : links[3]) nowait
        omp_fulfill_event(event);
#pragma omp target map(digits) firstprivate(digit) depend(in : links[3])
        digits = digits * 10 + digit[0];
        CHECK_EQUAL(digits, 123);
#pragma omp task depend(out : links[0])
        digits = 4;
#pragma omp target exit data map(from : digits) depend(in : links[0])
        CHECK_EQUAL(digits, 4);
    }
    (void)links;
}

#pragma omp declare target
/* Each team notes how many teams and threads it sees. */
static void note_team(int *seen)
{
#pragma omp parallel num_threads(4)
#pragma omp single
    seen[omp_get_team_num()] += 10 * omp_get_num_teams() + omp_get_num_threads();
}
#pragma omp end declare target

static void check_teams_seen(int *seen, int teams, int threads)
{
    for (int i = 0; i < 8; i++)
        CHECK_EQUAL(seen[i], i < teams ? 10 * teams + threads : 0);
    memset(seen, 0, 8 * sizeof *seen);
    CHECK_EQUAL(omp_get_num_teams(), 1);
    CHECK_EQUAL(omp_get_team_num(), 0);
    CHECK_EQUAL(omp_get_thread_limit(), INT_MAX);
}

static void check_teams(void)
{
    int seen[8] = {0};
#pragma omp teams
    note_team(seen);
    check_teams_seen(seen, 3, 4);
#pragma omp teams num_teams(5) thread_limit(2)
    note_team(seen);
    check_teams_seen(seen, 5, 2);
#pragma omp target teams map(seen)
    note_team(seen);
    check_teams_seen(seen, 1, 4);
#pragma omp target teams num_teams(4) thread_limit(3) map(seen)
    note_team(seen);
    check_teams_seen(seen, 4, 3);
    omp_set_num_teams(2);
    omp_set_teams_thread_limit(3);
#pragma omp teams
    note_team(seen);
    check_teams_seen(seen, 2, 3);
}

static void note_thread_limit(void *addresses)
{
    **(int **)addresses = omp_get_thread_limit();
}

static void old_teams(void *addresses)
{
    newer_GOMP_teams(4, 6);
    note_thread_limit(addresses);
}

static void check_calls_of_other_compilers(void)
{
    int limit = 0;
    void *addresses[] = {&limit};
    size_t sizes[] = {sizeof limit};
    newer_GOMP_target_data(-1, NULL, 1, addresses, sizes, (unsigned char[]){3});
    newer_GOMP_target(-1, old_teams, NULL, 1, addresses, sizes, (unsigned char[]){3});
    newer_GOMP_target_update(-1, NULL, 1, addresses, sizes, (unsigned char[]){2});
    newer_GOMP_target_end_data();
    CHECK_EQUAL(limit, 6);
    /* The number of teams, a thread limit for another device type, and then ours in either form. */
    void *arguments[] = {(void *)0x40100, (void *)0x90205, (void *)0x50200, NULL, NULL};
    newer_GOMP_target_ext(-1, note_thread_limit, 1, addresses, sizes, (unsigned short[]){3}, 0, NULL,
                          arguments);
    CHECK_EQUAL(limit, 5);
    arguments[2] = (void *)0x280;
    arguments[3] = (void *)70000;
    newer_GOMP_target_ext(-1, note_thread_limit, 1, addresses, sizes, (unsigned short[]){3}, 0, NULL,
                          arguments);
    CHECK_EQUAL(limit, 70000);
}

struct descriptor {
    int *elements;
    long length;
};

static void change_array(void *data)
{
    void **addresses = data;
    CHECK_EQUAL(((struct descriptor *)addresses[0])->elements[1]++, 2);
    CHECK(addresses[3] == NULL);
}

/* As gfortran 13 and later pass a firstprivate allocatable array and an absent optional argument. */
static void check_fortran_array(void)
{
    int elements[] = {1, 2};
    struct descriptor descriptor = {elements, 2};
    void *addresses[] = {&descriptor, elements, &addresses[0], NULL};
    size_t sizes[] = {sizeof descriptor, sizeof elements, 0, 4};
    newer_GOMP_target_ext(-1, change_array, 4, addresses, sizes,
                          (unsigned short[]){0x30c, 0x20c, 0x50, 0x20c}, 0, NULL, (void *[]){NULL});
    CHECK_EQUAL(elements[1], 2);
}

static void run_on(const char *device, int condition)
{
    int ran = 0;
    if (strcmp(device, "default") == 0) {
#pragma omp target map(ran) if (condition)
        ran = 1;
    } else {
#pragma omp target map(ran) device(strtol(device, NULL, 10)) if (condition)
        ran = 1;
    }
    printf("ran %d\n", ran);
}

static void run_with_images(void)
{
    newer_GOMP_offload_register(NULL, 5, NULL);
    newer_GOMP_offload_register_ver(1, NULL, 5, NULL);
    newer_GOMP_offload_unregister(NULL, 5, NULL);
    newer_GOMP_offload_unregister_ver(1, NULL, 5, NULL);
    run_on("default", 1);
    newer_GOMP_offload_register_ver(1, NULL, 5, NULL);
    run_on("default", 0);
    run_on("default", 1);
    run_on("default", 1);
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "run") == 0 && argc == 4) {
        run_on(argv[2], argv[3][0] == '1');
    } else if (strcmp(name, "images") == 0) {
        run_with_images();
    } else if (strcmp(name, "indirect") == 0) {
        CHECK(newer_GOMP_target_map_indirect_ptr(argv) == argv);
    } else if (strcmp(name, "error") == 0) {
        newer_GOMP_warning(NULL, 0);
        newer_GOMP_warning("100%s cut", 5);
        newer_GOMP_error("the end", SIZE_MAX);
    } else {
        check_data();
        check_fresh_initial_thread();
        check_tasks();
        check_teams();
        check_calls_of_other_compilers();
        check_fortran_array();
    }
    return EXIT_SUCCESS;
}
