/* Starts a node's relay, and waits to hear whether the job has RDMA. */
#include "tools/relay/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/compiler.h"

/* How long a job that could use TCP waits for RDMA. */
#define AUTO_CONNECT_MS 10000
/* The shortest slice that the kernel grants (since Linux 6.12; earlier ones ignore it). */
#define SHORT_SLICE_NS 100000

struct verdict {
    enum relay_rdma_outcome outcome;
    struct relay_rdma_text why;
};

static bool may_lock_enough(unsigned node_count, uint64_t *lockable, struct relay_rdma_text *why)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    *lockable = limit.rlim_max;
    uint64_t least = relay_flow_least_memory(node_count);
    return *lockable >= least ||
           relay_rdma_say(
               why,
               "%u nodes need %ju KiB of locked memory each, and the limit is %ju KiB: raise 'ulimit -l'",
               node_count, (uintmax_t)(least + 1023) >> 10, (uintmax_t)*lockable >> 10);
}

bool relay_prepare(const struct relay *relay, struct mesh_address *address, uint64_t *lockable,
                   struct relay_rdma_text *text)
{
    return relay_rdma_present(text) && may_lock_enough(relay->node_count, lockable, text) &&
           relay_fabric_listen(address, relay->interface, text);
}

bool relay_rdma_usable(unsigned node_count, const char *interface, struct relay_rdma_text *text)
{
    struct relay relay = {.node_count = BASE_MAX(node_count, 2), .interface = interface};
    struct mesh_address address = {0};
    uint64_t lockable;
    return relay_prepare(&relay, &address, &lockable, text);
}

static bool is_needed(const struct relay *relay, long descriptor)
{
    for (unsigned peer = 0; peer < relay->node_count; peer++) {
        if (relay->sockets[peer] == descriptor)
            return true;
    }
    return descriptor == relay->wake_socket || descriptor == relay->memory;
}

/* Whoever reads from the program's pipes must see them end when it closes them. */
static void close_the_rest(const struct relay *relay)
{
    glob_t names = {0};
    (void)glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc; i++) {
        long descriptor = strtol(strrchr(names.gl_pathv[i], '/') + 1, NULL, 10);
        if (!is_needed(relay, descriptor))
            close((int)descriptor);
    }
    globfree(&names);
    /* The libraries print warnings, which must not land in a connection. */
    for (int null = 0; null >= 0 && null < STDERR_FILENO;)
        null = open("/dev/null", O_RDWR);
}

/* So that it preempts a busy thread of the program when it wakes. */
static void ask_for_short_slices(void)
{
    /* The first version of struct sched_attr, whose header clashes with libc's. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, unused[2];
    } wanted = {.size = sizeof wanted, .nice = getpriority(PRIO_PROCESS, 0), .slice = SHORT_SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &wanted, 0);
}

static _Noreturn void become_relay(struct relay *relay)
{
    prctl(PR_SET_NAME, "openpop-rdma");
    close_the_rest(relay);
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct verdict verdict = {0};
    verdict.outcome = relay_agree(relay, &verdict.why);
    send(relay->wake_socket, &verdict, sizeof verdict, MSG_NOSIGNAL);
    if (verdict.outcome == RELAY_RDMA_CONNECTED) {
        ask_for_short_slices();
        relay_run(relay);
    }
    _exit(0);
}

/* Starts the relay as a grandchild, which the program's wait() does not see, with every signal blocked. */
static bool spawn(struct relay *relay)
{
    sigset_t signals, before, pending;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &before);
    sigpending(&pending);
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            become_relay(relay);
        _exit(0);
    }
    int cause = errno;
    if (child > 0)
        waitpid(child, NULL, 0);
    /* If the caller blocks SIGCHLD, the program would find this one. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    if (!sigismember(&pending, SIGCHLD))
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return child > 0;
}

/* Returns a copy that outlives exec, above the standard streams, which may be closed. */
static int make_inheritable(int descriptor)
{
    return fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1);
}

enum relay_rdma_outcome relay_rdma_join(const struct mesh *mesh, int sockets[], const char *interface,
                                        struct job_launch *job, struct relay_rdma_text *why)
{
    unsigned connect_ms = job->transport == JOB_TRANSPORT_RDMA ? mesh->timeout_ms : AUTO_CONNECT_MS;
    struct relay relay = {.node = mesh->node,
                          .node_count = mesh->node_count,
                          .sockets = sockets,
                          .interface = interface,
                          .answer_ms = mesh->timeout_ms + connect_ms,
                          .connect_ms = connect_ms};
    /* Otherwise the relay would keep a copy for as long as the job runs. */
    mesh_forget_secret((struct mesh_secret *)mesh->secret);
    int wake_socket[2];
    bool ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wake_socket) == 0;
    relay.wake_socket = ready ? wake_socket[1] : -1;
    relay.memory = memfd_create("openpop-rings", MFD_CLOEXEC);
    if (!ready || relay.memory < 0 || !spawn(&relay)) {
        relay_rdma_say(why, "node %u cannot start its RDMA relay: %s", mesh->node, strerror(errno));
        return RELAY_RDMA_BROKEN;
    }
    close(relay.wake_socket);

    struct verdict verdict;
    if (recv(wake_socket[0], &verdict, sizeof verdict, MSG_WAITALL) != sizeof verdict) {
        relay_rdma_say(why, "the RDMA relay of node %u did not start; '--transport tcp' needs none",
                       mesh->node);
        return RELAY_RDMA_BROKEN;
    }
    if (verdict.outcome == RELAY_RDMA_CONNECTED) {
        for (unsigned peer = 0; peer < mesh->node_count; peer++) {
            close(sockets[peer]);
            sockets[peer] = -1;
        }
        job->relay = make_inheritable(wake_socket[0]);
        job->rings = make_inheritable(relay.memory);
    }
    close(wake_socket[0]);
    close(relay.memory);
    *why = verdict.why;
    return verdict.outcome;
}
