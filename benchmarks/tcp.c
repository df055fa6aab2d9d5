/* The floor under a job of two nodes: plain TCP over loopback, between processes on the first two CPUs.
 * Prints a name and a number on each line. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <errno.h>

enum {
    ROUNDS = 5000,
    ARRAY_SIZE = 256 << 20,
    PIECE = 256 << 10
};

static long checked(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void take_cpu(int rank)
{
    cpu_set_t allowed, one;
    checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && rank-- == 0)
            CPU_SET(cpu, &one);
    checked(sched_setaffinity(0, sizeof one, &one), "tcp: needs two CPUs");
}

static void put(int socket, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;)
        done += (size_t)checked(send(socket, bytes + done, size - done, 0), "send");
}

static void get(int socket, char *bytes, size_t size, int flags)
{
    for (size_t done = 0; done < size;) {
        long got = recv(socket, bytes + done, size - done, flags);
        if (got == 0)
            exit(1);
        if (got > 0 || errno != EAGAIN)
            done += (size_t)checked(got, "recv");
    }
}

static double round_trip_us(int socket, int leads, int flags)
{
    char message[32] = {0};
    double began = now();
    for (int round = 0; round < ROUNDS; round++) {
        if (leads)
            put(socket, message, sizeof message);
        get(socket, message, sizeof message, flags);
        if (!leads)
            put(socket, message, sizeof message);
    }
    return (now() - began) * 1e6 / ROUNDS;
}

static char *new_array(void)
{
    return (char *)checked(
        (long)mmap(NULL, ARRAY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "mmap");
}

/* A reader that keeps nothing uses one small buffer again and again. */
static double read_mb_per_s(int socket, int keeps)
{
    char *array = new_array();
    get(socket, array, 1, 0);
    double began = now();
    put(socket, array, 1);
    for (size_t done = 0; done < ARRAY_SIZE; done += PIECE)
        get(socket, array + (keeps ? done : 0), PIECE, MSG_DONTWAIT);
    double rate = ARRAY_SIZE * 1e-6 / (now() - began);
    munmap(array, ARRAY_SIZE);
    return rate;
}

static void answer(int socket)
{
    round_trip_us(socket, 0, MSG_DONTWAIT);
    round_trip_us(socket, 0, 0);
    char *array = memset(new_array(), 1, ARRAY_SIZE);
    for (int pass = 0; pass < 2; pass++) {
        put(socket, array, 1);
        get(socket, array, 1, 0);
        put(socket, array, ARRAY_SIZE);
    }
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = (int)checked(socket(AF_INET, SOCK_STREAM, 0), "socket"), on = 1;
    checked(bind(listener, (struct sockaddr *)&address, size), "bind");
    checked(listen(listener, 1), "listen");
    checked(getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
    int caller = (int)checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(connect(caller, (struct sockaddr *)&address, size), "connect");
    int callee = (int)checked(accept(listener, NULL, NULL), "accept");

    int leads = checked(fork(), "fork") != 0, own = leads ? caller : callee;
    close(leads ? callee : caller);
    checked(setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    take_cpu(leads);
    if (!leads) {
        answer(own);
        return 0;
    }
    printf("tcp-polling-us %.2f\n", round_trip_us(own, 1, MSG_DONTWAIT));
    printf("tcp-blocking-us %.2f\n", round_trip_us(own, 1, 0));
    printf("tcp-mb/s %.0f\n", read_mb_per_s(own, 0));
    printf("tcp-into-new-memory-mb/s %.0f\n", read_mb_per_s(own, 1));
    int status = 1;
    wait(&status);
    return status != 0;
}
