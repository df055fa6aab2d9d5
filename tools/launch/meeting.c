#include "tools/launch/meeting.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"

/* Probes within one time-out. */
#define PROBES 10

void meeting_listen(struct meeting *meeting, struct mesh_address own, struct meeting_report *report)
{
    for (unsigned mesh = 0; mesh < MEETING_MESHES; mesh++) {
        report->addresses[mesh] = own;
        meeting->listeners[mesh] = address_listen(&report->addresses[mesh]);
    }
}

bool meeting_check_report(struct meeting_report *report, unsigned node, unsigned node_count)
{
    return survey_check(&report->survey, node, node_count) &&
           (*report->survey.refusal || (address_is_numeric(&report->addresses[MEETING_KEEPERS]) &&
                                        address_is_numeric(&report->addresses[MEETING_PROGRAMS])));
}

bool meeting_check_plan(const struct meeting_plan *plan, unsigned node_count)
{
    const struct job_launch *job = &plan->job;
    if (job->version != JOB_LAUNCH_VERSION || job->node_count != node_count ||
        job->domain_count > JOB_MAX_DOMAINS)
        return false;
    unsigned nodes = 0;
    for (unsigned i = 0; i < job->domain_count; i++) {
        nodes += job->domains[i].node == nodes;
        if (nodes == 0 || job->domains[i].node != nodes - 1 || !survey_is_domain(&job->domains[i]))
            return false;
    }
    for (unsigned node = 0; node < node_count; node++) {
        if (!address_is_numeric(&plan->addresses[MEETING_KEEPERS][node]) ||
            !address_is_numeric(&plan->addresses[MEETING_PROGRAMS][node]))
            return false;
    }
    return nodes == node_count;
}

static struct mesh mesh_of(const struct meeting *meeting, enum meeting_mesh which)
{
    return (struct mesh){
        .node = meeting->node,
        .node_count = meeting->contact.node_count,
        .addresses = meeting->plan.addresses[which],
        .secret = &meeting->contact.secret,
        .listener = meeting->listeners[which],
        .timeout_ms = meeting->contact.join_timeout_s * 1000 + (meeting->node ? MEETING_DEFERENCE_MS : 0),
    };
}

/* With TCP_USER_TIMEOUT set, it and not the number of probes decides when keep-alive gives up: tcp(7). */
void meeting_probe(const struct meeting *meeting, unsigned peer)
{
    int socket = meeting->keepers[peer];
    unsigned timeout_s = meeting->contact.link_timeout_s * (meeting->node ? 2 : 1);
    int on = 1, interval_s = (int)BASE_MAX(timeout_s / PROBES, 1), timeout_ms = (int)timeout_s * 1000;
    if (setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &interval_s, sizeof interval_s) != 0 ||
        setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof interval_s) != 0 ||
        setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms) != 0 ||
        setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) != 0)
        COMMAND_FAIL("cannot turn on TCP keep-alive on %s: %s", address_host_name(), strerror(errno));
}

bool meeting_join_keepers(struct meeting *meeting, struct mesh_error *error)
{
    struct mesh mesh = mesh_of(meeting, MEETING_KEEPERS);
    int origin = meeting->keepers[0], lifelines[JOB_MAX_NODES];
    for (unsigned peer = 0; peer < JOB_MAX_NODES; peer++)
        lifelines[peer] = peer == 0 ? origin : -1;
    mesh.first_node = 1;
    mesh.lifelines = lifelines;
    bool whole = mesh_join(&mesh, meeting->keepers, error);
    meeting->keepers[0] = origin;
    for (unsigned peer = 1; whole && peer < mesh.node_count; peer++) {
        if (peer != mesh.node)
            meeting_probe(meeting, peer);
    }
    return whole;
}

void meeting_start_program(struct meeting *meeting, const struct program *program)
{
    struct mesh mesh = mesh_of(meeting, MEETING_PROGRAMS);
    for (unsigned peer = 0; peer < mesh.node_count; peer++)
        close(meeting->keepers[peer]);
    node_start(&meeting->plan.job, &mesh, &meeting->descriptors, program);
}

void meeting_leave_to_program(struct meeting *meeting)
{
    close(meeting->listeners[MEETING_PROGRAMS]);
}
