#include "tools/launch/bootstrap/protocol.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "runtime/topo/machine.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/partition.h"
#include "tools/launch/supervisor/children.h"

/* Keep-alive probes within one time-out. */
#define PROBES 10

void bootstrap_make_report(struct bootstrap *self, struct mesh_address own, struct bootstrap_report *report)
{
    (void)snprintf(report->host, sizeof report->host, "%s", command_host_name());
    char *boot_id = command_read_file("/proc/sys/kernel/random/boot_id");
    (void)snprintf(report->boot_id, sizeof report->boot_id, "%.39s",
                   *boot_id ? boot_id : command_host_name());
    free(boot_id);
    report->descriptor_limit = command_users_descriptor_limit();
    report->machine_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    report->domain_count = bootstrap_partition_domains(NULL, self->node, report->domains,
                                                       JOB_MAX_DOMAINS / self->address.node_count);
    const struct topo_machine *machine = topo_machine();
    report->on_one_core = true;
    for (unsigned i = 1; i < machine->count; i++)
        report->on_one_core &= machine->items[i].core == machine->items[0].core;
    for (unsigned mesh = 0; mesh < BOOTSTRAP_MESHES; mesh++) {
        report->addresses[mesh] = own;
        self->listeners[mesh] = bootstrap_address_listen(&report->addresses[mesh]);
    }
}

static bool is_valid_domain(const struct job_domain *domain)
{
    unsigned count = 0;
    for (size_t i = 0; i < BASE_COUNT(domain->cpus); i++)
        count += (unsigned)__builtin_popcountll(domain->cpus[i]);
    return count > 0 && count == domain->cpu_count && domain->numa_node >= -1;
}

bool bootstrap_check_report(struct bootstrap_report *report, unsigned node, unsigned node_count)
{
    report->host[sizeof report->host - 1] = '\0';
    report->refusal[sizeof report->refusal - 1] = '\0';
    report->boot_id[sizeof report->boot_id - 1] = '\0';
    if (*report->refusal)
        return true;
    if (report->domain_count == 0 || report->domain_count > JOB_MAX_DOMAINS / node_count)
        return false;
    for (unsigned i = 0; i < report->domain_count; i++) {
        if (report->domains[i].node != node || !is_valid_domain(&report->domains[i]))
            return false;
    }
    return mesh_address_is_valid(&report->addresses[BOOTSTRAP_SUPERVISORS]) &&
           mesh_address_is_valid(&report->addresses[BOOTSTRAP_PROGRAMS]);
}

bool bootstrap_check_plan(const struct bootstrap_plan *plan, unsigned node_count)
{
    const struct job_launch *job = &plan->job;
    if (job->version != JOB_LAUNCH_VERSION || job->node_count != node_count ||
        job->domain_count > JOB_MAX_DOMAINS || !job_launch_has_valid_shards(job))
        return false;
    /* The domains come in the order of their nodes, and each node has some. */
    unsigned nodes = 0;
    for (unsigned i = 0; i < job->domain_count; i++) {
        nodes += job->domains[i].node == nodes;
        if (nodes == 0 || job->domains[i].node != nodes - 1 || !is_valid_domain(&job->domains[i]))
            return false;
    }
    for (unsigned node = 0; node < node_count; node++) {
        if (!mesh_address_is_valid(&plan->addresses[BOOTSTRAP_SUPERVISORS][node]) ||
            !mesh_address_is_valid(&plan->addresses[BOOTSTRAP_PROGRAMS][node]))
            return false;
    }
    return nodes == node_count;
}

struct mesh bootstrap_mesh(const struct bootstrap *self, enum bootstrap_mesh which)
{
    return (struct mesh){
        .node = self->node,
        .node_count = self->address.node_count,
        .addresses = self->plan.addresses[which],
        .secret = &self->address.secret,
        .listener = self->listeners[which],
        .timeout_ms = (self->address.join_timeout_s + (self->node ? BOOTSTRAP_PEER_DELAY_S : 0)) * 1000,
    };
}

/* With TCP_USER_TIMEOUT set, it and not the number of probes decides when keep-alive gives up: tcp(7). */
void bootstrap_keep_alive(const struct bootstrap *self, unsigned peer)
{
    int socket = self->links[peer];
    unsigned timeout_s = self->address.link_timeout_s * (self->node ? 2 : 1);
    int on = 1, interval_s = (int)BASE_MAX(timeout_s / PROBES, 1), timeout_ms = (int)timeout_s * 1000;
    if (setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &interval_s, sizeof interval_s) != 0 ||
        setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof interval_s) != 0 ||
        setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms) != 0 ||
        setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) != 0)
        COMMAND_FAIL("cannot turn on TCP keep-alive on %s: %s", command_host_name(), strerror(errno));
}

void bootstrap_become_program(struct bootstrap *self, const struct program *program)
{
    struct mesh mesh = bootstrap_mesh(self, BOOTSTRAP_PROGRAMS);
    for (unsigned peer = 0; peer < mesh.node_count; peer++)
        close(self->links[peer]);
    bootstrap_node_start(&self->plan.job, &mesh, &self->descriptors, program);
}

void bootstrap_fork_program(struct bootstrap *self, const struct program *program)
{
    if (supervisor_child_fork(0)) {
        /* A launcher signals the process group of every task, but only the origin's copy is the program's. */
        if (self->node != 0)
            setpgid(0, 0);
        bootstrap_become_program(self, program);
    }
    close(self->listeners[BOOTSTRAP_PROGRAMS]);
}
