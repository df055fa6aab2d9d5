/* Large reads and writes are one call, take no second copy, and touch no more than they use. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include <linux/errqueue.h> /* needs time.h */

#include "cases.h"

#define LARGE ((size_t)5 * MIB + 123)
#define HUGE_SIZE ((size_t)1 << 30)

static int file, ends[2];
static char *buffer;

static bool is_uniform(const char *bytes, size_t size)
{
    return memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Records go in and come out whole, with O_APPEND and then with a shared offset. */
static void whole_records(void)
{
    static int seen;
    int me = omp_get_thread_num();
    char *record = map_fresh(LARGE);
    struct iovec parts[] = {{record, 77}, {record + 77, LARGE - 77}};
    AWAY CHECK_EQUAL(fcntl(file = filled_file(0, 0), F_SETFL, O_APPEND), 0);
    for (int i = 0; i < 2; i++) {
        memset(record, 2 * me + i, LARGE);
        BARRIER();
        CHECK_EQUAL(i ? writev(file, parts, 2) : write(file, record, LARGE), LARGE);
    }
    AWAY CHECK_EQUAL(lseek(file, 0, SEEK_SET), 0);
    BARRIER();
    for (int i = 0; i < 2; i++) {
        CHECK(((size_t)(i ? preadv2(file, parts, 2, -1, 0) : read(file, record, LARGE))) == LARGE &&
              is_uniform(record, LARGE));
#pragma omp atomic
        seen |= 1 << record[0];
    }
    AT_HOME CHECK_EQUAL(seen, (1 << 2 * TEAM) - 1);
    CHECK_EQUAL(munmap(record, LARGE), 0);
}

/* Forgets the peak so far, and returns the present size. */
static long peak_mib(bool reset)
{
    char line[200];
    int control = open("/proc/self/clear_refs", O_WRONLY);
    CHECK((!reset || write(control, "5", 1) == 1) && close(control) == 0);
    FILE *status = fopen("/proc/self/status", "r");
    while (CHECK(fgets(line, sizeof line, status)), strncmp(line, "VmHWM:", 6) != 0) {
    }
    CHECK_EQUAL(fclose(status), 0);
    return strtol(line + 6, NULL, 10) / 1024;
}

static void no_second_copy(void)
{
    static const size_t size = 32 * MIB;
    static long before;
    AT_HOME
    {
        buffer = memset(map_fresh(size), 1, size);
        file = filled_file(0, 0);
        CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        before = peak_mib(true);
    }
    AWAY
    {
        struct iovec parts[] = {{buffer, size / 2}, {buffer + size / 2, size / 2}};
        CHECK((size_t)pwritev(file, parts, 2, 0) == size && (size_t)preadv(file, parts, 2, 0) == size);
        CHECK_EQUAL(getrandom(buffer, size / 2, 0), size / 2);
        CHECK_EQUAL(send(ends[1], buffer, size / 2, 0), size / 2);
    }
    if (omp_get_thread_num() == 1)
        CHECK_EQUAL(recv(ends[0], buffer + size / 2, size / 2, MSG_WAITALL), size / 2);
    AT_HOME CHECK(peak_mib(false) - before < 12 && memcmp(buffer, buffer + size / 2, size / 2) == 0 &&
                  munmap(buffer, size) == 0);
}

static void little_of_much(void)
{
    static long before;
    AT_HOME buffer = map_fresh(HUGE_SIZE), before = peak_mib(true);
    AWAY
    {
        struct iovec parts[] = {{buffer, 4}, {buffer + 4, HUGE_SIZE - 4}};
        memset(buffer, 9, 32 * MIB);
        before += nodes == 1 ? 32 : 0;
        CHECK(readv(filled_file(10, 1), parts, 2) == 10 && is_filled(buffer, 10, 1) && buffer[10] == 9);
        CHECK(pipe2(ends, O_NONBLOCK) == 0 && writev(ends[1], parts, 2) == fcntl(ends[1], F_GETPIPE_SZ));
        CHECK_EQUAL(readv(ends[0], parts, 2), fcntl(ends[1], F_GETPIPE_SZ));
        /* The count is far more than the buffer, and the read uses little of it. */
        CHECK(syscall(SYS_read, filled_file(10, 2), buffer, 2 * HUGE_SIZE) == 10 && is_filled(buffer, 10, 2));
        CHECK_EQUAL(writev(open("/dev/null", O_WRONLY), parts, 2), HUGE_SIZE);
    }
    AT_HOME CHECK(peak_mib(false) - before < 12 && munmap(buffer, HUGE_SIZE) == 0);
}

static void runs_into_a_hole(void)
{
    static const size_t sizes[] = {2 * PAGE, MIB};
    for (int i = 0; i < 2; i++) {
        size_t size = sizes[i];
        BETWEEN
        {
            buffer = map_fresh(size + PAGE);
            fill(buffer, size, 2);
            CHECK_EQUAL(mprotect(buffer + size, PAGE, PROT_NONE), 0);
        }
        AWAY
        {
            file = filled_file(0, 0);
            CHECK(write(file, buffer, size + 100) == (ssize_t)size &&
                  write(file, buffer, size) == (ssize_t)size);
            CHECK(lseek(file, 0, SEEK_SET) == 0 && read(file, buffer, size + 100) == (ssize_t)size);
            CHECK(lseek(file, 0, SEEK_CUR) == (off_t)size && is_filled(buffer, size, 2));
            /* Nothing is lost by a read that fails, and the descriptor's error comes first. */
            CHECK(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3);
            CHECK_ERROR(read(ends[0], buffer + size, 3), EFAULT);
            CHECK_EQUAL(read(ends[0], buffer, 3), 3);
            CHECK_ERROR(write(-1, buffer + size, 3), EBADF);
        }
    }
}

static void direct_alignment(void)
{
    static const size_t sizes[] = {2 * PAGE, MIB};
    AWAY fill(buffer = map_fresh(2 * MIB), 2 * MIB, 3), file = filled_file(0, 0);
    BETWEEN if (fcntl(file, F_SETFL, O_DIRECT) == 0)
    {
        for (int i = 0; i < 2; i++) {
            CHECK_EQUAL(pwrite(file, buffer, sizes[i], 0), sizes[i]);
            CHECK(pread(file, buffer + MIB, MIB, 0) == (ssize_t)sizes[i] &&
                  is_filled(buffer + MIB, sizes[i], 3));
            /* File systems differ in what they refuse, so the script compares. */
            printf("%zd ", pwrite(file, buffer + 1, sizes[i], 0));
        }
    }
}

static void size_limit(void)
{
    AWAY
    {
        struct rlimit old;
        CHECK(getrlimit(RLIMIT_FSIZE, &old) == 0);
        buffer = map_fresh(LARGE);
        file = filled_file(0, 0);
        /* A second call would raise SIGXFSZ. */
        CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, old.rlim_max}), 0);
        CHECK(write(file, buffer, LARGE) == MIB && setrlimit(RLIMIT_FSIZE, &old) == 0);
    }
}

/* While a write blocks, its reader changes both ends of the buffer's pages, and changes a mapping. */
static void blocked_write(void)
{
    AWAY fill(buffer = map_fresh(MIB + PAGE), MIB + 1, 4), CHECK_EQUAL(pipe(ends), 0);
    AT_HOME CHECK_EQUAL(write(ends[1], buffer + 1, MIB), MIB);
    if (omp_get_thread_num() == LAST) {
        char byte, *copy = map_fresh(MIB + 1);
        CHECK_EQUAL(read(ends[0], &byte, 1), 1);
        buffer[1] = buffer[MIB + 1] = 0;
        CHECK(munmap(map_fresh(PAGE), PAGE) == 0 && close(ends[1]) == 0);
        size_t done = 2;
        for (ssize_t got; (got = read(ends[0], copy + done, MIB + 1 - done)) > 0;)
            done += (size_t)got;
        copy[0] = 4;
        copy[1] = byte;
        CHECK(done == MIB + 1 && is_filled(copy, done, 4));
    }
}

/* A call that waits must not draw home the threads that use what lies beside its buffer. */
static void beside_a_blocked_call(void)
{
    AWAY fill(buffer = map_fresh(MIB + PAGE), MIB + PAGE, 8),
        CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AT_HOME
    {
        CHECK_EQUAL(write(ends[1], buffer + 100, MIB), MIB);
        CHECK_EQUAL(recv(ends[1], buffer + 100, MIB, MSG_WAITALL), MIB);
    }
    if (omp_get_thread_num() == LAST) {
        char *copy = map_fresh(MIB + 100);
        CHECK_EQUAL(recv(ends[0], copy, 1, MSG_PEEK), 1);
        buffer[99] = buffer[100 + MIB] = 1;
        check_away();
        fill(copy, 100, 8);
        CHECK(recv(ends[0], copy + 100, MIB, MSG_WAITALL) == MIB && is_filled(copy, MIB + 100, 8));
        fill(copy, MIB, 9);
        CHECK_EQUAL(write(ends[0], copy, MIB - 1), MIB - 1);
        buffer[99] = buffer[100 + MIB] = 2;
        check_away();
        CHECK_EQUAL(write(ends[0], copy + MIB - 1, 1), 1);
    }
    AWAY CHECK(is_filled(buffer + 100, MIB, 9) && buffer[99] == 2 && buffer[100 + MIB] == 2);
}

static void connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, &address, &size) == 0);
    CHECK_EQUAL(connect(ends[1] = socket(AF_INET, SOCK_STREAM, 0), &address, size), 0);
    CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
}

static void discarded_bytes(void)
{
    AWAY
    {
        char text[] = "kept";
        connect_ends();
        CHECK(write(ends[1], "lost", 4) == 4 && recv(ends[0], text, 4, MSG_TRUNC | MSG_WAITALL) == 4);
        CHECK_TEXT(text, "kept");
    }
}

/* The socket refers to the pages until it reports that it has done with them. */
static void zero_copy(void)
{
    static const size_t sizes[] = {PAGE + 5, MIB + 5};
    AWAY connect_ends(), CHECK_EQUAL(setsockopt(ends[1], SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)), 0);
    for (unsigned i = 0; i < 2; i++) {
        AWAY fill((buffer = map_fresh(2 * MIB)) + 3, sizes[i], (int)i);
        BETWEEN
        {
            CHECK_EQUAL(send(ends[1], buffer + 3, sizes[i], MSG_ZEROCOPY), sizes[i]);
            CHECK_EQUAL(close(filled_file(8 * PAGE, 6)), 0);
        }
        if (omp_get_thread_num() == LAST) {
            char *copy = map_fresh(sizes[i]);
            CHECK((size_t)recv(ends[0], copy, sizes[i], MSG_WAITALL) == sizes[i] &&
                  is_filled(copy, sizes[i], (int)i));
        }
        AWAY
        {
            struct cmsghdr control[8];
            struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
            CHECK(poll(&(struct pollfd){.fd = ends[1]}, 1, -1) == 1 &&
                  recvmsg(ends[1], &message, MSG_ERRQUEUE) == 0);
            const struct sock_extended_err *report = (const void *)CMSG_DATA(control);
            CHECK(report->ee_origin == SO_EE_ORIGIN_ZEROCOPY && report->ee_info == i && report->ee_data == i);
        }
    }
}

/* The list ends with the message that did not fit. */
static void part_of_a_message(void)
{
    AWAY fill(buffer = map_fresh(LARGE), LARGE, 10),
        CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    BETWEEN
    {
        struct iovec parts[] = {{buffer, 10}, {buffer + 10, LARGE - 10}, {buffer, 1}};
        struct mmsghdr messages[3];
        for (int i = 0; i < 3; i++)
            messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = parts + i, .msg_iovlen = 1}};
        CHECK(sendmmsg(ends[1], messages, 3, 0) == 2 && messages[0].msg_len == 10 &&
              messages[2].msg_len == 0);
        size_t size = 10 + messages[1].msg_len;
        char *copy = map_fresh(LARGE);
        CHECK(size > 10 && size < LARGE && (size_t)read(ends[0], copy, LARGE) == size &&
              is_filled(copy, size, 10));
    }
}

/* The pipe refers to the pages, which later calls must leave alone. */
static void spliced_pages(void)
{
    AWAY fill(buffer = map_fresh(4 * PAGE), 2 * PAGE, 5), CHECK_EQUAL(pipe(ends), 0);
    BETWEEN
    {
        CHECK_EQUAL(vmsplice(ends[1], &(struct iovec){buffer, 2 * PAGE}, 1, 0), 2 * PAGE);
        CHECK_EQUAL(close(filled_file(8 * PAGE, 6)), 0);
    }
    AWAY CHECK_EQUAL(vmsplice(ends[0], &(struct iovec){buffer + 2 * PAGE, 2 * PAGE}, 1, 0), 2 * PAGE);
    AT_HOME CHECK(is_filled(buffer + 2 * PAGE, 2 * PAGE, 5));
}

static void asynchronous(void)
{
    static aio_context_t context;
    static struct iocb blocks[2];
    static int counter;
    struct io_event events[3];
    AWAY
    {
        fill(buffer = map_fresh(2 * MIB), MIB, 7);
        file = filled_file(0, 0);
        CHECK(syscall(SYS_io_setup, 8, &context) == 0 && (counter = eventfd(0, 0)) >= 0);
        for (int i = 0; i < 2; i++)
            blocks[i] = (struct iocb){.aio_data = 40 + i,
                                      .aio_lio_opcode = i ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
                                      .aio_fildes = file,
                                      .aio_buf = (uintptr_t)buffer + i * MIB,
                                      .aio_nbytes = MIB,
                                      .aio_flags = IOCB_FLAG_RESFD,
                                      .aio_resfd = counter};
        CHECK_EQUAL(syscall(SYS_io_getevents, context, 1L, 3L, events, &(struct timespec){0, 1000}), 0);
        /* With no mask, as libaio calls it. */
        CHECK_EQUAL(syscall(SYS_io_pgetevents, context, 0L, 3L, events, NULL, (long[]){0, 8}), 0);
    }
    BETWEEN CHECK_EQUAL(syscall(SYS_io_submit, context, 2L, (struct iocb *[]){blocks, blocks + 1}), 2);
    if (omp_get_thread_num() == LAST) {
        CHECK_EQUAL(syscall(SYS_io_getevents, context, 2L, 3L, events, NULL), 2);
        for (int i = 0; i < 2; i++)
            CHECK(events[i].data == 40U + i && events[i].obj == (uintptr_t)&blocks[i] &&
                  events[i].res == MIB);
    }
    AT_HOME
    {
        eventfd_t count;
        CHECK(is_filled(buffer + MIB, MIB, 7) && eventfd_read(counter, &count) == 0 && count == 2);
        blocks->aio_fildes = 999;
        CHECK_ERROR(syscall(SYS_io_submit, context, 1L, (struct iocb *[]){blocks}), EBADF);
        CHECK_EQUAL(syscall(SYS_io_destroy, context), 0);
        CHECK_ERROR(syscall(SYS_io_destroy, context), EINVAL);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(whole_records),     CASE(no_second_copy), CASE(little_of_much),        CASE(runs_into_a_hole),
        CASE(direct_alignment),  CASE(size_limit),     CASE(blocked_write),         CASE(discarded_bytes),
        CASE(spliced_pages),     CASE(asynchronous),   CASE(beside_a_blocked_call), CASE(zero_copy),
        CASE(part_of_a_message),
    };
    return RUN_CASES(cases);
}
