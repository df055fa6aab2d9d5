#include "tools/launch/local.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/launch/address.h"
#include "tools/launch/environment.h"
#include "tools/launch/handover.h"
#include "tools/launch/node.h"
#include "tools/launch/partition.h"
#include "tools/launch/supervisor.h"

#define JOIN_TIMEOUT_MS 60000

/* Made once, before the nodes are forked. The secret reaches them only this way. */
struct plan {
    struct job_launch job;
    struct settings_cpus shares[JOB_MAX_NODES];
    struct node_descriptors descriptors;
    struct mesh_address addresses[JOB_MAX_NODES];
    int listeners[JOB_MAX_NODES];
    struct mesh_secret secret;
};

void local_describe_job(struct job_launch *job, struct settings_cpus shares[],
                        const struct settings *settings)
{
    node_describe_job(job, settings, (unsigned)settings->nodes);
    job->crowded = launch_partition_cpus(job->node_count, shares);
    for (unsigned node = 0; node < job->node_count; node++) {
        unsigned later_nodes = job->node_count - node - 1;
        job->domain_count += launch_describe_domains(&shares[node], node, &job->domains[job->domain_count],
                                                     JOB_MAX_DOMAINS - job->domain_count - later_nodes);
    }
}

static void open_listeners(struct plan *plan)
{
    for (unsigned node = 0; node < plan->job.node_count; node++) {
        plan->addresses[node] = mesh_loopback();
        plan->listeners[node] = mesh_listen(&plan->addresses[node]);
        if (plan->listeners[node] < 0)
            COMMAND_FAIL("cannot listen on 127.0.0.1: %s", strerror(errno));
    }
}

static _Noreturn void become_node(struct plan *plan, unsigned node, const struct program *program)
{
    for (unsigned other = 0; other < plan->job.node_count; other++) {
        if (other != node)
            close(plan->listeners[other]);
    }
    node_pin(&plan->shares[node]);
    struct mesh mesh = {
        .node = node,
        .node_count = plan->job.node_count,
        .addresses = plan->addresses,
        .secret = &plan->secret,
        .listener = plan->listeners[node],
        .timeout_ms = JOIN_TIMEOUT_MS,
    };
    node_start(&plan->job, &mesh, &plan->descriptors, program);
}

static void make_plan(struct plan *plan, const struct settings *settings, const struct inspection *inspection)
{
    local_describe_job(&plan->job, plan->shares, settings);
    plan->descriptors = node_reserve_descriptors(plan->job.node_count);
    environment_prepare_job(plan->descriptors.numbers[0], inspection);
    if (!mesh_new_secret(&plan->secret))
        COMMAND_FAIL("libsodium cannot start");
    open_listeners(plan);
}

void local_launch(const struct settings *settings, const struct program *program,
                  const struct inspection *inspection)
{
    static struct plan plan;
    make_plan(&plan, settings, inspection);
    struct supervisor supervisor;
    supervisor_begin(&supervisor);
    for (unsigned node = 0; node < plan.job.node_count; node++) {
        if (supervisor_fork(&supervisor))
            become_node(&plan, node, node == 0 ? program : &inspection->image);
        close(plan.listeners[node]);
        plan.listeners[node] = -1;
        ending_set_host(node, address_host_name());
    }
    mesh_forget_secret(&plan.secret);
    supervisor_finish(&supervisor);
}

void local_rejoin(const struct settings *settings, const struct program *program,
                  const struct inspection *inspection, int supervisor)
{
    static struct plan plan;
    make_plan(&plan, settings, inspection);
    for (unsigned node = 1; node < plan.job.node_count; node++) {
        if (supervisor_fork_sibling(supervisor, node))
            become_node(&plan, node, &inspection->image);
    }
    handover_finish(supervisor);
    ending_become(0);
    become_node(&plan, 0, program);
}
