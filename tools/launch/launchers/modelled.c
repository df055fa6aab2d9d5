#include "tools/launch/launchers/modelled.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/model/model.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/node.h"

static void check(bool succeeded, const char *path)
{
    if (!succeeded)
        COMMAND_FAIL("cannot use the model of 'openpop predict' in %s: %s", path, strerror(errno));
}

static void describe_nodes(struct model_cluster cluster, struct job_launch *job,
                           struct settings_cpus shares[])
{
    /* A thread that polled would keep the turn. */
    job->crowded = true;
    struct job_domain domain = {
        .cpu_count = cluster.cores, .numa_node = -1, .cache_kib = job->domains[0].cache_kib};
    for (unsigned cpu = 0; cpu < cluster.cores; cpu++)
        domain.cpus[cpu / 64] |= UINT64_C(1) << cpu % 64;
    /* The turn passes fastest within one CPU. */
    struct settings_cpus one = {0};
    int here = sched_getcpu();
    settings_cpus_add(&one, here >= 0 && here < SETTINGS_MAX_CPUS ? (unsigned)here : 0);
    job->domain_count = job->node_count;
    for (; domain.node < job->node_count; domain.node++) {
        job->domains[domain.node] = domain;
        shares[domain.node] = one;
    }
    bootstrap_node_choose_shards(job, command_settings(), command_users_descriptor_limit());
}

/* The count is raised last, since `openpop predict` then looks at the model. */
static void add_model(const char *path, struct job_launch *job, struct settings_cpus shares[])
{
    struct model_file file;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    check(descriptor >= 0 && flock(descriptor, LOCK_EX) == 0, path);
    errno = EINVAL;
    check(read(descriptor, &file, sizeof file) == sizeof file, path);
    if (file.cluster.nodes != job->node_count)
        COMMAND_FAIL("the prediction is for %u nodes, but the program starts a job of %u", file.cluster.nodes,
                     job->node_count);
    job->model_offset = model_file_offset(file.job_count++);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < model_file_offset(file.job_count))
        COMMAND_FAIL("ulimit -f is too low for the model of the cluster");
    check(ftruncate(descriptor, (off_t)model_file_offset(file.job_count)) == 0, path);
    struct model *model =
        mmap(NULL, sizeof *model, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)job->model_offset);
    check(model != MAP_FAILED, path);
    model->cluster = file.cluster;
    model->watcher = file.watcher;
    describe_nodes(file.cluster, job, shares);
    model_open(model, job->shard_count);
    munmap(model, sizeof *model);
    check(pwrite(descriptor, &file, sizeof file, 0) == sizeof file, path);
    close(descriptor);
}

void launcher_modelled_describe_job(const char *path, struct job_launch *job, struct settings_cpus shares[])
{
    (void)snprintf(job->model_path, sizeof job->model_path, "%s", path);
    add_model(path, job, shares);
}
