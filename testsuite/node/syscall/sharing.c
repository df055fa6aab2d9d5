/* Memory that is shared and taken back, over and over, while threads of every node use it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "cases.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
    PAGES = 64,
    SIZE = PAGES * PAGE,
    ROUNDS = 60
};

static char *area;
static int file;
/* Away from the program's data, which one case takes back. */
static atomic_int *step;

static void take_back(char *start, size_t size)
{
    CHECK_EQUAL(madvise(start, size, MADV_DOFORK), 0);
}

static void begin(void)
{
    AT_HOME step = (atomic_int *)map_fresh(PAGE);
    BARRIER();
}

/* The origin's threads must never see the pages that it has not yet filled from the file. */
static void read_while_taken_back(void)
{
    enum {
        LARGE = 16 * MIB
    };
    AT_HOME CHECK_EQUAL(ftruncate(file = filled_file(LARGE, 1), 2 * LARGE), 0);
    /* Written pages make it take long. */
    AT_HOME area = map_with(2 * LARGE, READ_WRITE, MAP_PRIVATE, file), memset(area + LARGE, 1, LARGE);
    begin();
    for (int round = 1; round <= ROUNDS / 6; round++) {
        AWAY CHECK(*(volatile char *)area == pattern(0, 1) && ((volatile char *)area)[2 * LARGE - 1] == 1);
        AT_HOME memset(area + LARGE, 1, LARGE);
        AWAY take_back(area, 2 * LARGE), *step = round;
        for (size_t i = 0; omp_get_thread_num() == 0 && *step != round; i = (i + 37 * PAGE + 1) % LARGE) {
            for (volatile int delay = 0; delay < 100000; delay++)
                continue;
            CHECK_EQUAL(((volatile char *)area)[i], pattern(i, 1));
        }
    }
}

static void disturb(char *start, int round)
{
    unsigned char present[PAGES];
    char *page = start + round % PAGES * PAGE;
    pid_t child;
    switch (round % 6) {
    case 0:
        take_back(start, SIZE);
        break;
    case 1:
        CHECK_EQUAL(mprotect(page, PAGE, READ_WRITE | PROT_EXEC) | mprotect(page, PAGE, READ_WRITE), 0);
        break;
    case 2:
        CHECK_EQUAL(mincore(start, SIZE, present), 0);
        break;
    case 3:
        CHECK_EQUAL(mlock(page, PAGE) | munlock(page, PAGE), 0);
        break;
    case 4:
        CHECK_EQUAL(pwrite(file, start, SIZE, SIZE), SIZE);
        break;
    default:
        if ((child = fork()) == 0)
            _exit(0);
        CHECK_EQUAL(status_of(child), 0);
    }
}

/* Each thread counts in a word of its own on every page, and all in one more. */
static void count_in(char *start)
{
    static atomic_int total;
    int me = omp_get_thread_num(), sweeps = 0;
    AT_HOME file = filled_file(0, 0), atomic_store(&total, 0);
    begin();
    for (; me == 1 ? sweeps < ROUNDS : !*step; sweeps++) {
        for (int page = 0; page < PAGES; page += 7) {
            atomic_int *words = (atomic_int *)(start + page * PAGE);
            CHECK_EQUAL(((volatile int *)words)[me]++, sweeps);
            words[TEAM]++;
        }
        /* Any system call also takes a thread that has come home back to its node. */
        if (me == 1)
            disturb(start, sweeps);
        else
            nanosleep(&(struct timespec){0, 1}, NULL);
    }
    *step = 1;
    total += sweeps;
    IN_TURN for (int page = 0; page < PAGES; page += 7)
        CHECK_EQUAL(((int *)(start + page * PAGE))[TEAM], total);
}

static void count_in_fresh_memory(void)
{
    AWAY area = map_fresh(SIZE);
    BARRIER();
    count_in(area);
}

static void count_in_a_file(void)
{
    AWAY CHECK_EQUAL(ftruncate(file = filled_file(0, 0), SIZE), 0);
    AWAY area = map_with(SIZE, READ_WRITE, MAP_PRIVATE, file);
    BARRIER();
    count_in(area);
}

static void count_in_data(void)
{
    static _Alignas(PAGE) char data[SIZE] = {[PAGE - 1] = 1};
    count_in(data);
}

static void count_on_stacks(void)
{
    _Alignas(PAGE) char frame[SIZE] = {0};
    for (int owner = 0; owner <= LAST; owner += LAST) {
        if (turn_of(owner))
            area = frame;
        BARRIER();
        count_in(area);
    }
    BARRIER();
}

/* The kernel holds the page of the futex until the thread that waits on it has sent the data. */
static void futex_beside_a_blocked_call(void)
{
    static int ends[2];
    AT_HOME area = map_fresh(MIB + PAGE), CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    begin();
    char *data = omp_get_thread_num() == LAST ? map_fresh(MIB) : NULL;
    for (int round = 0; round < ROUNDS; round++) {
        BARRIER();
        if (omp_get_thread_num() == 0) {
            while (*step != 2 * round + 1)
                sched_yield();
            nanosleep(&(struct timespec){0, round * 5000}, NULL);
            *step += 1;
            CHECK_EQUAL(recv(ends[0], area + 8, MIB, MSG_WAITALL), MIB);
        } else if (data) {
            CHECK_EQUAL(*(volatile int *)area, 0);
            check_away();
            *step += 1;
            for (int more = 20; more > 0; more -= *step == 2 * round + 2)
                CHECK_ERROR(syscall(SYS_futex, area, FUTEX_WAIT_PRIVATE, 1, NULL), EAGAIN);
            CHECK_EQUAL(send(ends[1], data, MIB, 0), MIB);
        }
    }
}

/* A thread gets on, however soon another takes back what it has asked for. */
static void no_starving(void)
{
    AT_HOME fill(area = map_fresh(SIZE), SIZE, 1);
    begin();
    if (omp_get_thread_num() == LAST)
        CHECK(is_filled(area, SIZE, 1)), *step = 1;
    while (omp_get_thread_num() == 0 && !*step)
        take_back(area, SIZE);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(read_while_taken_back), CASE(count_in_fresh_memory), CASE(count_in_a_file),
        CASE(count_in_data),         CASE(count_on_stacks),       CASE(futex_beside_a_blocked_call),
        CASE(no_starving),
    };
    return RUN_CASES(cases);
}
