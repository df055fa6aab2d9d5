#include "tools/launch/bootstrap/node.h"
#include "runtime/topo/quota.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/fabric/probe.h"
#include "tools/launch/bootstrap/partition.h"
#include "tools/launch/bootstrap/system.h"
#include "tools/launch/program/elf.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/supervisor/job_file.h"

/* Unless the job needs them, higher numbers would only make the kernel's table of every forked child larger.
 */
#define DESCRIPTOR_CEILING 1024
/* For the node library's own descriptors. */
#define DESCRIPTORS_LEFT_ON_TOP 8
/* For the standard streams and the loader. */
#define DESCRIPTORS_LEFT_BELOW 8

/* A shard's service thread moves 1 to 2 GB/s, which is about what so many CPUs can use. */
#define CPUS_A_SHARD 4
/* The node library's own, besides the connections. */
#define DESCRIPTORS_A_SHARD 3

static int open_null(void)
{
    int fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        COMMAND_FAIL("cannot open /dev/null: %s", strerror(errno));
    return fd;
}

struct bootstrap_descriptors bootstrap_node_reserve_descriptors(unsigned node_count)
{
    unsigned needed = command_allow_descriptors(node_count), ceiling = BASE_MAX(needed, DESCRIPTOR_CEILING);
    struct rlimit limit = {.rlim_cur = ceiling};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    int number = (int)BASE_MIN(limit.rlim_cur, ceiling) - DESCRIPTORS_LEFT_ON_TOP;
    /* Listeners and new connections sit below, before they are moved. */
    int lowest = DESCRIPTORS_LEFT_BELOW + (int)node_count;
    struct bootstrap_descriptors descriptors = {0};
    int filler = open_null();
    for (unsigned taken = 0; taken < node_count;) {
        if (--number < lowest)
            COMMAND_FAIL("a limit of %ju open files is too low for %u nodes: raise it with 'ulimit -n'",
                         (uintmax_t)limit.rlim_cur, node_count);
        if (fcntl(number, F_GETFD) < 0 && dup3(filler, number, O_CLOEXEC) == number)
            descriptors.numbers[taken++] = number;
    }
    close(filler);
    return descriptors;
}

/* If the origin has no RDMA device, the nodes have nothing to agree on. */
static enum job_transport propose_transport(const struct settings *settings)
{
    struct job_fabric_text why;
    if (settings->transport == SETTINGS_TRANSPORT_TCP)
        return JOB_TRANSPORT_TCP;
    bool required = settings->transport == SETTINGS_TRANSPORT_RDMA;
    if (fabric_present(&why))
        return required ? JOB_TRANSPORT_RDMA : JOB_TRANSPORT_EITHER;
    if (required)
        COMMAND_FAIL("--transport is rdma, but node 0 cannot use RDMA: %s", why.text);
    return JOB_TRANSPORT_TCP;
}

/* The nodes agree on the transport once the program has been loaded. One that cannot read the file votes for
 * TCP. */
static void describe_fabric(struct job_launch_fabric *fabric, const struct mesh *mesh)
{
    const char *interface = command_settings()->interface;
    char *folder = program_preload_folder();
    fabric->timeout_ms = mesh->timeout_ms;
    (void)snprintf(fabric->interface, sizeof fabric->interface, "%s", interface ? interface : "");
    (void)snprintf(fabric->program, sizeof fabric->program, "%s/" JOB_LAUNCH_FABRIC_PROGRAM, folder);
    free(folder);
    struct program_elf file;
    program_elf_open(&file, fabric->program);
    const char *loader = program_elf_loader(&file);
    (void)snprintf(fabric->loader, sizeof fabric->loader, "%s", loader ? loader : "");
    program_elf_close(&file);
}

void bootstrap_node_describe_job(struct job_launch *job, const struct settings *settings, unsigned node_count)
{
    job->version = JOB_LAUNCH_VERSION;
    job->node_count = node_count;
    job->transport = propose_transport(settings);
    job->hold_us = (uint32_t)settings->page_hold_us;
    job->read_ahead = (uint32_t)settings->read_ahead_pages;
    job->prefetch = settings->prefetch;
    job->use_mprotect = settings->use_mprotect;
}

void bootstrap_node_choose_shards(struct job_launch *job, const struct settings *settings,
                                  uint64_t descriptor_limit)
{
    unsigned most_cpus = 0;
    for (unsigned i = 0, cpus = 0; i < job->domain_count; i++) {
        cpus = (i > 0 && job->domains[i].node == job->domains[i - 1].node ? cpus : 0) +
               job->domains[i].cpu_count;
        most_cpus = BASE_MAX(most_cpus, cpus);
    }
    uint64_t affordable = descriptor_limit / 2 / (job->node_count + DESCRIPTORS_A_SHARD);
    unsigned wanted =
        settings->shards ? (unsigned)settings->shards : (most_cpus + CPUS_A_SHARD - 1) / CPUS_A_SHARD;
    unsigned most = BASE_MIN(JOB_MAX_SHARDS, JOB_MAX_NODES / job->node_count);
    job->shard_count = (unsigned)BASE_MAX(BASE_MIN(BASE_MIN(wanted, most), affordable), 1);
}

void bootstrap_node_pin(const struct settings_cpus *cpus)
{
    /* EINVAL: the CPUs are those of a synthetic machine, and the real one has none of them. */
    if (sched_setaffinity(0, sizeof *cpus, (const cpu_set_t *)cpus) != 0 && errno != EINVAL)
        COMMAND_FAIL("cannot bind a node to its CPUs: %s", strerror(errno));
}

void bootstrap_node_pin_to_origin(unsigned node_count)
{
    struct settings_cpus shares[JOB_MAX_NODES];
    bootstrap_partition_cpus(node_count, shares);
    bootstrap_node_pin(&shares[0]);
}

/* The new descriptor outlives exec. */
static int move_descriptor(int from, int to)
{
    if ((from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)) < 0)
        COMMAND_FAIL("cannot use descriptor %d: %s", to, strerror(errno));
    if (from != to)
        close(from);
    return to;
}

/* The node library moves it out of the program's way. */
static int make_inheritable(int socket)
{
    int copy = fcntl(socket, F_DUPFD, STDERR_FILENO + 1);
    if (copy < 0)
        COMMAND_FAIL("cannot keep a connection: %s", strerror(errno));
    close(socket);
    return copy;
}

static void publish_job(const struct job_launch *job, int number)
{
    int fd = supervisor_file_descriptor();
    if (pwrite(fd, job, sizeof *job, 0) != sizeof *job)
        COMMAND_FAIL("cannot store the job's description in a memfd: %s", strerror(errno));
    move_descriptor(fd, number);
}

void bootstrap_node_start(struct job_launch *job, const struct mesh *mesh,
                          const struct bootstrap_descriptors *descriptors, const struct program *program)
{
    struct job_launch_process *process = supervisor_file_process();
    int sockets[JOB_MAX_NODES];
    struct mesh_error error;
    struct mesh sharded = *mesh;
    sharded.extra_channels = job->shard_count - 1;
    if (!mesh_join(&sharded, sockets, &error))
        COMMAND_FAIL_SECONDARY("%s", error.text);

    if (job->transport != JOB_TRANSPORT_TCP)
        describe_fabric(&job->fabric, mesh);
    job->node = mesh->node;
    job->memory_limit = (uint64_t)topo_quota_memory("").limit;
    const int *number = &descriptors->numbers[1];
    for (unsigned peer = 0; peer < JOB_MAX_NODES; peer++) {
        bool connected = peer < mesh->node_count && sockets[peer] >= 0;
        job->sockets[peer] = connected ? move_descriptor(sockets[peer], *number++) : -1;
    }
    for (unsigned index = mesh->node_count; index < job->shard_count * mesh->node_count; index++) {
        if (sockets[index] >= 0)
            job->sockets[index] = make_inheritable(sockets[index]);
    }
    publish_job(job, descriptors->numbers[0]);

    if (mesh->node != 0) {
        move_descriptor(open_null(), STDIN_FILENO);
        move_descriptor(open_null(), STDOUT_FILENO);
    }
    if (!bootstrap_system_fix_layout())
        COMMAND_FAIL("cannot turn address randomisation off: %s", strerror(errno));
    (void)snprintf(process->program, sizeof process->program, "%s", program->argv[0]);
    process->stage = JOB_LAUNCH_LOADING;
    program_exec(program, mesh->node != 0);
}
