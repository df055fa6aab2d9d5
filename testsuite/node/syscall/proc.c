/* What a program sees of itself: /proc/self, its own memory through the kernel, and its descriptors. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/uio.h>

#include "cases.h"

static char text[MIB], *buffer;

static size_t read_file(const char *path)
{
    int file = open(path, O_RDONLY);
    size_t size = 0;
    for (ssize_t got; (got = read(file, text + size, 1000)) > 0;)
        size += (size_t)got;
    CHECK_EQUAL(close(file), 0);
    text[size] = '\0';
    return size;
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    CHECK_EQUAL(closedir(folder), 0);
    return count;
}

static long threads_in_status(int file)
{
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    CHECK(size > 0);
    text[size] = '\0';
    return strtol(strstr(text, "Threads:") + 8, NULL, 10);
}

static void *count_threads(void *file)
{
    CHECK_EQUAL(threads_in_status(*(int *)file), TEAM + 1);
    return NULL;
}

static void threads(void)
{
    AWAY
    {
        CHECK_EQUAL(count_entries("/proc/self/task"), TEAM);
        read_file("/proc/self/stat");
        const char *field = strrchr(text, ')');
        for (int i = 2; i < 20; i++)
            field = strchr(field, ' ') + 1;
        CHECK_EQUAL(strtol(field, NULL, 10), TEAM);
        int file = open("/proc/self/status", O_RDONLY);
        CHECK_EQUAL(threads_in_status(file), TEAM);
        pthread_t other;
        CHECK(pthread_create(&other, NULL, count_threads, &file) == 0 && pthread_join(other, NULL) == 0 &&
              close(file) == 0);
    }
}

static void allowed_cpus(void)
{
    IN_TURN
    {
        cpu_set_t wanted, listed, masked;
        CPU_ZERO(&listed);
        CPU_ZERO(&masked);
        CHECK_EQUAL(sched_getaffinity(0, sizeof wanted, &wanted), 0);
        read_file("/proc/thread-self/status");
        for (char *at = strchr(strstr(text, "Cpus_allowed_list:"), '\t'); *at != '\n';) {
            long first = strtol(at + 1, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
            for (long cpu = first; cpu <= last; cpu++)
                CPU_SET(cpu, &listed);
        }
        int cpu = 0;
        for (const char *at = strchr(strstr(text, "Cpus_allowed:"), '\n') - 1; *at != '\t'; at--)
            for (int bit = 0; bit < 4 && *at != ','; bit++, cpu++)
                if (strtol((char[]){*at, '\0'}, NULL, 16) >> bit & 1)
                    CPU_SET(cpu, &masked);
        CHECK(CPU_EQUAL(&listed, &wanted) && CPU_EQUAL(&masked, &wanted));
    }
}

static void mappings(void)
{
    char line[100];
    AT_HOME buffer = map_with(66 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1) + PAGE;
    BETWEEN CHECK_EQUAL(mprotect(buffer, 64 * PAGE, PROT_READ | PROT_WRITE), 0);
    IN_TURN for (int page = turn; page < 50; page += 5) buffer[page * PAGE] = 1;
    AWAY
    {
        (void)snprintf(line, sizeof line, "\n%lx-%lx rw-p 00000000 00:00 0", (uintptr_t)buffer,
                       (uintptr_t)buffer + 64 * PAGE);
        read_file("/proc/self/maps");
        CHECK(strstr(text, line) && strstr(text, "[stack]\n") && strstr(text, "/libc.so"));
    }
}

static void mapped_file(void)
{
    char line[100];
    AT_HOME buffer = map_with(8 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, filled_file(8 * PAGE, 0));
    IN_TURN buffer[2 * turn * PAGE] = 1;
    AWAY
    {
        (void)snprintf(line, sizeof line, "\n%lx-%lx rw-p 00000000 ", (uintptr_t)buffer,
                       (uintptr_t)buffer + 8 * PAGE);
        read_file("/proc/self/maps");
        char *found = strstr(text, line);
        CHECK(found && strstr(strtok(found, "\n"), " (deleted)"));
    }
}

static void command_line(void)
{
    AWAY program[0] = '#';
    AT_HOME CHECK(read_file("/proc/self/cmdline") > strlen(program) && strcmp(text, program) == 0);
    AWAY getenv("PATH")[0] = '#';
    AT_HOME
    {
        size_t size = read_file("/proc/self/environ");
        CHECK(memmem(text, size, "PATH=#", 6));
    }
}

static void own_memory(void)
{
    static int file;
    AWAY
    {
        fill(buffer = map_fresh(MIB + PAGE), MIB, 1);
        CHECK(mprotect(buffer + MIB, PAGE, PROT_NONE) == 0 && (file = open("/proc/self/mem", O_RDWR)) >= 0);
    }
    AT_HOME CHECK(pread(file, text, MIB, (off_t)buffer) == MIB && is_filled(text, MIB, 1));
    AWAY fill(buffer, MIB, 2);
    BETWEEN
    {
        struct iovec to[] = {{text, 5}, {text + 5, MIB - 5}}, from = {buffer + PAGE, MIB};
        CHECK_EQUAL(process_vm_readv(getpid(), to, 2, &from, 1, 0), MIB - PAGE);
        CHECK_EQUAL(memcmp(text, buffer + PAGE, MIB - PAGE), 0);
        fill(text, MIB, 3);
        CHECK_EQUAL(process_vm_writev(gettid(), to, 2, &(struct iovec){buffer, MIB}, 1, 0), MIB);
    }
    AWAY CHECK(is_filled(buffer, MIB, 3));
    AT_HOME CHECK(lseek(file, (off_t)buffer, SEEK_SET) > 0 && write(file, "ab", 2) == 2 &&
                  write(file, "c", 2) == 2);
    AWAY
    {
        CHECK_TEXT(buffer, "abc");
        CHECK_ERROR(pread(file, text, 1, 0), EIO);
        CHECK(mprotect(buffer, PAGE, PROT_READ) == 0 && buffer[0] == 'a');
    }
    /* The file goes past the protection. */
    AT_HOME CHECK(pwrite(file, "x", 1, (off_t)buffer) == 1 && close(file) == 0);
    AWAY CHECK_TEXT(buffer, "xbc");
}

/* The script leaves room above the soft limit. */
static void every_descriptor(void)
{
    AWAY
    {
        struct rlimit limit;
        CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
        closefrom(3);
        CHECK_EQUAL(count_entries("/proc/self/fd"), 4);
        for (int descriptor = 3; descriptor < (int)limit.rlim_cur; descriptor++)
            CHECK_EQUAL(dup(1), descriptor);
        CHECK_ERROR(dup(1), EMFILE);
        for (int descriptor = 3; descriptor < (int)limit.rlim_cur; descriptor++)
            CHECK_EQUAL(dup2(1, descriptor), descriptor);
        closefrom(3);
    }
}

static void highest_descriptors(void)
{
    AWAY
    {
        struct rlimit limit;
        CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
        closefrom(3);
        for (int descriptor = (int)limit.rlim_cur - 100; descriptor < (int)limit.rlim_cur; descriptor++)
            CHECK_ERROR(fcntl(descriptor, F_GETFD), EBADF);
        for (int descriptor = (int)limit.rlim_cur - 100; descriptor < (int)limit.rlim_cur; descriptor++)
            CHECK_EQUAL(dup2(1, descriptor), descriptor);
    }
}

/* What follows the set is no part of it, whatever the count says. */
static bool selects(int count)
{
    fd_set sets[17];
    memset(sets, 0xff, sizeof sets);
    FD_ZERO(sets);
    FD_SET(1, sets);
    return select(count, NULL, sets, NULL, NULL) == 1 && FD_ISSET(0, &sets[1]);
}

static void wide_select(void)
{
    AWAY CHECK(selects(16 * FD_SETSIZE));
}

static void select_in_children(void)
{
    AWAY
    {
        struct rlimit limit;
        CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
        limit.rlim_cur = limit.rlim_max;
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
        pid_t child = fork();
        if (child == 0)
            _exit(!selects(getdtablesize()) || count_entries("/proc/self/task") != 1);
        CHECK_EQUAL(status_of(child), 0);
        char *words[] = {program, "select", NULL};
        CHECK_EQUAL(posix_spawn(&child, "/", NULL, NULL, words, environ), EACCES);
        CHECK(posix_spawn(&child, program, NULL, NULL, words, environ) == 0 && status_of(child) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(threads),
        CASE(allowed_cpus),
        CASE(mappings),
        CASE(mapped_file),
        CASE(command_line),
        CASE(own_memory),
        CASE(wide_select),
        CASE(every_descriptor),
        NAMED_CASE(highest_descriptors),
        NAMED_CASE(select_in_children),
    };
    if (argc == 2 && strcmp(argv[1], "select") == 0)
        return !selects(getdtablesize());
    return RUN_CASES(cases);
}
