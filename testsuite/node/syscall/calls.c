/* Streams, and system calls whose buffers were last written on another node. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

#include "cases.h"

enum {
    LARGE = 5 * MIB + 123
};

static char sent[LARGE], received[LARGE];
static int ends[2];

static void streams(void)
{
    static FILE *stream;
    char line[8];
    AWAY CHECK((stream = fopen("stream", "w+")));
    IN_TURN CHECK(fprintf(stream, "%d\n", turn) == 2 && printf("%d", turn) == 1);
    BARRIER();
    for (int i = 0; i < 30; i++)
        CHECK(fputs("whole\n", stream) >= 0);
    BETWEEN rewind(stream);
    IN_TURN CHECK(fgets(line, sizeof line, stream) && line[0] == '0' + turn);
    for (int i = 0; i < 30; i++)
        AWAY for (int j = 0; j < TEAM; j++)
            CHECK(fgets(line, sizeof line, stream) && !strcmp(line, "whole\n"));
    AT_HOME CHECK(fgetc(stream) == EOF && fclose(stream) == 0);
    IN_TURN CHECK_EQUAL(getchar(), 'a' + turn);
}

static void files_of_any_size(void)
{
    static const size_t sizes[] = {1, PAGE + 1, 300000, LARGE - 1};
    AWAY ends[0] = filled_file(0, 0);
    for (int i = 0; i < 4; i++) {
        size_t size = sizes[i];
        BETWEEN fill(sent + 1, size, i);
        AWAY CHECK(lseek(ends[0], 0, SEEK_SET) == 0 && write(ends[0], sent + 1, size) == (ssize_t)size);
        AT_HOME CHECK_EQUAL(pread(ends[0], received, LARGE, 0), size);
        AWAY CHECK(is_filled(received, size, i));
    }
}

static void vectors(void)
{
    struct iovec out[] = {{sent, 10}, {NULL, 0}, {sent + 10, MIB}},
                 in[] = {{received, MIB}, {received + MIB, 99}};
    AWAY fill(sent, MIB + 10, 5), ends[0] = filled_file(0, 0), received[MIB + 10] = 77;
    BETWEEN CHECK(writev(ends[0], out, 3) == MIB + 10 && lseek(ends[0], 0, SEEK_SET) == 0);
    AWAY CHECK_EQUAL(readv(ends[0], in, 2), MIB + 10);
    AT_HOME CHECK(is_filled(received, MIB + 10, 5) && received[MIB + 10] == 77);
}

static void bad_buffers(void)
{
    AWAY
    {
        char *closed = map_with(PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        int file = filled_file(PAGE, 0);
        CHECK_ERROR(write(file, closed, 10), EFAULT);
        CHECK_ERROR(read(file, closed, 10), EFAULT);
        CHECK_ERROR(open(closed, O_RDONLY), EFAULT);
        CHECK_ERROR(
            ioctl(filled_file(0, 0), FIONREAD, map_with(PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1)),
            EFAULT);
        CHECK_ERROR(open("missing", O_RDONLY), ENOENT);
        CHECK_ERROR(syscall(9999, sent), ENOSYS);
    }
}

/* Both ends block, and each needs the other to go on. */
static void pump(void)
{
    AT_HOME fill(sent, MIB, 6), memset(received, 0, MIB);
    BETWEEN CHECK(write(ends[1], sent, MIB) == MIB && close(ends[1]) == 0);
    if (omp_get_thread_num() == LAST) {
        size_t done = 0;
        for (ssize_t got; (got = read(ends[0], received + done, LARGE - done)) > 0;)
            done += (size_t)got;
        CHECK(done == MIB && close(ends[0]) == 0);
    }
    AT_HOME CHECK(is_filled(received, MIB, 6));
}

static void pipes(void)
{
    AWAY CHECK_EQUAL(pipe(ends), 0);
    pump();
}

static void loopback(void)
{
    static struct sockaddr_in address = {.sin_family = AF_INET};
    static int listener;
    socklen_t size = sizeof address;
    AWAY
    {
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        listener = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
        CHECK_EQUAL(getsockname(listener, &address, &size), 0);
    }
    AWAY CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
    if (omp_get_thread_num() == 1)
        CHECK_EQUAL(connect(ends[1] = socket(AF_INET, SOCK_STREAM, 0), &address, size), 0);
    pump();
}

/* Runs beside a thread that blocks: a call that paused the job would never get its answer. */
static bool is_answerer(void)
{
    if (omp_get_thread_num() != 1)
        return false;
    nap_ms(10);
    fill(sent, 16 * PAGE, 7);
    CHECK_EQUAL(munmap(map_fresh(PAGE), PAGE), 0);
    return true;
}

static void readiness(void)
{
    struct pollfd polled = {.events = POLLIN};
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = 9};
    AWAY CHECK_EQUAL(pipe(ends), 0);
    AWAY
    {
        polled.fd = ends[0];
        CHECK(poll(&polled, 1, -1) == 1 && polled.revents == POLLIN);
        /* Programs pass their limit of descriptors as the count, with a set of the usual size. */
        char *pages = map_fresh(2 * PAGE);
        fd_set *set = (fd_set *)(pages + PAGE) - 1;
        CHECK_EQUAL(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
        FD_SET(ends[0], set);
        CHECK(select(1 << 20, set, NULL, NULL, NULL) == 1 && FD_ISSET(ends[0], set));
        int watcher = epoll_create1(0), waiting = 0;
        CHECK_EQUAL(epoll_ctl(watcher, EPOLL_CTL_ADD, ends[0], &event), 0);
        event.data.u32 = 0;
        CHECK(epoll_wait(watcher, &event, 1, -1) == 1 && event.data.u32 == 9);
        CHECK(ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting == 3);
    }
    if (is_answerer())
        CHECK_EQUAL(write(ends[1], sent, 3), 3);
}

static void passed_descriptor(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec part = {received, 1};
    struct msghdr header = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    int file;
    AWAY CHECK_EQUAL(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
    BETWEEN
    {
        file = filled_file(PAGE, 8);
        struct cmsghdr rights = {
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control, &rights, sizeof rights);
        memcpy(control + CMSG_LEN(0), &file, sizeof file);
        CHECK_EQUAL(sendmsg(ends[1], &header, 0), 1);
    }
    AWAY
    {
        CHECK_EQUAL(recvmsg(ends[0], &header, 0), 1);
        memcpy(&file, control + CMSG_LEN(0), sizeof file);
        CHECK(read(file, received, PAGE) == PAGE && is_filled(received, PAGE, 8));
    }
}

static void several_messages(void)
{
    struct iovec parts[2];
    struct mmsghdr headers[2];
    char *buffer = omp_get_thread_num() == 1 ? sent : received;
    for (int i = 0; i < 2; i++) {
        parts[i] = (struct iovec){buffer + i * 8 * PAGE, 8 * PAGE};
        headers[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    AWAY CHECK_EQUAL(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
    AWAY CHECK(recvmmsg(ends[0], headers, 2, 0, NULL) == 2 && headers[1].msg_len == 8 * PAGE);
    if (is_answerer())
        CHECK(sendmmsg(ends[1], headers, 2, 0) == 2 && headers[1].msg_len == 8 * PAGE);
    AT_HOME CHECK(is_filled(received, 16 * PAGE, 7));
}

static void message_queue(void)
{
    struct {
        long type;
        char text[100];
    } message = {.type = 1 + omp_get_thread_num()};
    AWAY CHECK((ends[0] = msgget(IPC_PRIVATE, 0600)) >= 0);
    AWAY
    {
        CHECK_EQUAL(msgrcv(ends[0], &message, sizeof message.text, 0, 0), 50);
        CHECK(msgctl(ends[0], IPC_RMID, NULL) == 0 && message.type == 2 && is_filled(message.text, 50, 9));
    }
    if (is_answerer()) {
        fill(message.text, 50, 9);
        CHECK_EQUAL(msgsnd(ends[0], &message, 50, 0), 0);
    }
}

static void controls(void)
{
    static struct ifreq request;
    static struct termios modes;
    static char name[16];
    static uid_t users[3];
    BETWEEN strcpy(request.ifr_name, "lo"), users[0] = (uid_t)-1;
    AWAY
    {
        /* The first is not in the table of calls. */
        CHECK_EQUAL(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFMTU, &request), 0);
        CHECK_ERROR(ioctl(filled_file(1, 0), _IOR('z', 99, int), &request), ENOTTY);
        int terminal = posix_openpt(O_RDWR | O_NOCTTY);
        CHECK(unlockpt(terminal) == 0 && ptsname(terminal) && tcgetattr(terminal, &modes) == 0);
        CHECK(tcsetattr(terminal, TCSADRAIN, &modes) == 0 && getresuid(users, users + 1, users + 2) == 0);
        CHECK_EQUAL(pthread_setname_np(pthread_self(), "away"), 0);
        CHECK_EQUAL(pthread_getname_np(pthread_self(), name, sizeof name), 0);
    }
    AT_HOME CHECK(request.ifr_mtu > 0 && users[0] == getuid() && strcmp(name, "away") == 0);
}

static void folders(void)
{
    char path[4096];
    AWAY CHECK(mkdir("folder", 0700) == 0 && chdir("folder") == 0 && symlink("to", "link") == 0);
    IN_TURN CHECK(getcwd(path, sizeof path) && strstr(path, "/folder") && readlink("link", path, 9) == 2);
    AWAY
    {
        struct dirent **entries;
        CHECK(scandir(".", &entries, NULL, alphasort) == 3 && strcmp(entries[2]->d_name, "link") == 0);
        CHECK(unlink("link") == 0 && chdir("..") == 0 && rmdir("folder") == 0);
    }
}

static void close_everything(void)
{
    AWAY
    {
        for (int descriptor = 3; descriptor < 1100; descriptor++)
            close(descriptor);
        CHECK_EQUAL(dup(1), 3);
        closefrom(3);
        CHECK(pipe(ends) == 0 && ends[0] == 3);
    }
    pump();
}

/* Each request holds a pointer: to memory that nothing has touched, to another node's, and to none. */
static void nested_pointers(void)
{
    static struct ifconf request = {.ifc_len = PAGE};
    static struct sock_filter *filter;
    AWAY
    {
        request.ifc_buf = map_fresh(PAGE);
        CHECK_EQUAL(ioctl(ends[0] = socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFCONF, &request), 0);
        CHECK_TEXT(request.ifc_req->ifr_name, "lo");
        filter = (struct sock_filter *)map_fresh(PAGE);
        *filter = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
    }
    BETWEEN CHECK_EQUAL(setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){1, filter},
                                   sizeof(struct sock_fprog)),
                        0);
    AWAY
    {
        request.ifc_buf = map_with(PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        CHECK_ERROR(ioctl(ends[0], SIOCGIFCONF, &request), EFAULT);
    }
}

/* A call that reaches far behind its pointer, into another node's memory. */
static void far_reach(void)
{
    enum {
        COUNT = 20000
    };
    static unsigned short *values;
    AWAY
    {
        int set = semget(IPC_PRIVATE, COUNT, 0600);
        values = (unsigned short *)map_fresh(COUNT * sizeof *values);
        values[COUNT - 1] = 7;
        bool works = semctl(set, 0, SETALL, values) == 0 && semctl(set, COUNT - 1, GETVAL) == 7;
        CHECK(semctl(set, 0, IPC_RMID) == 0 && works);
    }
}

/* The status is written even where it equals what the variable held when the call began. */
static void late_status(void)
{
    static int status;
    static pid_t child;
    AT_HOME
    {
        CHECK_EQUAL(pipe(ends), 0);
        if ((child = fork()) == 0)
            _exit(read(ends[0], received, 1) != 1);
    }
    AWAY CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (is_answerer()) {
        status = -1;
        CHECK_EQUAL(write(ends[1], "", 1), 1);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(streams),
        CASE(files_of_any_size),
        CASE(vectors),
        CASE(bad_buffers),
        CASE(pipes),
        CASE(loopback),
        CASE(readiness),
        CASE(passed_descriptor),
        CASE(several_messages),
        CASE(message_queue),
        CASE(controls),
        CASE(folders),
        CASE(nested_pointers),
        CASE(far_reach),
        CASE(late_status),
        CASE(close_everything),
    };
    return RUN_CASES(cases);
}
