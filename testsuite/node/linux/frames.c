/* The pool of frames, on the real kernel. */
#include "node/linux/frames.h"
#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/numa.h"
#include "node/linux/version.h"
#include "support/unit.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define RUN (8 * PAGE)
#define THREADS 4

static const struct linux_pages *const backend = &linux_pages_userfaultfd;
static _Thread_local int numa_node;
static bool works;

long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = syscall(number, a, b, c, d, e, f);
    return result == -1 ? -errno : result;
}

uintptr_t freestanding_reserve(size_t size)
{
    return (uintptr_t)mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

bool freestanding_map_at(uintptr_t address, size_t size)
{
    return mprotect((void *)address, size, PROT_READ | PROT_WRITE) == 0;
}

long freestanding_check(long result, const char *action)
{
    (void)action;
    assert_true(result >= 0);
    return result;
}

unsigned freestanding_cpu_count(void)
{
    return 2;
}

int linux_numa_node_of(uintptr_t address)
{
    (void)address;
    return numa_node;
}

static struct linux_range tracked(size_t size)
{
    uintptr_t start = freestanding_reserve(size + LINUX_HUGE_PAGE);
    struct linux_range range = {start - start % LINUX_HUGE_PAGE + LINUX_HUGE_PAGE, size,
                                PROT_READ | PROT_WRITE};
    assert_true(freestanding_map_at(range.start, size));
    assert_int_equal(backend->track(range), 0);
    return range;
}

static struct linux_range filled(size_t size)
{
    if (!works)
        skip();
    struct linux_range range = tracked(size);
    assert_int_equal(backend->install(range, NULL, true), 0);
    return range;
}

static size_t present_size(struct linux_range range)
{
    size_t size = 0;
    for (size_t at = 0; at < range.size; at += PAGE) {
        unsigned char present = 0;
        assert_int_equal(mincore((char *)range.start + at, PAGE, &present), 0);
        size += present & 1 ? PAGE : 0;
    }
    return size;
}

static void expect_install(struct linux_range range, int node, size_t expected)
{
    char data[RUN];
    for (size_t i = 0; i < RUN; i++)
        data[i] = (char)(i % 251);
    assert_int_equal(linux_frames_install(range, data, node), expected);
    assert_int_equal(present_size(range), expected);
    assert_memory_equal((char *)range.start, data, expected);
    memset((char *)range.start, 1, expected);
}

static void keeps_no_more_than_it_has_grown(void **state)
{
    (void)state;
    struct linux_range first = filled(RUN), second = filled(RUN);
    assert_int_equal(backend->protect(first, false), 0);
    assert_int_equal(linux_frames_keep(first), RUN);
    assert_int_equal(present_size(first), 0);
    assert_int_equal(linux_frames_keep(second), 0);
    expect_install(tracked(RUN), LINUX_NUMA_ANY, RUN);
    expect_install(first, LINUX_NUMA_ANY, 0);
}

static void stops_at_a_hole(void **state)
{
    (void)state;
    struct linux_range range = filled(RUN);
    assert_int_equal(backend->drop((struct linux_range){range.start + 3 * PAGE, PAGE, 0}), 0);
    assert_int_equal(linux_frames_keep(range), 3 * PAGE);
    expect_install(tracked(RUN), LINUX_NUMA_ANY, 3 * PAGE);
}

static void stops_at_a_border_between_mappings(void **state)
{
    (void)state;
    struct linux_range range = filled(RUN);
    assert_int_equal(linux_frames_keep(range), RUN);
    assert_int_equal(madvise((char *)range.start, PAGE, MADV_RANDOM), 0);
    expect_install(range, LINUX_NUMA_ANY, 0);
    /* The frames that could not be moved have made room. */
    range = filled(RUN);
    assert_int_equal(linux_frames_keep(range), RUN);
    expect_install(range, LINUX_NUMA_ANY, RUN);
}

static void leaves_frames_that_a_child_has(void **state)
{
    (void)state;
    struct linux_range kept = filled(RUN), shared = filled(RUN);
    assert_int_equal(linux_frames_keep(kept), RUN);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_install(kept, LINUX_NUMA_ANY, RUN);
    assert_int_equal(linux_frames_keep(shared), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void evicts_all_or_nothing(void **state)
{
    (void)state;
    struct linux_range range = filled(RUN);
    char expected[RUN] = {1};
    memset(expected + 5 * PAGE, 2, PAGE);
    memcpy((char *)range.start, expected, RUN);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_null(linux_frames_evict(range, true));
    assert_int_equal(present_size(range), RUN);
    /* Only a page that has been written since the fork can be moved. */
    *(char *)range.start = expected[0] = 3;
    const void *contents = linux_frames_evict(range, true);
    assert_non_null(contents);
    assert_int_equal(present_size(range), 0);
    expect_install(range, LINUX_NUMA_ANY, 0);
    assert_memory_equal(contents, expected, RUN);
    linux_frames_release(contents);
    expect_install(range, LINUX_NUMA_ANY, RUN);
}

static void gives_frames_of_the_right_numa_node(void **state)
{
    (void)state;
    struct linux_range range = filled(RUN);
    numa_node = 1;
    assert_int_equal(linux_frames_keep(range), RUN);
    expect_install(range, 0, 0);
    expect_install(range, 1, RUN);
}

static void makes_huge_pages_only_where_allowed(void **state)
{
    (void)state;
    if (!works)
        skip();
    struct linux_range range = tracked(LINUX_HUGE_PAGE);
    assert_int_equal(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    assert_int_equal(linux_frames_clear_huge(range), 0);
    assert_int_equal(present_size(range), 0);
    assert_int_equal(prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0), 0);
    /* The system need not grant one. */
    if (!linux_frames_clear_huge(range))
        skip();
    static const char zeros[LINUX_HUGE_PAGE];
    assert_memory_equal((char *)range.start, zeros, LINUX_HUGE_PAGE);
    struct linux_range part = {range.start + RUN, RUN, range.protection};
    assert_int_equal(linux_frames_keep(part), RUN);
    assert_int_equal(present_size(range), LINUX_HUGE_PAGE - RUN);
    expect_install(part, LINUX_NUMA_ANY, RUN);
}

/* Returns how often it got frames from the pool, or NULL if a page was wrong. */
static void *exchange(void *argument)
{
    struct linux_range range = *(struct linux_range *)argument;
    uintptr_t data[RUN / sizeof(uintptr_t)], reused = 0;
    for (uintptr_t round = 0; round < 500; round++) {
        for (size_t i = 0; i < RUN / sizeof *data; i++)
            data[i] = range.start + round + i;
        size_t kept = linux_frames_keep(range);
        (void)backend->drop((struct linux_range){range.start + kept, RUN - kept, 0});
        size_t done = linux_frames_install(range, data, LINUX_NUMA_ANY);
        if (backend->install((struct linux_range){range.start + done, RUN - done, range.protection},
                             (char *)data + done, true) != 0 ||
            memcmp((char *)range.start, data, RUN) != 0)
            return NULL;
        reused += done > 0;
    }
    return (void *)reused;
}

static void serves_several_threads(void **state)
{
    (void)state;
    struct linux_range ranges[THREADS];
    pthread_t threads[THREADS];
    linux_frames_grow(THREADS * RUN);
    for (int i = 0; i < THREADS; i++) {
        ranges[i] = filled(RUN);
        assert_int_equal(pthread_create(&threads[i], NULL, exchange, &ranges[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *reused = NULL;
        assert_int_equal(pthread_join(threads[i], &reused), 0);
        assert_non_null(reused);
    }
}

static void versions_compare_as_numbers(void **state)
{
    (void)state;
    assert_false(linux_version_reaches("5.14.0-427.el9.x86_64", 6, 3));
    assert_false(linux_version_reaches("6.2.0-20-generic", 6, 3));
    assert_false(linux_version_reaches("6.8.0", 6, 18));
    assert_false(linux_version_reaches("", 6, 3));
    assert_true(linux_version_reaches("6.3-rc7", 6, 3));
    assert_true(linux_version_reaches("6.12.1", 6, 3));
    assert_true(linux_version_reaches("7.0.0", 6, 18));
}

int main(void)
{
    long descriptor = backend->descriptor();
    /* A node that is short of memory gets no pool. */
    if (linux_frames_open((int)descriptor, (size_t)getpagesize(), 400 << 20))
        return 1;
    works = descriptor >= 0 && backend->open((int)descriptor, PAGE) == 0 &&
            linux_frames_open((int)descriptor, (size_t)getpagesize(), 0);
    linux_frames_grow(RUN);
    const struct CMUnitTest tests[] = {cmocka_unit_test(versions_compare_as_numbers),
                                       cmocka_unit_test(keeps_no_more_than_it_has_grown),
                                       cmocka_unit_test(stops_at_a_hole),
                                       cmocka_unit_test(stops_at_a_border_between_mappings),
                                       cmocka_unit_test(leaves_frames_that_a_child_has),
                                       cmocka_unit_test(evicts_all_or_nothing),
                                       cmocka_unit_test(gives_frames_of_the_right_numa_node),
                                       cmocka_unit_test(makes_huge_pages_only_where_allowed),
                                       cmocka_unit_test(serves_several_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
