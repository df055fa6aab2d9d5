/* A private mapping of a file, read on every node while the file changes. */
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "cases.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
    PAGES = 40,
    SIZE = PAGES * PAGE,
    OWN = 9 /* the page that the program writes; its neighbours must stay the file's */
};

static char *area, bytes[SIZE], path[64];
static int file;

static void by_pwrite(int seed)
{
    (void)seed;
    CHECK_EQUAL(pwrite(file, bytes, SIZE, 0), SIZE);
}

static void by_writev_elsewhere(int seed)
{
    (void)seed;
    int other = open(path, O_WRONLY);
    struct iovec parts[] = {{bytes, 5}, {bytes + 5, SIZE - 5}};
    CHECK(writev(other, parts, 2) == SIZE && close(other) == 0);
}

static void by_copy_file_range(int seed)
{
    int source = filled_file(SIZE, seed);
    CHECK(copy_file_range(source, NULL, file, &(off_t){0}, SIZE, 0) == SIZE && close(source) == 0);
}

static void by_sendfile(int seed)
{
    int source = filled_file(SIZE, seed);
    CHECK(lseek(file, 0, SEEK_SET) == 0 && sendfile(file, source, NULL, SIZE) == SIZE && close(source) == 0);
}

static void by_splice(int seed)
{
    (void)seed;
    int ends[2];
    CHECK_EQUAL(pipe(ends), 0);
    for (off_t at = 0; at < SIZE;)
        CHECK(write(ends[1], bytes + at, PAGE) == PAGE && splice(ends[0], NULL, file, &at, PAGE, 0) == PAGE);
    CHECK_EQUAL(close(ends[0]) | close(ends[1]), 0);
}

static void by_child(int seed)
{
    (void)seed;
    pid_t child = fork();
    if (child == 0) {
        memcpy(map_with(SIZE, READ_WRITE, MAP_SHARED, file), bytes, SIZE);
        _exit(0);
    }
    CHECK_EQUAL(status_of(child), 0);
}

static void by_child_that_lives_on(int seed)
{
    (void)seed;
    int ends[2];
    char done = 0;
    CHECK_EQUAL(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(pwrite(file, bytes, SIZE, 0) != SIZE || write(ends[1], "", 1) != 1);
    CHECK(child > 0 && read(ends[0], &done, 1) == 1 && (close(ends[0]) | close(ends[1])) == 0);
}

static void check_contents(int seed, bool has_own)
{
    for (size_t i = 0; i < SIZE; i++)
        CHECK_EQUAL(area[i], pattern(i, has_own && i / PAGE == OWN ? 1 : seed));
    check_node();
}

static void map_anew(int protection)
{
    area = map_with(SIZE, protection, MAP_PRIVATE, file = filled_file(SIZE, 1));
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
}

static void follow_writes(int protection)
{
    static void (*const ways[])(int) = {
        by_pwrite, by_writev_elsewhere,   by_copy_file_range, by_sendfile, by_splice,
        by_child,  by_child_that_lives_on};
    bool has_own = protection & PROT_WRITE;
    AWAY map_anew(protection);
    IN_TURN check_contents(1, false);
    /* The same value: only the write itself makes the page the program's. */
    AWAY if (has_own) * (volatile char *)&area[OWN * PAGE] = pattern(OWN * PAGE, 1);
    for (int way = 0; way < (int)(sizeof ways / sizeof *ways); way++) {
        BETWEEN fill(bytes, SIZE, 2 + way), ways[way](2 + way);
        IN_TURN check_contents(2 + way, has_own);
    }
    AT_HOME CHECK_EQUAL(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE), 0);
    IN_TURN CHECK(is_zero(area, OWN * PAGE) && is_zero(area + OWN * PAGE, PAGE) == !has_own);
}

static void read_only(void)
{
    follow_writes(PROT_READ);
}

static void writable(void)
{
    follow_writes(READ_WRITE);
}

/* Read-ahead must not take the pages beyond for written. */
static void written_in_a_sweep(void)
{
    AWAY map_anew(READ_WRITE), memset(area, 0, SIZE / 2);
    AT_HOME memset(area + SIZE - 6 * PAGE, 0, 5 * PAGE), fill(bytes, SIZE, 2), by_pwrite(2);
    IN_TURN for (size_t i = 0; i < SIZE; i++)
        CHECK_EQUAL(area[i], i < SIZE / 2 || (i >= SIZE - 6 * PAGE && i < SIZE - PAGE) ? 0 : bytes[i]);
}

static void shared_mapping(void)
{
    static char *shared;
    AWAY map_anew(READ_WRITE);
    IN_TURN check_contents(1, false);
    AT_HOME shared = map_with(SIZE, READ_WRITE, MAP_SHARED, file);
    for (int seed = 2; seed < 4; seed++) {
        AT_HOME fill(shared, SIZE, seed);
        IN_TURN CHECK(is_filled(area, SIZE, seed));
    }
    AT_HOME CHECK_EQUAL(munmap(shared, SIZE), 0);
    IN_TURN check_contents(3, false);
}

/* ---- Another process keeps the file mapped, and writes whenever it is asked ---- */

static int asks[2], answers[2];
static volatile sig_atomic_t signalled;
static _Atomic int *flag;

static void note_signal(int number)
{
    signalled = number;
}

static void tell_by_pipe(void)
{
    CHECK_EQUAL(write(answers[1], "", 1), 1);
}

static void hear_by_pipe(void)
{
    CHECK_EQUAL(read(answers[0], &(char){0}, 1), 1);
}

static void tell_by_name(void)
{
    CHECK_EQUAL(mkdir("written", 0700), 0);
}

static void hear_by_name(void)
{
    while (rmdir("written") != 0)
        sched_yield();
}

static void tell_by_signal(void)
{
    CHECK_EQUAL(kill(getppid(), SIGUSR1), 0);
}

static void hear_by_signal(void)
{
    while (!signalled)
        sched_yield();
    signalled = 0;
}

static void tell_by_memory(void)
{
    *flag = 1;
}

static void hear_by_memory(void)
{
    while (!*flag)
        sched_yield();
    *flag = 0;
}

/* A file that has not been written for a long time, and has a name. */
static void map_old_file(int protection)
{
    fill(bytes, SIZE, 1);
    file = open("old", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(file, bytes, SIZE) == SIZE && futimens(file, (struct timespec[2]){{1, 0}, {1, 0}}) == 0);
    area = map_with(SIZE, protection, MAP_PRIVATE, file);
}

/* A file that was written a moment ago. No descriptor is left that could write it. */
static void map_new_file(int protection)
{
    fill(bytes, SIZE, 1);
    (void)unlink("new");
    file = open("new", O_WRONLY | O_CREAT, 0600);
    CHECK(write(file, bytes, SIZE) == SIZE && close(file) == 0);
    nap_ms(50);
    area = map_with(SIZE, protection, MAP_PRIVATE, file = open("new", O_RDONLY));
}

static void map_file_then_open_to_write(int protection)
{
    map_new_file(protection);
    file = open("new", O_RDWR);
}

static void follow_writer(void (*map)(int), int protection, void (*tell)(void), void (*hear)(void))
{
    static pid_t child;
    AT_HOME
    {
        map(protection);
        CHECK_EQUAL(pipe(asks) | pipe(answers), 0);
        if ((child = fork()) == 0) {
            char *shared = map_with(SIZE, READ_WRITE, MAP_SHARED, file), seed;
            for (close(asks[1]); read(asks[0], &seed, 1) == 1; tell())
                fill(shared, SIZE, seed);
            _exit(0);
        }
    }
    for (char seed = 1; seed < 4; seed++) {
        AT_HOME if (seed > 1) CHECK_EQUAL(write(asks[1], &seed, 1), 1), hear();
        IN_TURN
        {
            CHECK(is_filled(area, SIZE, seed));
            if (!flag)
                check_node();
        }
    }
    AT_HOME CHECK(close(asks[1]) == 0 && status_of(child) == 0 && munmap(area, SIZE) == 0);
}

static void written_through_another_mapping(void)
{
    AT_HOME CHECK(signal(SIGUSR1, note_signal) != SIG_ERR);
    follow_writer(map_old_file, PROT_READ, tell_by_pipe, hear_by_pipe);
    follow_writer(map_old_file, READ_WRITE, tell_by_name, hear_by_name);
    follow_writer(map_old_file, PROT_READ, tell_by_signal, hear_by_signal);
    follow_writer(map_file_then_open_to_write, PROT_READ, tell_by_pipe, hear_by_pipe);
}

/* The writer's pages are dirty before the file is mapped, so its later stores change no timestamp. */
static void written_through_an_earlier_mapping(void)
{
    static pid_t child;
    AT_HOME
    {
        map_new_file(PROT_READ);
        CHECK_EQUAL(munmap(area, SIZE) | pipe(asks) | pipe(answers), 0);
        if ((child = fork()) == 0) {
            int writer = open("new", O_RDWR);
            char *shared = map_with(SIZE, READ_WRITE, MAP_SHARED, writer), seed;
            for (close(writer), close(asks[1]); read(asks[0], &seed, 1) == 1; tell_by_pipe())
                fill(shared, SIZE, seed);
            _exit(0);
        }
    }
    for (char seed = 1; seed < 4; seed++) {
        AT_HOME CHECK_EQUAL(write(asks[1], &seed, 1), 1), hear_by_pipe();
        AT_HOME if (seed == 1) nap_ms(50), area = map_with(SIZE, PROT_READ, MAP_PRIVATE, file);
        IN_TURN check_contents(seed, false);
    }
    AT_HOME CHECK(close(asks[1]) == 0 && status_of(child) == 0 && munmap(area, SIZE) == 0);
}

static void told_through_memory(void)
{
    AT_HOME flag = (void *)map_with(PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    AT_HOME flag = mremap(flag, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map_fresh(PAGE));
    follow_writer(map_old_file, PROT_READ, tell_by_memory, hear_by_memory);
    AT_HOME
    {
        int segment = shmget(IPC_PRIVATE, PAGE, 0600);
        CHECK(shmat(segment, flag, SHM_REMAP) == flag && shmctl(segment, IPC_RMID, NULL) == 0);
    }
    follow_writer(map_old_file, READ_WRITE, tell_by_memory, hear_by_memory);
    AT_HOME CHECK_EQUAL(shmdt(flag), 0), flag = NULL, map_anew(PROT_READ);
    IN_TURN check_contents(1, false);
}

/* The script counts the pages that move. */
static void unchanged_file(void)
{
    AT_HOME map_old_file(PROT_READ);
    for (int round = 0; round < 50; round++) {
        AT_HOME CHECK_EQUAL(pread(file, &(char){0}, 1, 0), 1);
        AWAY check_contents(1, false);
    }
}

/* ---- Mapping a file has no side effects, such as a lease would have ---- */

static void descriptor_is_unchanged(void)
{
    AT_HOME
    {
        map_new_file(PROT_READ);
        CHECK(munmap(area, SIZE) == 0 && fchmod(file, 0600) == 0 && fcntl(file, F_SETOWN, getpid()) == 0);
        area = map_with(SIZE, PROT_READ, MAP_PRIVATE, file);
        CHECK_EQUAL(fcntl(file, F_GETOWN), getpid());
        CHECK(fcntl(file, F_GETLEASE) == F_UNLCK && fcntl(file, F_GETSIG) == 0);
    }
    IN_TURN check_contents(1, false);
}

static void opened_by_another_process(void)
{
    AT_HOME
    {
        map_new_file(PROT_READ);
        signalled = 0;
        CHECK(signal(SIGURG, note_signal) != SIG_ERR && signal(SIGIO, note_signal) != SIG_ERR);
        pid_t child = fork();
        for (int i = 0; child == 0; i++) {
            int writer = open("new", O_WRONLY | O_NONBLOCK);
            if (writer < 0 || close(writer) != 0 || i == 20000)
                _exit(writer < 0);
        }
        int status = -1;
        while (waitpid(child, &status, WNOHANG) == 0) {
            CHECK(munmap(area, SIZE) == 0 && fchmod(file, 0600) == 0);
            area = map_with(SIZE, PROT_READ, MAP_PRIVATE, file);
        }
        CHECK_EQUAL(status, 0);
        CHECK_EQUAL(signalled, 0);
    }
    IN_TURN check_contents(1, false);
}

/* ---- The file's end ---- */

static __thread sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

static bool is_beyond_end(const volatile char *address)
{
    CHECK(signal(SIGBUS, jump_out) != SIG_ERR);
    if (sigsetjmp(escape, 1))
        return true;
    (void)*address;
    return false;
}

static void cut_short_and_extended(void)
{
    for (int protection = PROT_READ; protection <= READ_WRITE; protection += PROT_WRITE) {
        AWAY map_anew(protection);
        IN_TURN check_contents(1, false);
        BETWEEN CHECK_EQUAL(ftruncate(file, 3 * PAGE), 0);
        IN_TURN CHECK(is_filled(area, 3 * PAGE, 1) && is_beyond_end(area + 3 * PAGE));
        BETWEEN CHECK_EQUAL(truncate(path, SIZE), 0);
        IN_TURN CHECK(is_zero(area + 3 * PAGE, SIZE - 3 * PAGE));
        BETWEEN CHECK_EQUAL(close(open(path, O_WRONLY | O_TRUNC)), 0);
        IN_TURN CHECK(is_beyond_end(area));
    }
}

static void twice_side_by_side(void)
{
    AWAY area = map_with(3 * SIZE, PROT_READ, MAP_PRIVATE, file = filled_file(SIZE, 1));
    AWAY CHECK(mmap(area + 2 * SIZE, SIZE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED);
    IN_TURN CHECK(is_filled(area, SIZE, 1) && is_filled(area + 2 * SIZE, SIZE, 1) &&
                  is_beyond_end(area + SIZE));
}

static void seen_by_a_child(void)
{
    AWAY map_anew(READ_WRITE), area[0] = 77;
    AT_HOME
    {
        pid_t child = fork();
        if (child == 0)
            _exit(area[0] != 77 || area[SIZE - 1] != pattern(SIZE - 1, 1));
        CHECK_EQUAL(status_of(child), 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(read_only),
        CASE(writable),
        CASE(written_in_a_sweep),
        CASE(cut_short_and_extended),
        CASE(seen_by_a_child),
        CASE(twice_side_by_side),
        CASE(shared_mapping),
        CASE(written_through_another_mapping),
        CASE(told_through_memory),
        CASE(written_through_an_earlier_mapping),
        CASE(descriptor_is_unchanged),
        CASE(opened_by_another_process),
        NAMED_CASE(unchanged_file),
    };
    return RUN_CASES(cases);
}
