/* Stands in for the node library, so that the launcher is tested alone and with any program. Each node
 * checks what it was handed, and describes it in the file $MOCK_REPORTS/NODE. Nodes other than the origin
 * then wait for the origin's connection to close; or for ever, if MOCK_STUBBORN is set. */
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <sched.h>
#include <unistd.h>

#include "common/job/launch.h"
#include "support/check.h"

static struct job_launch job;

static void greet_peers(void)
{
    for (uint32_t peer = 0; peer < job.node_count; peer++) {
        if (peer != job.node)
            CHECK_EQUAL(write(job.sockets[peer], &job.node, sizeof job.node), sizeof job.node);
    }
    for (uint32_t peer = 0; peer < job.node_count; peer++) {
        if (peer == job.node)
            continue;
        uint32_t sender = UINT32_MAX;
        CHECK_EQUAL(read(job.sockets[peer], &sender, sizeof sender), sizeof sender);
        CHECK_EQUAL(sender, peer);
        struct sockaddr_in name = {0};
        CHECK_EQUAL(getpeername(job.sockets[peer], (struct sockaddr *)&name, &(socklen_t){sizeof name}), 0);
        CHECK_EQUAL(ntohl(name.sin_addr.s_addr), INADDR_LOOPBACK);
        CHECK_EQUAL(fcntl(job.sockets[peer], F_SETFD, FD_CLOEXEC), 0);
    }
    CHECK_EQUAL(job.sockets[job.node], -1);
}

static void check_cpus(void)
{
    cpu_set_t described;
    cpu_set_t allowed;
    CPU_ZERO(&described);
    for (uint32_t i = 0; i < job.domain_count; i++) {
        CHECK(i == 0 ? job.domains[i].node == 0 : job.domains[i].node - job.domains[i - 1].node <= 1);
        if (job.domains[i].node == job.node)
            CPU_OR(&described, &described, (const cpu_set_t *)job.domains[i].cpus);
    }
    CHECK_EQUAL(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    CHECK(CPU_EQUAL(&described, &allowed));
}

static void report(void)
{
    char path[PATH_MAX];
    CHECK(snprintf(path, sizeof path, "%s/%u", getenv("MOCK_REPORTS"), job.node) < (int)sizeof path);
    FILE *file = fopen(path, "we");
    CHECK(file);
    CHECK(fprintf(file, "pid %d\ngroup %d\nnodes %u\ncrowded %u\nhold %u\nread_ahead %u\nstack %p\ncode %p\n",
                  getpid(), getpgrp(), job.node_count, job.crowded, job.hold_us, job.read_ahead, (void *)path,
                  (void *)report) > 0);
    CHECK_EQUAL(fclose(file), 0);
}

__attribute__((constructor)) static void join_job(void)
{
    const char *number = getenv(JOB_LAUNCH_VARIABLE);
    int fd = number ? (int)strtol(number, NULL, 10) : -1;
    if (read(fd, &job, sizeof job) != sizeof job)
        return;
    uint32_t stage = JOB_LAUNCH_JOINED;
    CHECK_EQUAL(pwrite(fd, &stage, sizeof stage, JOB_LAUNCH_PROCESS_OFFSET), sizeof stage);
    close(fd);
    CHECK_EQUAL(job.version, JOB_LAUNCH_VERSION);
    check_cpus();
    /* Reports come first, so that all exist by the time that the origin runs main. */
    report();
    greet_peers();
    if (job.node == 0)
        return;
    char byte;
    while (read(job.sockets[0], &byte, 1) > 0 || getenv("MOCK_STUBBORN"))
        pause();
    _exit(0);
}
