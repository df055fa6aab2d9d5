/* Where pages are, and what they cost: untouched, locked and pinned memory, and advice. */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "cases.h"
#include "support/random.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum {
    SIZE = 16 * PAGE,
    LARGE = 64 * MIB,
    POPULATE_WRITE = 23
};

static char *area;

/* In KiB. */
static long status_field(const char *name)
{
    char text[4096] = {0};
    int status = open("/proc/self/status", O_RDONLY);
    CHECK(read(status, text, sizeof text - 1) > 0 && close(status) == 0 && strstr(text, name));
    return strtol(strstr(text, name) + strlen(name), NULL, 10);
}

static void read_every_page(const volatile char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += PAGE)
        CHECK_EQUAL(bytes[i], 0);
}

/* The script looks at the other nodes' memory. */
static void untouched_memory(void)
{
    AWAY area = map_fresh(2 * LARGE), read_every_page(area, LARGE);
    IN_TURN read_every_page(area, 2 * LARGE), check_node();
    AT_HOME CHECK(status_field("RssAnon:") < LARGE / 2 / 1024);
    AT_HOME CHECK_EQUAL(area[5]++ + area[LARGE + 5]++, 0);
    IN_TURN CHECK_EQUAL(area[5]++ + area[LARGE + 5]++, 2 + 2 * turn);
}

static void large_writable_file(void)
{
    AWAY
    {
        int file = filled_file(PAGE, 1);
        CHECK_EQUAL(ftruncate(file, 4 * LARGE), 0);
        area = map_with(4 * LARGE, READ_WRITE, MAP_PRIVATE, file);
    }
    IN_TURN CHECK(is_filled(area, PAGE, 1) && area[3 * LARGE]++ == turn);
    AT_HOME CHECK(status_field("RssAnon:") < LARGE / 2 / 1024);
}

static void huge_reservation(void)
{
    const size_t size = (size_t)1 << 42;
    AWAY area = map_with(size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1);
    AWAY CHECK_EQUAL(mprotect(area, size, READ_WRITE), 0);
    IN_TURN CHECK_EQUAL(area[size / 2]++, turn), check_node();
    AWAY CHECK_EQUAL(madvise(area, size, MADV_DONTNEED) | area[size / 2] | munmap(area, size), 0);
}

static void special_places(void)
{
    AWAY fill(area = map_with(SIZE, READ_WRITE, ANONYMOUS | MAP_32BIT | MAP_POPULATE, -1), SIZE, 1);
    IN_TURN CHECK((uintptr_t)area < INT32_MAX && is_filled(area, SIZE, 1));
    AWAY CHECK(mmap(area, PAGE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED && errno == EBADF);
    AWAY CHECK(mmap(area, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
    IN_TURN CHECK(is_filled(area, SIZE, 1));
    AWAY CHECK((area = mmap((void *)0x200000000000, PAGE, READ_WRITE, ANONYMOUS | MAP_GROWSDOWN, -1, 0)) !=
               MAP_FAILED);
    IN_TURN CHECK_EQUAL(area[-PAGE]++, turn);
}

static int resident_pages(void)
{
    unsigned char pages[SIZE / PAGE];
    int count = 0;
    CHECK_EQUAL(mincore(area, SIZE, pages), 0);
    for (size_t i = 0; i < sizeof pages; i++)
        count += pages[i] & 1;
    return count;
}

static void locked(void)
{
    AWAY fill(area = map_fresh(SIZE + 2 * PAGE), PAGE, 2);
    BETWEEN CHECK(mlock(area, SIZE) == 0 && status_field("VmLck:") == SIZE / 1024);
    AT_HOME CHECK_EQUAL(resident_pages(), SIZE / PAGE);
    IN_TURN CHECK_EQUAL(area[PAGE]++, turn), check_node();
    AWAY CHECK_EQUAL(status_field("VmLck:"), SIZE / 1024);
    AWAY CHECK_ERROR(madvise(area, SIZE, MADV_DONTNEED), EINVAL);
    AWAY CHECK_ERROR(msync(area, SIZE, MS_INVALIDATE), EBUSY);
    IN_TURN CHECK(is_filled(area, PAGE, 2));
    AWAY CHECK(munlock(area, SIZE) == 0 && status_field("VmLck:") == 0 && munmap(area + SIZE, PAGE) == 0);
    AWAY CHECK_ERROR(mlock2(area, SIZE, 2), EINVAL);
    /* It locks what lies before the hole. */
    AWAY CHECK_ERROR(mlock(area, SIZE + 2 * PAGE), ENOMEM);
    IN_TURN CHECK_EQUAL(area[PAGE]++, TEAM + turn);
    AWAY CHECK(munlockall() == 0 && status_field("VmLck:") == 0);
}

static void locked_in_future(void)
{
    AWAY CHECK_ERROR(mlockall(MCL_ONFAULT), EINVAL);
    AWAY CHECK(mlockall(MCL_FUTURE) == 0 && (area = map_fresh(SIZE)) && resident_pages() == SIZE / PAGE);
    IN_TURN CHECK_EQUAL(area[0]++, turn);
    AWAY CHECK(status_field("VmLck:") >= SIZE / 1024 && munlockall() == 0 && status_field("VmLck:") == 0);
}

static void pinned_allocator(void)
{
    AWAY
    {
        omp_alloctrait_t trait = {omp_atk_pinned, omp_atv_true};
        area = omp_alloc(SIZE, omp_init_allocator(omp_default_mem_space, 1, &trait));
    }
    IN_TURN area[turn] = 1, check_node();
    AT_HOME CHECK(status_field("VmLck:") >= SIZE / 1024);
}

static void all_locked(void)
{
    AWAY area = map_fresh(SIZE);
    AWAY CHECK(mlockall(MCL_CURRENT) == 0 && resident_pages() == SIZE / PAGE);
    IN_TURN CHECK_EQUAL(area[0]++, turn), check_node();
    AWAY CHECK(munlockall() == 0 && status_field("VmLck:") == 0);
}

/* Without CAP_IPC_LOCK. */
static void lock_limit(void)
{
    AWAY area = map_fresh(2 * SIZE), CHECK_EQUAL(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){SIZE, SIZE}), 0);
    AWAY CHECK_ERROR(mlock(area, 2 * SIZE), ENOMEM);
    AWAY CHECK_ERROR(mlockall(MCL_CURRENT), ENOMEM);
    AWAY CHECK(mlockall(MCL_FUTURE) == 0 &&
               mmap(NULL, 2 * SIZE, READ_WRITE, ANONYMOUS, -1, 0) == MAP_FAILED && errno == EAGAIN);
    AWAY CHECK(munlockall() == 0 && mlock(area, SIZE) == 0);
    IN_TURN CHECK_EQUAL(area[0]++, turn), check_node();
}

static void memory_policy(void)
{
    unsigned long mask = 1;
    int mode = -1;
    AWAY fill(area = map_fresh(SIZE), SIZE, 3);
    BARRIER();
    if (syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) != 0)
        return; /* The kernel has no NUMA, or a container forbids it. */
    AWAY CHECK_ERROR(syscall(SYS_mbind, area, SIZE, 99, &mask, 2, 0), EINVAL);
    AWAY CHECK_EQUAL(syscall(SYS_mbind, area, SIZE, MPOL_PREFERRED, &mask, 2, 0), 0);
    IN_TURN CHECK(is_filled(area, SIZE, 3));
    AWAY CHECK(syscall(SYS_get_mempolicy, &mode, NULL, 0, area, MPOL_F_ADDR) == 0 && mode == MPOL_PREFERRED);
}

static void populated_and_freed(void)
{
    AWAY fill(area = map_fresh(SIZE), PAGE, 4);
    /* It came with Linux 5.14. */
    BETWEEN CHECK(madvise(area, SIZE, POPULATE_WRITE) == 0 ? resident_pages() == SIZE / PAGE
                                                           : errno == EINVAL);
    IN_TURN CHECK(is_filled(area, PAGE, 4));
    AWAY CHECK_ERROR(madvise(area, SIZE, 999), EINVAL);
    AWAY CHECK_EQUAL(madvise(area, SIZE, MADV_FREE), 0), fill(area, SIZE, 5);
    IN_TURN CHECK(is_filled(area, SIZE, 5));
}

static void advice_on_fork(void)
{
    AWAY fill(area = map_fresh(3 * PAGE), 3 * PAGE, 6);
    AWAY CHECK_EQUAL(
        madvise(area + PAGE, PAGE, MADV_DONTFORK) | madvise(area + 2 * PAGE, PAGE, MADV_WIPEONFORK), 0);
    AWAY fill(area, 3 * PAGE, 7);
    AT_HOME
    {
        pid_t child = fork();
        if (child == 0)
            _exit(!is_filled(area, PAGE, 7) || msync(area + PAGE, PAGE, 0) == 0 ||
                  !is_zero(area + 2 * PAGE, PAGE));
        CHECK_EQUAL(status_of(child), 0);
    }
    IN_TURN CHECK(is_filled(area, 3 * PAGE, 7));
}

static void main_stack_bounds(void)
{
    volatile char frame[SIZE];
    AT_HOME area = (char *)frame;
    AWAY area[SIZE / 2] = 1;
    AT_HOME
    {
        pthread_attr_t attributes;
        struct rlimit limit;
        void *low;
        size_t size;
        CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 && getrlimit(RLIMIT_STACK, &limit) == 0);
        CHECK(pthread_attr_getstack(&attributes, &low, &size) == 0 && (size_t)(area - (char *)low) < size);
        CHECK(limit.rlim_cur == RLIM_INFINITY || size + MIB > limit.rlim_cur);
        area = NULL;
    }
}

/* The script counts the messages. */
static void mappings_of_the_origin(void)
{
    AWAY fill(area = map_fresh(2 * SIZE), PAGE, 8);
    AT_HOME for (int round = 0; round < 1000; round++)
    {
        CHECK_EQUAL(mprotect(area + SIZE, PAGE, round % 2 ? READ_WRITE : PROT_READ), 0);
        char *own = map_with(SIZE, PROT_NONE, ANONYMOUS, -1);
        CHECK_EQUAL(mprotect(own, SIZE, READ_WRITE), 0);
        own[0] = 1;
        own = mremap(own, SIZE, 4 * SIZE, MREMAP_MAYMOVE);
        CHECK(own != MAP_FAILED && own[0] == 1 &&
              (madvise(own, SIZE, MADV_DONTNEED) | munmap(own, 4 * SIZE)) == 0);
    }
}

/* On three nodes. The script counts the messages of the one that has no part in it. */
static void mappings_of_two_nodes(void)
{
    AWAY for (int round = 0; round < 100; round++)
    {
        char *own = map_fresh(SIZE);
        fill(own, 2 * PAGE, round);
        CHECK_EQUAL(mprotect(own, PAGE, PROT_READ) | madvise(own + PAGE, PAGE, MADV_DONTNEED), 0);
        CHECK(is_filled(own, PAGE, round) && is_zero(own + PAGE, PAGE) && munmap(own, SIZE) == 0);
    }
}

/* A node that comes late finds the range as the changes have left it. */
static void late_sharer(void)
{
    AWAY fill(area = map_fresh(4 * PAGE), 4 * PAGE, 5);
    AT_HOME CHECK_EQUAL(mprotect(area, PAGE, PROT_READ) | munmap(area + 2 * PAGE, PAGE), 0);
    BETWEEN
    {
        CHECK(is_filled(area, 2 * PAGE, 5) && area[3 * PAGE] == pattern(3 * PAGE, 5));
        CHECK_ERROR(getrandom(area, 1, 0), EFAULT);
        area[PAGE] = 0;
    }
    AWAY CHECK(area[PAGE] == 0 && madvise(area + 3 * PAGE, PAGE, MADV_DONTNEED) == 0);
    IN_TURN CHECK(is_zero(area + 3 * PAGE, PAGE));
}

/* Of 390 MiB. */
static void room_under_a_limit(void)
{
    static _Atomic int done;
    static void *volatile blocks[20];
#pragma omp task
    done++;
    AT_HOME for (int i = 0; i < 20; i++) CHECK((blocks[i] = malloc(4 * MIB)));
    AWAY CHECK(done == TEAM && (area = malloc(130 * MIB)));
    IN_TURN area[turn * 60 * MIB] = 1;
}

/* The script counts the system calls. */
static void temporary_arrays(void)
{
    AWAY for (int round = 0; round < 500; round++)
    {
        volatile char *array = malloc(LARGE);
        array[0] = array[LARGE - 1] = 1;
        free((void *)array);
    }
    AWAY CHECK((area = calloc(LARGE, 1)) && area[0] == 0 && area[LARGE - 1] == 0);
}

/* The script provides the device. */
static void pinning_device(void)
{
    AWAY fill(area = map_fresh(SIZE), SIZE, 9);
    AT_HOME CHECK(open("/dev/infiniband/uverbs0", O_RDWR) >= 0);
    for (int round = 0; round < 20; round++) {
        BARRIER();
        CHECK(is_filled(area, SIZE, 9) && node_now() == 0);
    }
}

static void change_at_random(uint64_t *random, char *pages, int file)
{
    size_t first = unit_random(random) % (SIZE / PAGE),
           size = (1 + unit_random(random) % (SIZE / PAGE - first)) * PAGE;
    unsigned char found[SIZE / PAGE];
    pages += first * PAGE;
    switch (unit_random(random) % 5) {
    case 0:
        CHECK_EQUAL(mincore(pages, size, found), 0);
        break;
    case 1:
        CHECK_EQUAL(mlock(pages, size), 0);
        break;
    case 2:
        CHECK_EQUAL(munlock(pages, size), 0);
        break;
    case 3:
        CHECK_EQUAL(mprotect(pages, size, READ_WRITE | (unit_random(random) % 2 ? PROT_EXEC : 0)), 0);
        break;
    default:
        CHECK_EQUAL(pwrite(file, "", 1, 0), 1);
    }
}

/* Memory is shared and made local again under threads that count in it. */
static void changes_under_way(void)
{
    enum {
        STEPS = 40 * SIZE / PAGE
    };
    static char *areas[2];
    static int file;
    uint64_t random = 1 + (uint64_t)omp_get_thread_num();
    AWAY CHECK_EQUAL(ftruncate(file = filled_file(0, 0), SIZE), 0);
    AWAY areas[0] = map_fresh(SIZE), areas[1] = map_with(SIZE, READ_WRITE, MAP_PRIVATE, file);
    BARRIER();
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 2; i++)
            __atomic_fetch_add((int *)(areas[i] + step * PAGE % SIZE), 1, __ATOMIC_RELAXED);
        if (step % 8 == omp_get_thread_num())
            change_at_random(&random, areas[unit_random(&random) % 2], file);
    }
    IN_TURN for (int at = 0; at < 2 * SIZE; at += PAGE)
        CHECK_EQUAL(*(int *)(areas[at / SIZE] + at % SIZE), TEAM * STEPS * PAGE / SIZE);
    AWAY CHECK_EQUAL(munmap(areas[0], SIZE) | munmap(areas[1], SIZE), 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(large_writable_file),
        CASE(huge_reservation),
        CASE(special_places),
        CASE(locked),
        CASE(locked_in_future),
        CASE(memory_policy),
        CASE(populated_and_freed),
        CASE(advice_on_fork),
        CASE(main_stack_bounds),
        CASE(changes_under_way),
        CASE(late_sharer),
        NAMED_CASE(untouched_memory),
        NAMED_CASE(all_locked),
        NAMED_CASE(pinned_allocator),
        NAMED_CASE(lock_limit),
        NAMED_CASE(mappings_of_the_origin),
        NAMED_CASE(mappings_of_two_nodes),
        NAMED_CASE(pinning_device),
        NAMED_CASE(temporary_arrays),
        NAMED_CASE(room_under_a_limit),
    };
    return RUN_CASES(cases);
}
