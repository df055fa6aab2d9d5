#include "tools/launch/launchers/local.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/node.h"
#include "tools/launch/bootstrap/partition.h"
#include "tools/launch/launchers/modelled.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/supervisor/children.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/handover.h"
#include "tools/launch/supervisor/job_file.h"
#include "tools/launch/supervisor/supervisor.h"

#define JOIN_TIMEOUT_MS 60000

/* Made once, before the nodes are forked. The secret reaches them only this way. */
static struct {
    struct job_launch job;
    struct settings_cpus shares[JOB_MAX_NODES];
    struct bootstrap_descriptors descriptors;
    struct mesh_address addresses[JOB_MAX_NODES];
    int listeners[JOB_MAX_NODES];
    struct mesh_secret secret;
} plan;

void launcher_local_describe_job(struct job_launch *job, struct settings_cpus shares[],
                                 const struct settings *settings)
{
    bootstrap_node_describe_job(job, settings, (unsigned)settings->nodes);
    job->crowded = bootstrap_partition_cpus(job->node_count, shares);
    for (unsigned node = 0; node < job->node_count; node++) {
        unsigned later_nodes = job->node_count - node - 1;
        job->domain_count +=
            bootstrap_partition_domains(&shares[node], node, &job->domains[job->domain_count],
                                        JOB_MAX_DOMAINS - job->domain_count - later_nodes);
    }
    bootstrap_node_choose_shards(job, settings, command_users_descriptor_limit());
}

static _Noreturn void become_node(unsigned node, const struct program *program)
{
    for (unsigned other = 0; other < plan.job.node_count; other++) {
        if (other != node)
            close(plan.listeners[other]);
    }
    bootstrap_node_pin(&plan.shares[node]);
    struct mesh mesh = {
        .node = node,
        .node_count = plan.job.node_count,
        .addresses = plan.addresses,
        .secret = &plan.secret,
        .listener = plan.listeners[node],
        .timeout_ms = JOIN_TIMEOUT_MS,
    };
    bootstrap_node_start(&plan.job, &mesh, &plan.descriptors, program);
}

static void make_plan(const struct settings *settings, const struct program_inspection *inspection)
{
    launcher_local_describe_job(&plan.job, plan.shares, settings);
    if (settings->model_file)
        launcher_modelled_describe_job(settings->model_file, &plan.job, plan.shares);
    plan.descriptors = bootstrap_node_reserve_descriptors(plan.job.node_count);
    program_preload_job(inspection, plan.descriptors.numbers[0], supervisor_control_name());
    if (!mesh_new_secret(&plan.secret))
        COMMAND_FAIL("libsodium cannot start");
    for (unsigned node = 0; node < plan.job.node_count; node++) {
        plan.addresses[node] = mesh_address_loopback();
        plan.listeners[node] = mesh_listen(&plan.addresses[node]);
        if (plan.listeners[node] < 0)
            COMMAND_FAIL("cannot listen on 127.0.0.1: %s", strerror(errno));
    }
}

void launcher_local_run(const struct settings *settings, const struct program *program,
                        const struct program_inspection *inspection)
{
    make_plan(settings, inspection);
    for (unsigned node = 0; node < plan.job.node_count; node++) {
        if (supervisor_child_fork(node))
            become_node(node, node == 0 ? program : &inspection->image);
        close(plan.listeners[node]);
        plan.listeners[node] = -1;
        supervisor_set_host(node, command_host_name());
    }
    mesh_forget_secret(&plan.secret);
    supervisor_run(plan.job.node_count, NULL);
}

void launcher_local_rejoin(const struct settings *settings, const struct program *program,
                           const struct program_inspection *inspection, int supervisor)
{
    make_plan(settings, inspection);
    for (unsigned node = 1; node < plan.job.node_count; node++) {
        if (supervisor_child_fork_sibling(supervisor, node))
            become_node(node, &inspection->image);
    }
    supervisor_handover_finish(supervisor);
    supervisor_file_select(0);
    become_node(0, program);
}
